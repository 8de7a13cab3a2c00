"""The hold-outs on which the ranker is trained and recommenders are compared, and metrics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from shelfwise.arrays import Array, text_hashes
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import History, Interactions, pair_codes
from shelfwise.catalogue.tables import Catalogue
from shelfwise.recommend.history import rating_weights
from shelfwise.settings.models import RankerSettings, RecommendationSettings

K = 10
_DISCOUNTS = 1 / np.log2(np.arange(K) + 2)
_MIN_HISTORY = 3
_MAX_HELD_OUT = 25
"""For each reader. A few long histories hold most events, and would dominate the hold-out."""
_COLD_WORK_EVERY = 20
"""In a split by hash, one work in this many loses all its events."""
_CUTOFFS = (1.5, 1, 0.5)
"""The share of events after each cut-off, as a multiple of `held_out_share`."""
_SOURCE_STATISTICS = ("ratings_count", "text_reviews_count", "average_rating")
NEW_WORK_READERS = 5
"""A work with fewer readers at the cut-off is reported as new."""


@dataclass(frozen=True)
class Split:
    catalogue: Catalogue
    """Without the held-out events."""
    train: Interactions
    test_positives: Interactions
    """The held-out works that a list should find. None is disliked."""
    readers: Array
    """Those with both a history and a test positive, in the order of a hash of their ids."""
    hash_fractions: Array
    """For each of `readers`, a number from 0 to 1 that depends only on their id."""
    cutoff: datetime | None
    """In a split by time, the time after which events are held out."""
    is_cold: Array
    """For each work, whether a split by hash removed all its events, to stand for a new work."""

    def validation_readers(self, share: float, limit: int) -> Array:
        """Readers to test on. They stay the same from build to build."""
        return self.readers[self.hash_fractions < share][:limit]


def splits(
    catalogue: Catalogue, index: CatalogueIndex, settings: RecommendationSettings
) -> list[Split]:
    """Splits at several cut-offs, oldest first, if nearly all events have times; else one by hash.

    No label of an earlier split is later than the last cut-off, so that a ranker which is trained
    on those can be tested on the last.
    """
    events, options = catalogue.events, settings.ranker
    full, hashes = Interactions.of(events, index), text_hashes(index.readers.all())
    cutoffs, work_hashes = _cutoffs(events, options), text_hashes(index.works.all())
    is_cold = (work_hashes % _COLD_WORK_EVERY == 0) & (full.per_work > 0) & (not cutoffs)

    def split(remaining: Catalogue, held_out: Interactions, cutoff: datetime | None) -> Split:
        train = Interactions.of(remaining.events, index)
        later, earlier = (pair_codes(part.readers, part.works) for part in (held_out, train))
        liked = rating_weights(held_out.ratings, held_out.scale, settings.dislike_below) > 0
        positives = held_out.where(liked & ~np.isin(later, earlier))
        if cutoff:
            positives = positives.where(positives.ranks(positives.times) < K)
        else:  # Any other work with no readers lost its last one by being a positive.
            positives = positives.where(((train.per_work > 0) | is_cold)[positives.works])
        readers = np.flatnonzero((train.per_reader > 0) & (positives.per_reader > 0))
        readers = readers[np.argsort(hashes[readers])][: options.max_readers // (len(cutoffs) or 1)]
        fractions = (hashes[readers] & 0xFFFF) / 0x10000
        return Split(remaining, train, positives, readers, fractions, cutoff, is_cold)

    if cutoffs:
        before_last = Interactions.of(events[~(events.timestamp > cutoffs[-1])], index)
        earlier = [split(_as_of(catalogue, time), before_last, time) for time in cutoffs[:-1]]
        return [*earlier, split(_as_of(catalogue, cutoffs[-1]), full, cutoffs[-1])]
    chosen = _sample_by_hash(full, hashes, work_hashes, options)
    works = index.works.rows_of(events.work_id)
    pairs = pair_codes(index.readers.rows_of(events.reader_id), works)
    remaining = events[~np.isin(pairs, pair_codes(chosen.readers, chosen.works)) & ~is_cold[works]]
    return [split(replace(catalogue, events=remaining.reset_index(drop=True)), chosen, None)]


def _cutoffs(events: pd.DataFrame, options: RankerSettings) -> list[datetime]:
    """Times that each have events of some reader on both sides."""
    if not events.timestamp.notna().mean() > 0.9:
        return []
    shares = options.held_out_share * np.array(_CUTOFFS)
    times = events.timestamp.quantile((1 - shares).clip(0), interpolation="lower").unique()
    by_reader = events.groupby("reader_id", sort=False).timestamp
    first, last = by_reader.min(), by_reader.max()
    # Times that are all alike, or that only follow the readers' ids, divide no history.
    return [time.to_pydatetime() for time in times if ((first <= time) & (time < last)).any()]


def _as_of(catalogue: Catalogue, cutoff: datetime) -> Catalogue:
    """Without later events, or the source's counts and averages, which include later readers."""
    events = catalogue.events[~(catalogue.events.timestamp > cutoff)].reset_index(drop=True)
    books = catalogue.books.assign(**dict.fromkeys(_SOURCE_STATISTICS, np.nan))
    return replace(catalogue, events=events, books=books)


