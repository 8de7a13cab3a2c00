"""The hold-out on which the ranker learns and all recommenders are judged, and its metrics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from readings import Readings, rows_of
from shelfwise.arrays import Array, text_hashes
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import pair_codes
from shelfwise.catalogue.reader import Reader
from shelfwise.catalogue.tables import Catalogue
from shelfwise.recommend.taste import liking
from shelfwise.settings.recommendations import RecommendationSettings

K = 10
_GAINS = 1 / np.log2(np.arange(K) + 2)
_MIN_HISTORY = 3
# A few vast shelves hold most events. Taking little from them keeps the hold-out like the whole.
_MAX_HIDDEN = 25


@dataclass(frozen=True)
class Split:
    catalogue: Catalogue
    """Without the hidden events."""
    seen: Readings
    wanted: Readings
    """The hidden works that a list should find: not disliked, and with a reader among `seen`."""
    readers: Array
    """Those with both a history and a wanted work, in the order of a hash of their ids."""
    luck: Array
    """That hash, from 0 to 1."""
    by_time: bool

    @classmethod
    def of(
        cls, catalogue: Catalogue, index: CatalogueIndex, settings: RecommendationSettings
    ) -> Self:
        """Hide the latest events where nearly all have times, and else a share of each history."""
        events, options = catalogue.events, settings.ranker
        everything = Readings.of(events, index)
        hashes = text_hashes(index.readers.all())
        by_time = False
        if events.timestamp.notna().mean() > 0.9:
            later = events.timestamp > events.timestamp.quantile(1 - options.held_out_share)
            hidden = later.to_numpy()
            # Times that are all alike, or that only follow the readers' ids, divide no history.
            by_time = bool(events.reader_id[later].isin(events.reader_id[~later]).any())
        if not by_time:
            chosen = _by_hash(everything, hashes, text_hashes(index.works.all()), settings)
            readers, works = (
                rows_of(events.reader_id, index.readers),
                rows_of(events.work_id, index.works),
            )
            hidden = np.isin(pair_codes(readers, works), pair_codes(chosen.readers, chosen.works))
        seen = Readings.of(events[~hidden], index)
        wanted = everything.where(
            ~np.isin(
                pair_codes(everything.readers, everything.works),
                pair_codes(seen.readers, seen.works),
            )
            & (liking(everything.ratings, everything.scale, settings.dislike_below) > 0)
            # Else the ranker would learn that a book nobody has read is a hit.
            & (seen.per_work[everything.works] > 0)
        )
        readers = np.flatnonzero((seen.per_reader > 0) & (wanted.per_reader > 0))
        readers = readers[np.argsort(hashes[readers])][: options.max_readers]
        luck = (hashes[readers] & 0xFFFF) / 0x10000
        less = replace(catalogue, events=events[~hidden].reset_index(drop=True))
        return cls(less, seen, wanted, readers, luck, by_time)

    def judges(self, share: float, limit: int) -> Array:
        """Readers set aside for judging. They stay the same from build to build."""
        judges: Array = self.readers[self.luck < share][:limit]
        return judges


def _by_hash(
    readings: Readings, readers: Array, works: Array, settings: RecommendationSettings
) -> Readings:
    options, sizes = settings.ranker, readings.per_reader
    eligible = np.flatnonzero(sizes >= _MIN_HISTORY)
    eligible = eligible[np.argsort(readers[eligible])][: options.max_readers]
    quota = np.zeros(len(sizes))
    quota[eligible] = np.rint(sizes[eligible] * options.held_out_share).clip(1, _MAX_HIDDEN)
    chance = pd.util.hash_array(readers[readings.readers] ^ works[readings.works])
    return readings.where(readings.places(chance) < quota[readings.readers])


@dataclass(frozen=True)
class Marks:
    """How one model's lists did, reader by reader."""

    ndcg: Array
    recall: Array
    history: Array
    works: Array
    """Everything that was recommended, with repeats."""

    @classmethod
    def of(cls, split: Split, readers: Array, recommend: Callable[[Reader], Array]) -> Self:
        ndcg, recall, lists = [], [], []
        for row in readers:
            works, wanted = recommend(split.seen.reader(row))[:K], split.wanted.reader(row).works
            hits = np.isin(works, wanted)
            ndcg.append(_GAINS[: len(hits)] @ hits / _GAINS[: len(wanted)].sum())
            recall.append(hits.sum() / len(wanted))
            lists.append(works)
        history = split.seen.per_reader[readers]
        return cls(np.array(ndcg), np.array(recall), history, np.concatenate(lists).astype(int))

    @property
    def standard_error(self) -> float:
        return float(self.ndcg.std() / np.sqrt(len(self.ndcg)))

    def summary(self, split: Split) -> dict[str, float]:
        seen = split.seen
        shares = np.maximum(seen.per_work[self.works], 1) / np.count_nonzero(seen.per_reader)
        figures = {
            f"ndcg@{K}": self.ndcg.mean(),
            "standard error": self.standard_error,
            f"recall@{K}": self.recall.mean(),
            "coverage": len(np.unique(self.works)) / seen.shape[1],
            "novelty": -np.log2(shares).sum() / max(len(shares), 1),
        }
        return {name: round(float(value), 4) for name, value in figures.items()}
