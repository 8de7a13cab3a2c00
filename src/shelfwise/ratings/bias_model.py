"""An additive bias model of readers' ratings, and features from a reader's history.

A rating is modelled as the global mean plus biases: the reader's, and those of the work, its
author, publisher and so on. A `liking` feature is the reader's shrunken mean residual on related
books.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array

GROUPS = ("work", "author", "publisher", "series", "imprint", "period")
"""A book's categorical attributes. Each is a column of codes, with NO_ROW for missing or unseen."""

_OF_THE_READER = {
    "bias": "Shrunken mean of their ratings, less the global mean and the books' biases.",
    "mean": "Mean of their ratings.",
    "spread": "Standard deviation of their ratings.",
    "lowest": "Their lowest rating.",
    "highest": "Their highest rating.",
    "share_highest": "Share of their ratings that equal their highest.",
    "rated": "Works that they rated.",
    "unrated": "Works that they read and did not rate.",
    "mean_item_bias": "Shrunken mean of the biases of the books that they rated.",
    "residual_variance": "Shrunken mean square of their residuals.",
}
_OF_A_GROUP = {"bias": "The {}'s fitted bias.", "ratings": "Ratings behind the {}'s bias."}
_OF_THE_READER_IN_A_GROUP = {
    "rated": "Works of the same {} that the reader rated.",
    "liking": "Shrunken mean of the reader's residuals on works of the same {}.",
    "mean": "Mean of the reader's ratings of works of the same {}.",
}
_SIMILAR_TITLES = "The reader's liking for similar titles"
TOPICS_AND_DESCRIPTIONS = {
    **{f"reader_{name}": ("How the reader rates", text) for name, text in _OF_THE_READER.items()},
    **{
        f"{group}_{name}": (f"How others rate the {group}", text.format(group))
        for group in GROUPS
        for name, text in _OF_A_GROUP.items()
    },
    **{
        f"{group}_{name}": (f"The reader's liking for the {group}", text.format(group))
        for group in GROUPS[1:]
        for name, text in _OF_THE_READER_IN_A_GROUP.items()
    },
    "title_rated": (_SIMILAR_TITLES, "Summed cosines of its title to those that the reader rated."),
    "title_liking": (_SIMILAR_TITLES, "The reader's residuals, averaged by those cosines."),
    "title_bias": ("How others rate similar titles", "Summed biases of its title's words."),
    "author_read": ("The reader's liking for the author", "The author's works that they read."),
    "book_bias": ("How others rate the work", "Sum of the biases of all its groups."),
    "all_biases": ("How the reader rates", "`book_bias` plus `reader_bias`."),
}
"""Each of `history_features`: the name under which explanations show it, and what it is.

None is in Feast: each is a fitted parameter, or leaves out the fold of the rating to be predicted.
"""
TOPICS = {name: topic for name, (topic, _) in TOPICS_AND_DESCRIPTIONS.items()}

BASELINE_FEATURES = tuple(f"{name}_bias" for name in ("reader", *GROUPS))
_GROUP_INDEXES = np.arange(len(GROUPS))
_PRIOR_RATINGS = 2
_SWEEPS = 5


