"""The ranking features that relate a reader to a work, and so are computed for each request.

Features of one entity come from the Feast feature service that `ranker.feature_service` names. The
few that describe the history alone are here because a request may bring a history of its own.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.activity import DAY
from shelfwise.recommend.base import RankingFeatures, Retrieval
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata

AFFINITY = "affinity"
RATING_FEATURES = (AFFINITY, "author_rating", "series_rating")
"""Those that depend on how high or low the reader's ratings are. Scores rise with each."""
UNREAD_NEXT_VOLUME = "unread_next_volume"

# In `affinity`: the weight of a read work in the same series or by the same author, beside
# item-kNN cosines, and the shrinkage towards 0.
_SERIES_WEIGHT, _AUTHOR_WEIGHT, _SHRINKAGE = 0.5, 0.1, 0.02
_OLDEST_YEAR = 1950
"""Earlier years count as this one in a mean, which one classic would otherwise dominate."""


DESCRIPTIONS = {
    AFFINITY: "How the related works of the history were rated: 0 if unrated, -1 if disliked.",
    "author_rating": "How its author's works were rated, relative to the whole history.",
    "series_rating": "How its series' works were rated, relative to the whole history.",
    UNREAD_NEXT_VOLUME: "1 if it follows the furthest volume read, and has no readers yet.",
    "series_read": "Works read in its series.",
    "series_gap_before": "Volumes back to the nearest one read.",
    "series_gap_after": "Volumes on to the nearest later one read.",
    "series_expected": "`series_read` times `series_reader_share`, over the volumes usually read.",
    "author_read": "Works read by its author.",
    "author_history_share": "Share of the history that is by its author.",
    "author_years_before": "Years back to the author's nearest work read.",
    "author_years_after": "Years on to the author's nearest later work read.",
    "author_mean_years": "Mean distance in years to the author's works read.",
    "author_read_times_share": "`author_read` times `author_reader_share`.",
    "author_expected": "`author_read_times_share` over `works_per_reader`.",
    "author_share_above": "Its `author_reader_share` minus the next lower of a work read.",
    "author_share_below": "The next higher `author_reader_share` of a work read, minus its own.",
    "publisher_read": "Works read from its publisher.",
    "publisher_history_share": "Share of the history that is from its publisher.",
    "publisher_mean_years": "Mean distance in years to the publisher's works read.",
    "isbn_block_read": "Works read whose ISBN has the same first eight digits.",
    "isbn_distance": "Distance to the nearest of those ISBNs.",
    "language_history_share": "Share of the history that is in its language.",
    "language_mean_years": "Mean distance in years to the works read in its language.",
    "history_length": "Works in the history.",
    "rated_share": "Share of the history that is rated.",
    "history_log_readers": "Mean logarithm of 1 plus the readers of the history's works.",
    "log_readers_difference": "That logarithm for the work, minus `history_log_readers`.",
    "years_after_median": "`year` minus the history's median year.",
    "years_after_newest": "`year` minus the history's latest year.",
    "years_after_last_event": "`year` minus the year of the reader's latest event.",
    "years_after_latest": "`year` minus the weighted mean of the works read last.",
    "log_readers_above_latest": "`log_readers_difference` for the works read last.",
    "author_works_since": "Dated works read since the latest one by its author.",
    "series_works_since": "Dated works read since the latest one of its series.",
}
"""Those that no model computes. Each model describes its own."""


def ranking_features(
    history: WeightedHistory, items: ItemMetadata, retrievals: Iterable[Retrieval], works: Array
) -> RankingFeatures:
    """The models' features and those from item metadata. None depends on the other candidates."""
    works = works.astype(np.intp)  # Or numpy would convert them at each of forty lookups.
    features: dict[str, Array | float] = {}
    for retrieval in retrievals:
        features |= retrieval.features(works)
    series = GroupFeatures.of(history, works, items.series, items.position)
    author = GroupFeatures.of(history, works, items.author, items.year)
    similarity, rated_similarity = features["item_knn"], features.pop("item_knn_rated")
    effect = rated_similarity - similarity
    effect = effect + _SERIES_WEIGHT * series.rating_effect + _AUTHOR_WEIGHT * author.rating_effect
    support = similarity + _SERIES_WEIGHT * series.size + _AUTHOR_WEIGHT * author.size + _SHRINKAGE
    features[AFFINITY] = effect / support if history.has_ratings else np.zeros(len(works))
    mean_effect = (history.weights - history.recency).sum() / max(len(history.works), 1)
    for name, group in (("author_rating", author), ("series_rating", series)):
        features[name] = (group.rating_effect - group.size * mean_effect) / (group.size + 0.5)
    features |= _group_features(history, items, works, series, author)
    return {**features, **_history_features(history, items, works)}


