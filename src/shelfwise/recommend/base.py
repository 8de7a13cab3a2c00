"""The contract of a recommender. `shelfwise.testing` has the tests that check it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from shelfwise.arrays import Array
from shelfwise.recommend.data import RowMapping, TrainingData
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.sparse import SparseVector
from shelfwise.store.interfaces import Features

RankingFeatures = Mapping[str, Array | float]
"""By name, a value for each candidate, or one value for all of them."""


@dataclass(frozen=True)
class CandidateSource:
    """Scored works for one reader, of which the ranker takes the best `quota`."""

    works: Array
    scores: Array
    """0 for the reader's own works."""
    quota: int
    max_score: float
    """1 if no score is positive, so that it can divide."""

    @classmethod
    def of(cls, works: Array, scores: Array, read: Array, quota: int) -> Self:
        """`scores` has shape (len(works) + 1,), and `read` indexes the reader's works in it.

        The last element is a sentinel that absorbs NO_ROW indexes.
        """
        scores = scores.copy()
        scores[read] = 0
        return cls(works, scores[:-1], quota, float(scores.max()) or 1.0)

    @classmethod
    def of_vector(cls, scores: SparseVector, history: WeightedHistory, quota: int) -> Self:
        return cls.of(scores.indices, scores.values, scores.positions(history.works), quota)

    def top(self, count: int) -> Array:
        """Up to `count` works with the highest positive scores, in no order."""
        if len(self.scores) <= count:
            return self.works[self.scores > 0]
        best = self.scores.argpartition(-count)[-count:]
        return self.works[best[self.scores[best] > 0]]


@dataclass(frozen=True)
class Retrieval:
    """What one model computed for one reader, shared by candidate generation and ranking."""

    sources: Sequence[CandidateSource]
    features: Callable[[Array], RankingFeatures]
    """From candidate works to this model's ranking features."""


class Scorer(ABC):
    """Anything that can order works for a history. Rules and filters are applied around it."""

    @abstractmethod
    def score(self, history: WeightedHistory, works: Array) -> Array:
        """A finite score for each of `works`. A work is recommended only if its score is positive.

        A work's score must not depend on the other works that are asked about.
        """

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        """Up to `count` allowed works, best first, and their scores. Override it for speed."""
        works = allowed.catalogue.works
        return allowed.top(works, self.score(history, works), count)

    def item_fields(self, history: WeightedHistory, works: Array) -> Mapping[str, Array]:
        """Further numbers to show with each work of this model's lists."""
        return {}

    def for_similar_works(self) -> Scorer:
        """What answers `/v1/similar`, where the history is one work."""
        return self


class Recommender(Scorer):
    """A fitted model. Subclasses are frozen dataclasses that `shelfwise.storage` can save."""

    is_personal: ClassVar[bool] = True
    """False if it also answers for a reader who has liked nothing."""
    feature_descriptions: ClassVar[Mapping[str, str]] = {}
    """By name, what each ranking feature of `retrieve` means. The console shows them."""

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self | None:
        """None if there is too little data. Import training libraries here, not in the module."""

    @abstractmethod
    def forget(self, reader_rows: Array) -> Self:
        """The model with all that it holds on these readers zeroed, in arrays of the same shapes.

        A model that holds only sums over many readers returns itself.
        """

    def carry_over(self, data: TrainingData, rows: RowMapping, **options: Any) -> Self | None:
        """The model for a `--no-train` build, where rows have moved. By default it is refitted."""
        return self.fit(data, **options)

    def with_features(self, features: Features) -> Self:
        """The model for one request. Override it to use values that change between builds."""
        return self

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval | None:
        """The model's input to the ranker. With None, the ranker uses `score` for both parts."""
        return None


def score_features(
    name: str, scores: SparseVector, source: CandidateSource, works: Array, *, max_term: bool
) -> dict[str, Array]:
    """A sparse score as ranking features: itself, over the reader's best, and its largest term."""
    positions = scores.positions(works)
    values = scores.values[positions]
    features = {name: values, f"{name}_relative": values / source.max_score}
    return features | {f"{name}_max_term": scores.max_terms[positions]} if max_term else features


def score_descriptions(name: str, score: str, max_term: str | None = None) -> dict[str, str]:
    """The descriptions of what `score_features` computes."""
    described = {name: f"{score}.", f"{name}_relative": f"{score}, over the reader's highest."}
    return described | ({f"{name}_max_term": f"{max_term}."} if max_term else {})