def _sample_by_hash(
    interactions: Interactions, reader_hashes: Array, work_hashes: Array, options: RankerSettings
) -> Interactions:
    sizes = interactions.per_reader
    eligible = np.flatnonzero(sizes >= _MIN_HISTORY)
    eligible = eligible[np.argsort(reader_hashes[eligible])][: options.max_readers]
    quota = np.zeros(len(sizes))
    quota[eligible] = np.rint(sizes[eligible] * options.held_out_share).clip(1, _MAX_HELD_OUT)
    pairs = reader_hashes[interactions.readers] ^ work_hashes[interactions.works]
    ranks = interactions.ranks(pd.util.hash_array(pairs))
    return interactions.where(ranks < quota[interactions.readers])


@dataclass(frozen=True)
class RankingMetrics:
    """One model's results. `ndcg` and `recall` have a value for each validation reader."""

    ndcg: Array
    recall: Array
    works: Array
    """Every work that was recommended, with repeats."""
    found_new: Array
    """For each test positive that is a new work, whether its reader's list had it."""

    @classmethod
    def of(cls, split: Split, readers: Array, recommend: Callable[[History], Array]) -> Self:
        ndcg, recall, lists, found_new = [], [], [], []
        for row in readers:
            works = recommend(split.train.history(row))[:K]
            positives = split.test_positives.history(row).works
            hits = np.isin(works, positives)
            ndcg.append(_DISCOUNTS[: len(hits)] @ hits / _DISCOUNTS[: len(positives)].sum())
            recall.append(hits.sum() / len(positives))
            lists.append(works)
            is_new = split.train.per_work[positives] < NEW_WORK_READERS
            found_new.append(np.isin(positives[is_new], works))
        recommended = np.concatenate(lists).astype(int)
        return cls(np.array(ndcg), np.array(recall), recommended, np.concatenate(found_new))

    @property
    def standard_error(self) -> float:
        return float(self.ndcg.std() / np.sqrt(len(self.ndcg)))

    def summary(self, split: Split) -> dict[str, float]:
        train = split.train
        shares = np.maximum(train.per_work[self.works], 1) / np.count_nonzero(train.per_reader)
        figures = {
            f"ndcg@{K}": self.ndcg.mean(),
            "standard error": self.standard_error,
            f"recall@{K}": self.recall.mean(),
            f"recall@{K} of new works": self.found_new.sum() / max(len(self.found_new), 1),
            "coverage": len(np.unique(self.works)) / train.shape[1],
            "novelty": -np.log2(shares).sum() / max(len(shares), 1),
        }
        return {name: round(float(value), 4) for name, value in figures.items()}
