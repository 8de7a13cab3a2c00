"""The hold-out on which the ranker is trained and recommenders are compared, and its metrics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Split:
    catalogue: Catalogue
    """Without the held-out events."""
    train: Interactions
    test_positives: Interactions
    """The held-out works that a list should find: not disliked, and read by somebody in `train`."""
    readers: Array
    """Those with both a history and a test positive, in the order of a hash of their ids."""
    hash_fractions: Array
    """For each of `readers`, a number from 0 to 1 that depends only on their id."""
    by_time: bool

    @classmethod
    def of(
        cls, catalogue: Catalogue, index: CatalogueIndex, settings: RecommendationSettings
    ) -> Self:
        """Hold out the latest events if nearly all have times, and else a share of each history."""
        events, options = catalogue.events, settings.ranker
        full, hashes = Interactions.of(events, index), text_hashes(index.readers.all())
        by_time = False
        if events.timestamp.notna().mean() > 0.9:
            later = events.timestamp > events.timestamp.quantile(1 - options.held_out_share)
            held_out = later.to_numpy()
            # Times that are all alike, or that only follow the readers' ids, divide no history.
            by_time = bool(events.reader_id[later].isin(events.reader_id[~later]).any())
        if not by_time:
            chosen = _sample_by_hash(full, hashes, text_hashes(index.works.all()), options)
            pairs = pair_codes(
                index.readers.rows_of(events.reader_id), index.works.rows_of(events.work_id)
            )
            held_out = np.isin(pairs, pair_codes(chosen.readers, chosen.works))
        remaining = replace(catalogue, events=events[~held_out].reset_index(drop=True))
        train = Interactions.of(remaining.events, index)
        positives = full.where(
            ~np.isin(pair_codes(full.readers, full.works), pair_codes(train.readers, train.works))
            & (rating_weights(full.ratings, full.scale, settings.dislike_below) > 0)
            # Or the ranker would learn that a work with no readers is a positive.
            & (train.per_work[full.works] > 0)
        )
        readers = np.flatnonzero((train.per_reader > 0) & (positives.per_reader > 0))
        readers = readers[np.argsort(hashes[readers])][: options.max_readers]
        return cls(
            remaining, train, positives, readers, (hashes[readers] & 0xFFFF) / 0x10000, by_time
        )

    def validation_readers(self, share: float, limit: int) -> Array:
        """Readers whom the ranker is not trained on. They stay the same from build to build."""
        return self.readers[self.hash_fractions < share][:limit]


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

    @classmethod
    def of(cls, split: Split, readers: Array, recommend: Callable[[History], Array]) -> Self:
        ndcg, recall, lists = [], [], []
        for row in readers:
            works = recommend(split.train.history(row))[:K]
            positives = split.test_positives.history(row).works
            hits = np.isin(works, positives)
            ndcg.append(_DISCOUNTS[: len(hits)] @ hits / _DISCOUNTS[: len(positives)].sum())
            recall.append(hits.sum() / len(positives))
            lists.append(works)
        return cls(np.array(ndcg), np.array(recall), np.concatenate(lists).astype(int))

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
            "coverage": len(np.unique(self.works)) / train.shape[1],
            "novelty": -np.log2(shares).sum() / max(len(shares), 1),
        }
        return {name: round(float(value), 4) for name, value in figures.items()}
