"""`trending`: the works with the highest `work_activity:trend`, the same for everybody."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.catalogue.activity import DatedEvents, EventClock, activity, top_trending
from shelfwise.catalogue.interactions import unix_seconds
from shelfwise.recommend.base import CandidateSource, Recommender, Retrieval
from shelfwise.recommend.data import TrainingData
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.store.interfaces import Features, StreamState

_QUOTA = 100


@dataclass(frozen=True)
class Trending(Recommender):
    """With no dated event it has no works, until feedback brings some."""

    is_personal: ClassVar = False
    works: Array
    """Highest first."""
    scores: Array
    catalogue_size: int

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self:
        read, size = data.interactions, len(data.index.works)
        events = DatedEvents.of(read.readers, read.works, read.times)
        clock = EventClock.of(unix_seconds(data.catalogue.events.timestamp))
        columns = activity("work_id", events, {}, clock, size)
        return cls(*top_trending(columns["trend"]), size)

    def with_features(self, features: Features) -> Self:
        state = features.stream_state
        return self._of_stream(state, self.catalogue_size) if state else self

    @classmethod
    @lru_cache(maxsize=2)
    def _of_stream(cls, state: StreamState, size: int) -> Self:
        return cls(np.array(state.trending, np.int32), np.array(state.trends, np.float32), size)

    @cached_property
    def _by_work(self) -> Array:
        scores = np.zeros(self.catalogue_size, np.float32)
        scores[self.works] = self.scores
        return scores

    def score(self, history: WeightedHistory, works: Array) -> Array:
        return self._by_work[works]

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        return allowed.top(self.works, self.scores, count)

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        """Only candidates: the ranker reads the score itself from Feast."""
        works = self.works[: _QUOTA + len(history.works)]
        scores = np.append(self.scores[: len(works)], 0)
        read = np.flatnonzero(np.isin(works, history.works, kind="sort"))
        return Retrieval([CandidateSource.of(works, scores, read, _QUOTA)], lambda works: {})

    def forget(self, reader_rows: Array) -> Self:
        return self