def _group_features(
    history: WeightedHistory,
    items: ItemMetadata,
    works: Array,
    series: GroupFeatures,
    author: GroupFeatures,
) -> RankingFeatures:
    length = max(len(history.works), 1)
    by_share = GroupFeatures.of(history, works, items.author, items.author_share)
    publisher = GroupFeatures.of(history, works, items.publisher, items.year)
    language = GroupFeatures.of(history, works, items.language, items.year)
    isbn = GroupFeatures.of(history, works, items.isbn_block, items.isbn_number)
    author_share, series_share = items.author_share[works], items.series_share[works]
    is_next = is_next_volume(series.gap_before, series.gap_after)
    return {
        UNREAD_NEXT_VOLUME: is_next & (items.popularity.readers[works] == 0),
        "series_read": series.size,
        "series_gap_before": series.gap_before,
        "series_gap_after": series.gap_after,
        "series_expected": series.size * series_share / items.series_depth[works],
        "author_read": author.size,
        "author_history_share": author.size / length,
        "author_years_before": author.gap_before,
        "author_years_after": author.gap_after,
        "author_mean_years": author.mean_distance,
        "author_read_times_share": author.size * author_share,
        "author_expected": author.size * author_share / items.author_depth[works],
        "author_share_above": by_share.gap_before,
        "author_share_below": by_share.gap_after,
        "publisher_read": publisher.size,
        "publisher_history_share": publisher.size / length,
        "publisher_mean_years": publisher.mean_distance,
        "isbn_block_read": isbn.size,
        "isbn_distance": np.fmin(isbn.gap_before, isbn.gap_after),
        "language_history_share": language.size / length,
        "language_mean_years": language.mean_distance,
        "author_works_since": _works_since(history, works, items.author),
        "series_works_since": _works_since(history, works, items.series),
    }


def is_next_volume(gap_before: Array | float, gap_after: Array | float) -> Array:
    is_next: Array = (gap_before <= 1) & np.isnan(gap_after)
    return is_next


def _works_since(history: WeightedHistory, works: Array, groups: Array) -> Array | float:
    """For each candidate, the works read since the latest of its group; NaN if there is none."""
    if not len(history.latest_first):
        return np.nan
    read_groups, since = np.unique(groups[history.works[history.latest_first]], return_index=True)
    own = groups[works]
    positions = read_groups.searchsorted(own).clip(max=len(since) - 1)
    return np.where((read_groups[positions] == own) & (own != NO_ROW), since[positions], np.nan)


def _history_features(
    history: WeightedHistory, items: ItemMetadata, works: Array
) -> RankingFeatures:
    length, readers = max(len(history.works), 1), items.popularity.readers
    log_readers, mean = np.log1p(readers[works]), np.log1p(readers[history.works]).sum() / length
    years = np.sort(items.year[history.works])
    years = years[: years.searchsorted(np.nan)] if len(years) else years
    median, newest = (years[len(years) // 2], years[-1]) if len(years) else (np.nan, np.nan)
    last_event_year = 1970 + np.fmax.reduce(history.times, initial=np.nan) / (365.25 * DAY)
    latest, weights = history.latest
    latest_year = _weighted_mean(items.year[latest].clip(_OLDEST_YEAR), weights)
    latest_log_readers = _weighted_mean(np.log1p(readers[latest]), weights)
    return {
        "history_length": length,
        "rated_share": np.count_nonzero(~np.isnan(history.ratings)) / length,
        "history_log_readers": mean,
        "log_readers_difference": log_readers - mean,
        "years_after_median": items.year[works] - median,
        "years_after_newest": items.year[works] - newest,
        "years_after_last_event": items.year[works] - last_event_year,
        "years_after_latest": items.year[works] - latest_year,
        "log_readers_above_latest": log_readers - latest_log_readers,
    }


def _weighted_mean(values: Array, weights: Array) -> float:
    """Of the values that are not NaN; NaN if there is none."""
    known = ~np.isnan(values)
    return float(values[known] @ weights[known] / weights[known].sum()) if known.any() else np.nan


class GroupFeatures(NamedTuple):
    """For each candidate, statistics of the history's works that are in the candidate's group.

    Distances are along an axis, such as the year or the volume number, and NaN if there is none.
    """

    size: Array
    rating_effect: Array
    """The sum of their weights, minus what it would be if they were not rated."""
    gap_before: Array
    """The distance to the nearest one at or before the candidate."""
    gap_after: Array
    mean_distance: Array

    @classmethod
    def of(cls, history: WeightedHistory, works: Array, groups: Array, axis: Array) -> Self:
        """`groups` and `axis` are indexed by work, over the whole catalogue."""
        order = groups[history.works].argsort()
        read, effects = history.works[order], (history.weights - history.recency)[order]
        return cls(*_statistics(read, effects, works.astype(np.int32), groups, axis))


@njit(cache=True)
def _statistics(read: Array, effects: Array, works: Array, groups: Array, axis: Array) -> Array:
    """Shape (5, len(works)). `read` must be sorted by group."""
    read_groups, read_axis = np.empty(len(read), np.int32), np.empty(len(read), np.float32)
    for at in range(len(read)):
        read_groups[at], read_axis[at] = groups[read[at]], axis[read[at]]
    features = np.empty((5, len(works)), np.float32)
    for at in range(len(works)):
        group, position = groups[works[at]], axis[works[at]]
        first = end = np.searchsorted(read_groups, group)
        measured, effect, total, before, after = 0, 0.0, 0.0, np.inf, np.inf
        while end < len(read) and read_groups[end] == group != NO_ROW:
            effect += effects[end]
            distance = position - read_axis[end]
            if distance >= 0:
                before, total, measured = min(before, distance), total + distance, measured + 1
            elif distance < 0:  # Neither holds if the distance is NaN.
                after, total, measured = min(after, -distance), total - distance, measured + 1
            end += 1
        features[0, at] = end - first
        features[1, at] = effect
        features[2, at] = before if before < np.inf else np.nan
        features[3, at] = after if after < np.inf else np.nan
        features[4, at] = total / measured if measured else np.nan
    return features
