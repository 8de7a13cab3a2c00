"""The ranker's first stage: one reader's candidates, and their ranking features.

Training and serving both use it, so the ranker is trained on the rows that it will be given.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfwise.arrays import Array, unique_rows
from shelfwise.recommend.base import CandidateSource, RankingFeatures, Recommender, Retrieval
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.ranking.features import ranking_features
from shelfwise.recommend.rules import CandidateFilter

_POPULAR_QUOTA = 10
_DEFAULT_QUOTA = 50


@dataclass(frozen=True)
class FirstStage:
    history: WeightedHistory
    items: ItemMetadata
    popular: Recommender
    retrievals: list[Retrieval]

    @classmethod
    def of(
        cls, models: Mapping[str, Recommender], items: ItemMetadata, history: WeightedHistory
    ) -> Self:
        retrievals = [
            model.retrieve(history, items) or _score_all(name, model, items, history)
            for name, model in models.items()
        ]
        return cls(history, items, models["popular"], retrievals)

    def candidates(self, allowed: CandidateFilter, count: int = 10) -> Array:
        """Distinct allowed works: at least `count`, if that many are allowed."""
        sources = [source for retrieval in self.retrievals for source in retrieval.sources]
        depth = 1 + count // 100
        if len(allowed.catalogue.works) < len(allowed.catalogue.editions) // 2:
            # Under a strict filter, few of a source's best would be left, so it is applied first.
            found = [allowed.top(s.works, s.scores, s.quota * depth)[0] for s in sources]
        else:
            found = [source.top(source.quota * depth) for source in sources]
        popular, _ = self.popular.candidates(self.history, allowed, max(_POPULAR_QUOTA, count))
        works = unique_rows(np.concatenate([popular, *found]))
        return works[allowed.allows(works)]

    def features(self, works: Array) -> RankingFeatures:
        return ranking_features(self.history, self.items, self.retrievals, works)


def _score_all(
    name: str, model: Recommender, items: ItemMetadata, history: WeightedHistory
) -> Retrieval:
    """For a model that has no `retrieve` of its own: its best works, and its score as features."""
    every_work = np.arange(len(items.series), dtype=np.int32)
    scores = np.append(model.score(history.unrated, every_work), 0)
    source = CandidateSource.of(every_work, scores, history.works, _DEFAULT_QUOTA)

    def features(works: Array) -> RankingFeatures:
        relative = scores[works] / source.max_score
        return {f"{name}.score": scores[works], f"{name}.relative": relative}

    return Retrieval([source], features)
