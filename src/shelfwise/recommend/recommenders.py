"""A release's recommenders: loading and saving them, and choosing the one that answers."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.boosting import require_inputs
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import History
from shelfwise.errors import InputError, ModelUnavailableError
from shelfwise.home.release import Release
from shelfwise.recommend.base import Recommender, Scorer
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.lists import Fallbacks, ScoredWork, select_works
from shelfwise.recommend.options import Filters, ListOptions
from shelfwise.recommend.ranking.features import DESCRIPTIONS
from shelfwise.recommend.ranking.ranker import FirstStage, Ranker, RankerModel, StoredFeatures
from shelfwise.recommend.reasons import Reasons
from shelfwise.recommend.registry import RANKER, model_class, registered, served_names
from shelfwise.recommend.rules import CandidateFilter, FilteredCatalogue
from shelfwise.recommend.similarity import HybridSimilarity, PopularWithDislikes
from shelfwise.settings.models import RecommendationSettings
from shelfwise.storage import load, save
from shelfwise.store.interfaces import Features

FOLDER = "recommenders"


@dataclass(frozen=True)
class Recommenders:
    index: CatalogueIndex
    settings: RecommendationSettings
    items: ItemMetadata
    models: Mapping[str, Recommender]
    """By name, the registered models that had enough data."""
    ranker: RankerModel | None = None
    default: str = "popular"
    """The model that answers for `ranker`: itself, unless another did better on the hold-out."""

    @classmethod
    def load(cls, release: Release, settings: RecommendationSettings | None = None) -> Self:
        """`settings` are those that the models were fitted with; by default the release's."""
        folder, settings = release.model(FOLDER), settings or release.settings.recommendations
        if not folder.exists():
            raise ModelUnavailableError("This release has no recommenders. Run `shelfwise build`.")
        items, models = load(ItemMetadata, folder / "items"), _load_models(folder, settings)
        ranker, default = load(RankerModel, folder / RANKER), load(str, folder / "default")
        loaded = cls(release.index, settings, items, models, ranker, default)
        if ranker:
            stored = release.layout.refs(ranker.feature_service)
            require_inputs(RANKER, ranker.trees.inputs, [*loaded.ranking_feature_names(), *stored])
        return loaded

    def save(self, release: Release) -> None:
        parts = {"items": self.items, "models": self.models, RANKER: self.ranker}
        save(parts | {"default": self.default}, release.model(FOLDER))

    @cached_property
    def served(self) -> list[str]:
        """The fitted models that a request may name, apart from the ranker."""
        return [name for name in served_names(self.settings) if name in self.models]

    @property
    def can_rank(self) -> bool:
        """The ranker's `affinity` needs the neighbours of `item-item`."""
        return "item-item" in self.models

    @cached_property
    def _sources(self) -> dict[str, Recommender]:
        specs = registered(self.settings)
        return {name: model for name, model in self.models.items() if specs[name].ranker}

    def first_stage(self, history: WeightedHistory, features: Features | None = None) -> FirstStage:
        """Without `features`, from the models as they were fitted."""
        sources = {
            n: m.with_features(features) if features else m for n, m in self._sources.items()
        }
        return FirstStage.of(sources, self.items, history)

    def ranking_feature_names(self) -> list[str]:
        return sorted(self.first_stage(self.weigh(None)).features(np.zeros(1, np.int32)))

    def ranking_feature_descriptions(self) -> dict[str, str]:
        described = (model.feature_descriptions for model in self._sources.values())
        return dict(ChainMap(DESCRIPTIONS, *map(dict, described)))

    @cached_property
    def similarity(self) -> HybridSimilarity:
        return HybridSimilarity.of(self.models)

    @cached_property
    def filtered(self) -> Callable[[Filters], FilteredCatalogue]:
        return lru_cache(maxsize=16)(partial(FilteredCatalogue.of, self.items, self.index))

    def weigh(self, history: History | None) -> WeightedHistory:
        scale = self.index.rating_scale
        return WeightedHistory.weigh(history or History.of(), scale, self.settings)

    def allowed(self, history: History, options: ListOptions) -> CandidateFilter:
        catalogue = self.filtered(options.filters)
        rules = options.series_in_order, options.overlapping_sets
        return CandidateFilter.of(self.items, catalogue, history.works, *rules)

    def reasons(self, history: WeightedHistory) -> Reasons:
        return Reasons(self.items, self.similarity.content, self.similarity.item_item, history)

    def scorer(
        self, requested: str | None, history: WeightedHistory, features: Features
    ) -> tuple[str, Scorer]:
        """The model that answers, and its name: `popular` if the reader has liked nothing."""
        name = self.default if requested is None or requested == RANKER else requested
        if name != RANKER and name not in self.served:
            if name not in (names := served_names(self.settings)):
                raise InputError(f"There is no model {name!r}. Choose from {', '.join(names)}.")
            fitted = " or ".join(self.served + [RANKER] * bool(self.ranker))
            raise ModelUnavailableError(
                f"The catalogue has too few readers for {name}. Use {fitted}."
            )
        is_personal = name == RANKER or self.models[name].is_personal
        if name == "popular" or (is_personal and not len(history.liked)):
            return self._fallbacks[-1]
        if name == RANKER and self.ranker:
            stored = StoredFeatures(features, self.ranker.feature_service, self.index)
            return name, Ranker(partial(self.first_stage, features=features), self.ranker, stored)
        return name, self.models[name].with_features(features)

    def top_works(
        self, name: str, scorer: Scorer, history: WeightedHistory, options: ListOptions
    ) -> tuple[str, list[ScoredWork]]:
        """A scorer's list, filled up by the fallbacks, and the first of them that added to it."""
        models = [(name, scorer), *self._fallbacks]
        selected = select_works(models, history, self.allowed(history, options), options)
        used = {item.model for item in selected}
        return next((other for other, _ in models if other in used), name), selected

    @cached_property
    def _fallbacks(self) -> Fallbacks:
        popular = PopularWithDislikes(self.models["popular"], self.similarity)
        return [("content", self.models["content"]), ("popular", popular)]


def forget_readers(release: Release, reader_rows: Array) -> None:
    """Remove these readers from every saved model of a release."""
    folder = release.model(FOLDER)
    for name, model in _load_models(folder, release.settings.recommendations).items():
        if (without := model.forget(reader_rows)) is not model:
            save(without, folder / "models" / name)


def _load_models(folder: Path, settings: RecommendationSettings) -> dict[str, Recommender]:
    paths = {name: (spec, folder / "models" / name) for name, spec in registered(settings).items()}
    return {n: load(model_class(spec), path) for n, (spec, path) in paths.items() if path.exists()}
