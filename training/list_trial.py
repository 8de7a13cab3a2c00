"""Fitting every simple model, and trying them and the ranker on a hold-out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from lightgbm import Booster

from fit_catalogue import Terms, fit_content, fit_shelf
from fit_lightfm import fit_lightfm
from fit_ranker import columns, fit_trees, lessons
from fit_readers import fit_crowd, fit_following, fit_item_item, fit_popular, fit_user_knn
from list_split import K, Marks, Split
from readings import Readings
from shelfwise.arrays import Array
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.reader import Reader
from shelfwise.catalogue.tables import Catalogue
from shelfwise.recommend.filters import Wishes
from shelfwise.recommend.links import Links
from shelfwise.recommend.models import Models
from shelfwise.recommend.ranker import RankerTrees
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.settings.recommendations import RecommendationSettings
from shelfwise.store.source import Features
from shelfwise.trees import Forest


def count_models(
    catalogue: Catalogue,
    index: CatalogueIndex,
    readings: Readings,
    terms: Terms,
    settings: RecommendationSettings,
    kindred: Links | None = None,
) -> Models:
    """The models that only count and sort. Given kindred authors, it is a nightly job."""
    popular = fit_popular(readings, catalogue.books, index, settings)
    shelf = fit_shelf(catalogue, index, terms)
    return Models(
        shelf=shelf,
        popular=popular,
        content=fit_content(terms, popular),
        crowd=fit_crowd(readings),
        following=fit_following(readings, shelf, kindred),
        user_knn=fit_user_knn(readings, settings),
        item_item=None,
        lightfm=None,
    )


def fit_models(
    catalogue: Catalogue,
    index: CatalogueIndex,
    readings: Readings,
    terms: Terms,
    settings: RecommendationSettings,
) -> Models:
    with ThreadPoolExecutor(1) as beside:
        # LightFM keeps to one thread, to be repeatable, and lets go of the interpreter.
        lightfm = beside.submit(fit_lightfm, readings, terms, settings)
        models = count_models(catalogue, index, readings, terms, settings)
        item_item = fit_item_item(readings, terms, settings)
        return replace(models, item_item=item_item, lightfm=lightfm.result())


@dataclass(frozen=True)
class Trial:
    """Models that have not seen a split's hidden events, and readers to judge them by."""

    split: Split
    judges: Array
    recommenders: Recommenders
    features: Features

    def with_ranker(self, service: str) -> tuple[Self, Booster | None]:
        """Train it on the readers who are not judges, if there are enough."""
        simple, options = self.recommenders, self.recommenders.settings.ranker
        pupils = self.split.readers[~np.isin(self.split.readers, self.judges)]
        if len(pupils) < options.min_readers or not simple.models.can_rank:
            return self, None
        if not (taught := list(lessons(self.split, pupils, simple, self.features, service))):
            return self, None
        names = columns(simple, self.features, service)
        booster = fit_trees(taught, names, options)
        trees = RankerTrees(Forest.of(booster), service, names)
        return replace(self, recommenders=replace(simple, trees=trees, best="ranker")), booster

    def marks(self, name: str) -> Marks:
        """Of the lists that the service would give, rules and fallbacks included."""

        def recommend(reader: Reader) -> Array:
            taste = self.recommenders.taste(reader)
            answering = self.recommenders.model(name, taste, self.features)
            _, picks = self.recommenders.picks(*answering, taste, Wishes(K))
            return np.array([pick.work for pick in picks], int)

        return Marks.of(self.split, self.judges, recommend)

    def all_marks(self) -> dict[str, Marks]:
        names = [*self.recommenders.models.by_name(), *["ranker"] * bool(self.recommenders.trees)]
        return {name: self.marks(name) for name in names}