@dataclass(frozen=True)
class ReaderBookPairs:
    """Parallel arrays with a row for each (reader, book) pair. Readers are numbered from 0."""

    readers: Array
    groups: Array
    """Codes, with a column for each of GROUPS."""
    titles: sparse.csr_array
    """The title's words, as a unit TF-IDF vector."""
    ratings: Array
    """NaN where the book is read but not rated, or the rating is to be predicted."""

    def __getitem__(self, rows: Array) -> ReaderBookPairs:
        return ReaderBookPairs(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class BiasModel:
    """`biases` and `counts` have shape (len(GROUPS), codes + 1). NO_ROW indexes a last zero."""

    mean: float
    biases: Array
    counts: Array
    word_biases: Array
    """For each title word, the shrunken mean residual of the ratings."""
    reader_penalty: float

    @classmethod
    def fit(cls, rated: ReaderBookPairs, size: int, penalties: dict[str, float]) -> Self:
        """Ridge regression on the one-hot groups and reader, by block coordinate descent."""
        mean = float(rated.ratings.mean())
        group_codes = rated.groups.T % (size + 1)  # NO_ROW becomes the last code
        codes = {"reader": rated.readers, **dict(zip(GROUPS, group_codes, strict=True))}
        counts = {name: np.bincount(codes[name], minlength=size + 1) for name in codes}
        biases = {name: np.zeros(len(counts[name])) for name in codes}
        for name in GROUPS:
            counts[name][NO_ROW] = 0
        residuals = rated.ratings - mean
        for _ in range(_SWEEPS):
            for name, code in codes.items():
                count = counts[name]
                sums = np.bincount(code, residuals, len(count)) + count * biases[name]
                updated = np.where(count > 0, sums / (count + penalties[name]), 0)
                residuals = residuals - (updated - biases[name])[code]
                biases[name] = updated
        tables = [np.array([t[name] for name in GROUPS], np.float32) for t in (biases, counts)]
        words = (residuals @ rated.titles) / (rated.titles.sum(axis=0) + penalties["word"])
        return cls(mean, tables[0], tables[1], words, penalties["reader"])


def history_features(
    bias_model: BiasModel, history: ReaderBookPairs, queries: ReaderBookPairs
) -> dict[str, Array]:
    """The features of TOPICS for each query pair, from its reader's pairs in `history`."""
    size = 1 + max(history.readers.max(initial=0), queries.readers.max(initial=0))
    rated = history[~np.isnan(history.ratings)]

    def per_reader(values: Array | None = None) -> Array:
        return np.bincount(rated.readers, values, size)

    count = per_reader()
    divisor = np.where(count > 0, count, np.nan)
    mean = per_reader(rated.ratings) / divisor
    item_bias = bias_model.biases[_GROUP_INDEXES, rated.groups].sum(axis=1)
    deviations = rated.ratings - bias_model.mean - item_bias
    bias = per_reader(deviations) / (count + bias_model.reader_penalty)
    residuals = deviations - bias[rated.readers]
    lowest, highest = np.full((2, size), np.nan)
    np.fmin.at(lowest, rated.readers, rated.ratings)
    np.fmax.at(highest, rated.readers, rated.ratings)
    by_reader = {
        "reader_bias": bias,
        "reader_mean": mean,
        "reader_spread": np.sqrt(per_reader((rated.ratings - mean[rated.readers]) ** 2) / divisor),
        "reader_lowest": lowest,
        "reader_highest": highest,
        "reader_share_highest": per_reader(rated.ratings == highest[rated.readers]) / divisor,
        "reader_rated": count,
        "reader_unrated": np.bincount(history.readers, minlength=size) - count,
        "reader_residual_variance": per_reader(residuals**2) / (count + 1),
        "reader_mean_item_bias": per_reader(item_bias) / (count + 1),
    }
    columns = {name: values[queries.readers] for name, values in by_reader.items()}

    biases = bias_model.biases[_GROUP_INDEXES, queries.groups]
    counts = bias_model.counts[_GROUP_INDEXES, queries.groups]
    for n, group in enumerate(GROUPS):
        columns |= {f"{group}_bias": biases[:, n], f"{group}_ratings": counts[:, n]}
        if group != "work":
            values = [None, residuals, rated.ratings]
            in_group, residual_sum, rating_sum = _group_sums(rated, queries, group, values)
            columns |= {
                f"{group}_rated": in_group,
                f"{group}_liking": residual_sum / (in_group + _PRIOR_RATINGS),
                f"{group}_mean": rating_sum / np.where(in_group > 0, in_group, np.nan),
            }
    similarity = _title_sums(rated, queries, size, np.ones(len(residuals)))
    return columns | {
        "author_read": _group_sums(history, queries, "author", [None])[0],
        "title_bias": queries.titles @ bias_model.word_biases,
        "title_rated": similarity,
        "title_liking": _title_sums(rated, queries, size, residuals) / (similarity + 1),
        "book_bias": biases.sum(axis=1),
        "all_biases": biases.sum(axis=1) + columns["reader_bias"],
    }


def own_ratings(history: ReaderBookPairs, queries: ReaderBookPairs) -> Array:
    """For each query pair, the reader's existing rating of that work, or NaN."""
    rated = history[~np.isnan(history.ratings)]
    count, rating_sum = _group_sums(rated, queries, "work", [None, rated.ratings])
    return np.where(count > 0, rating_sum, np.nan)


def _title_sums(
    history: ReaderBookPairs, queries: ReaderBookPairs, readers: int, values: Array
) -> Array:
    """For each query, the sum of `values` over its reader's history, weighted by title cosine."""
    books = np.arange(len(values))
    by_reader = sparse.csr_array((values, (history.readers, books)), (readers, len(books)))
    profiles, words = by_reader @ history.titles, queries.titles.tocoo()
    profiles.sort_indices()
    profile_values = profiles[queries.readers[words.row], words.col] if words.nnz else 0
    return np.bincount(words.row, profile_values * words.data, len(queries.readers))


def _group_sums(
    history: ReaderBookPairs, queries: ReaderBookPairs, group: str, values: list[Array | None]
) -> Array:
    """Shape (len(values), queries): sums over the reader's books in the group. None counts them."""

    def keys(pairs: ReaderBookPairs) -> Array:
        codes = pairs.groups[:, GROUPS.index(group)]
        return np.where(codes == NO_ROW, NO_ROW, pairs.readers.astype(np.int64) << 32 | codes)

    distinct, indexes = np.unique(np.r_[keys(queries), keys(history)], return_inverse=True)
    query_indexes, history_indexes = np.split(indexes, [len(queries.readers)])
    sums = np.array([np.bincount(history_indexes, value, len(distinct)) for value in values])
    return np.where(distinct == NO_ROW, 0, sums)[:, query_indexes]
