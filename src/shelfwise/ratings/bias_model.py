"""What a reader's history says about how they will rate a book.

A rating is first put down to biases: the reader's, and those of the work, its author, publisher
and so on. What is left over, on the reader's other books, shows what they in particular like.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array

GROUPS = ("work", "author", "publisher", "series", "imprint", "period")
"""What a book belongs to. Each is a column of codes, with NO_ROW for none or a new one."""

_HABITS = ("bias", "mean", "spread", "lowest", "highest", "share_highest", "rated", "unrated")
TOPICS = {
    **{
        f"reader_{name}": "How the reader rates"
        for name in (*_HABITS, "mean_item_bias", "residual_variance")
    },
    **{f"{g}_{n}": f"How others rate the {g}" for g in GROUPS for n in ("bias", "ratings")},
    **{
        f"{group}_{name}": f"The reader's liking for the {group}"
        for group in GROUPS[1:]
        for name in ("rated", "liking", "mean")
    },
    **{f"title_{name}": "The reader's liking for similar titles" for name in ("rated", "liking")},
    "title_bias": "How others rate similar titles",
    "author_read": "The reader's liking for the author",
    "book_bias": "How others rate the work",
    "all_biases": "How the reader rates",
}
"""Each of `history_features`, with the name under which explanations show it."""

ADDED = tuple(f"{name}_bias" for name in ("reader", *GROUPS))
_PRIOR_RATINGS = 2
_SWEEPS = 5


@dataclass(frozen=True)
class ReaderBookPairs:
    """Readers, numbered from 0, with books."""

    readers: Array
    groups: Array
    """A row for each pair and a column for each of GROUPS."""
    titles: sparse.csr_array
    """A row for each pair: the title's words, as a unit TF-IDF vector."""
    ratings: Array
    """NaN where the book is read but not rated, or is the one asked about."""

    def __getitem__(self, rows: Array) -> "ReaderBookPairs":
        return ReaderBookPairs(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class BiasModel:
    """How all readers rated. The tables are GROUPS by codes, ending in zeros for NO_ROW."""

    mean: float
    biases: Array
    counts: Array
    word_biases: Array
    """What the biases leave over, on average, for each word of a title."""
    reader_penalty: float

    @classmethod
    def fit(cls, rated: ReaderBookPairs, size: int, penalties: dict[str, float]) -> Self:
        """Ridge regression on the one-hot groups and reader, one of them at a time."""
        mean = float(rated.ratings.mean())
        codes = {"reader": rated.readers} | dict(
            zip(GROUPS, rated.groups.T % (size + 1), strict=True)
        )
        counts = {name: np.bincount(codes[name], minlength=size + 1) for name in codes}
        biases = {name: np.zeros(len(counts[name])) for name in codes}
        for name in GROUPS:
            counts[name][NO_ROW] = 0
        left = rated.ratings - mean
        for _ in range(_SWEEPS):
            for name, code in codes.items():
                count = counts[name]
                sums = np.bincount(code, left, len(count)) + count * biases[name]
                fitted = np.where(count > 0, sums / (count + penalties[name]), 0)
                left = left - (fitted - biases[name])[code]
                biases[name] = fitted
        tables = [np.array([t[name] for name in GROUPS], np.float32) for t in (biases, counts)]
        words = (left @ rated.titles) / (rated.titles.sum(axis=0) + penalties["word"])
        return cls(mean, tables[0], tables[1], words, penalties["reader"])

    def of(self, table: Array, pairs: ReaderBookPairs) -> Array:
        values: Array = table[np.arange(len(GROUPS)), pairs.groups]
        return values


def history_features(
    bias_model: BiasModel, history: ReaderBookPairs, asked: ReaderBookPairs
) -> dict[str, Array]:
    """Features for each asked pair, from its reader's `history`."""
    size = 1 + max(history.readers.max(initial=0), asked.readers.max(initial=0))
    rated = history[~np.isnan(history.ratings)]

    def per_reader(values: Array | None = None) -> Array:
        return np.bincount(rated.readers, values, size)

    count = per_reader()
    some = np.where(count > 0, count, np.nan)
    mean = per_reader(rated.ratings) / some
    merit = bias_model.of(bias_model.biases, rated).sum(axis=1)
    surprise = rated.ratings - bias_model.mean - merit
    bias = per_reader(surprise) / (count + bias_model.reader_penalty)
    left = surprise - bias[rated.readers]
    lowest, highest = np.full((2, size), np.nan)
    np.fmin.at(lowest, rated.readers, rated.ratings)
    np.fmax.at(highest, rated.readers, rated.ratings)
    of_reader = {
        "reader_bias": bias,
        "reader_mean": mean,
        "reader_spread": np.sqrt(per_reader((rated.ratings - mean[rated.readers]) ** 2) / some),
        "reader_lowest": lowest,
        "reader_highest": highest,
        "reader_share_highest": per_reader(rated.ratings == highest[rated.readers]) / some,
        "reader_rated": count,
        "reader_unrated": np.bincount(history.readers, minlength=size) - count,
        "reader_residual_variance": per_reader(left**2) / (count + 1),
        "reader_mean_item_bias": per_reader(merit) / (count + 1),
    }
    columns = {name: values[asked.readers] for name, values in of_reader.items()}

    biases, counts = (
        bias_model.of(bias_model.biases, asked),
        bias_model.of(bias_model.counts, asked),
    )
    for n, group in enumerate(GROUPS):
        columns |= {f"{group}_bias": biases[:, n], f"{group}_ratings": counts[:, n]}
        if group != "work":
            ratings, leftover, stars = _same_group(rated, asked, n, [None, left, rated.ratings])
            columns |= {
                f"{group}_rated": ratings,
                f"{group}_liking": leftover / (ratings + _PRIOR_RATINGS),
                f"{group}_mean": stars / np.where(ratings > 0, ratings, np.nan),
            }
    alike, liking = (_similar_titles(rated, asked, size, v) for v in (np.ones(len(left)), left))
    return columns | {
        "author_read": _same_group(history, asked, GROUPS.index("author"), [None])[0],
        "title_bias": asked.titles @ bias_model.word_biases,
        "title_rated": alike,
        "title_liking": liking / (alike + 1),
        "book_bias": biases.sum(axis=1),
        "all_biases": biases.sum(axis=1) + columns["reader_bias"],
    }


def own_ratings(history: ReaderBookPairs, asked: ReaderBookPairs) -> Array:
    """What each reader gave the very work that is asked about, or NaN."""
    rated = history[~np.isnan(history.ratings)]
    count, stars = _same_group(rated, asked, GROUPS.index("work"), [None, rated.ratings])
    return np.where(count > 0, stars, np.nan)


def _similar_titles(
    history: ReaderBookPairs, asked: ReaderBookPairs, readers: int, values: Array
) -> Array:
    """For each asked pair, the sum of `values` over the reader's books, by cosine of the titles."""
    books = np.arange(len(values))
    by_reader = sparse.csr_array((values, (history.readers, books)), (readers, len(books)))
    profiles, words = by_reader @ history.titles, asked.titles.tocoo()
    profiles.sort_indices()
    met = profiles[asked.readers[words.row], words.col] if words.nnz else 0
    return np.bincount(words.row, met * words.data, len(asked.readers))


def _same_group(
    history: ReaderBookPairs, asked: ReaderBookPairs, group: int, values: list[Array | None]
) -> Array:
    """For each asked pair, sums over the reader's books of the same group. None counts them."""

    def keys(pairs: ReaderBookPairs) -> Array:
        codes = pairs.groups[:, group]
        return np.where(codes == NO_ROW, NO_ROW, pairs.readers.astype(np.int64) << 32 | codes)

    distinct, places = np.unique(np.r_[keys(asked), keys(history)], return_inverse=True)
    wanted, had = np.split(places, [len(asked.readers)])
    sums = np.array([np.bincount(had, value, len(distinct)) for value in values])
    return np.where(distinct == NO_ROW, 0, sums)[:, wanted]
