"""Shelfwise's own models, served as the Feast and BentoML tutorials teach, and then tuned.

Only the plumbing differs from the real services: features come from `get_online_features` and
trees from `Booster.predict`. Candidates, rules and the catalogue's index are Shelfwise's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import bentoml
import numpy as np
import pandas as pd
from feast import FeatureStore
from lightgbm import Booster
from shelfwise.services import ratings, recommendations

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.index import Keys
from shelfwise.home.folder import Home
from shelfwise.home.release import Release
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.ratings.books import BookRater
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.settings import Settings, load_settings
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.registry import open_store
from shelfwise.store.snapshot import Snapshot


def stock_online_store(settings: Settings) -> dict[str, str]:
    """Feast's own Redis store, on the benchmark's Redis."""
    address = RedisClient(settings.redis_url.get_secret_value()).stock.get_connection_kwargs()
    return {"type": "redis", "connection_string": f"{address['host']}:{address['port']}"}


@dataclass(frozen=True)
class StockFeatures:
    release: Release
    store: FeatureStore
    frames: bool

    def columns(self, service: str) -> tuple[str, ...]:
        return tuple(feature.ref for feature in self.release.layout.resolve(service))

    def entity_rows(self, service: str, keys: Keys) -> list[dict[str, str]]:
        columns = {
            (key := block.join_key): [
                "" if row == NO_ROW else self.release.index.ids[key][row] for row in keys[key]
            ]
            for block in self.release.layout.blocks(service)
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def matrix(self, service: str, keys: Keys) -> Array:
        refs = list(self.columns(service))
        rows = self.entity_rows(service, keys)
        response = self.store.get_online_features(refs, rows, full_feature_names=True)
        names = [ref.replace(":", "__") for ref in refs]
        if self.frames:
            return response.to_df()[names].to_numpy(np.float32)
        found = response.to_dict()
        return np.array([found[name] for name in names], np.float32).T

    def values(self, view: str, ids: Sequence[str], names: Sequence[str]) -> list[dict[str, Any]]:
        rows = [{self.release.layout.views[view].join_key: text} for text in ids]
        found = self.store.get_online_features([f"{view}:{n}" for n in names], rows).to_dict()
        return [{name: found[name][row] for name in names} for row in range(len(ids))]


@dataclass(frozen=True)
class StockTrees:
    booster: Booster
    frames: bool

    def predict(self, matrix: Array) -> Array:
        rows = pd.DataFrame(matrix, columns=self.booster.feature_name()) if self.frames else matrix
        # More threads would fight Redis and the load generator for the cores, and be slower.
        return self.booster.predict(rows, raw_score=True, num_threads=1)


class StockSnapshot(Snapshot):
    def __init__(self, frames: bool) -> None:
        settings = load_settings()
        release = Home(settings.home).current()
        client = RedisClient(settings.redis_url.get_secret_value())
        super().__init__(release, client, FeedbackLog(settings), settings)
        store = open_store(release, FeatureStore, stock_online_store(settings))
        self.features = StockFeatures(release, store, frames)

        rater, recommenders = BookRater.load(release), Recommenders.load(release)

        def stock(model: Any) -> Any:
            trees = model and replace(model.trees, forest=StockTrees(model.trees.booster, frames))
            return model and replace(model, trees=trees)

        self._stock = {
            BookRater.load: replace(rater, rating=stock(rater.rating), hit=stock(rater.hit)),
            Recommenders.load: replace(recommenders, ranker=stock(recommenders.ranker)),
        }

    def loaded(self, loader: Callable[[Release], Any]) -> Any:
        return self._stock.get(loader) or super().loaded(loader)

    def predict(self, books: list[dict[str, str]]) -> dict[str, Any]:
        return ratings.predict(self, ratings.PredictRequest(books=books))

    def recommend(self, reader_id: str) -> dict[str, Any]:
        request = recommendations.RecommendRequest(reader_id=reader_id)
        return recommendations.recommend(self, request)


@bentoml.service(workers=1)
class Stock:
    def __init__(self) -> None:
        self.snapshot = StockSnapshot(frames=True)

    @bentoml.api(route="/v1/ratings/predict")
    def predict(self, books: list[dict[str, str]]) -> dict[str, Any]:
        return self.snapshot.predict(books)

    @bentoml.api(route="/v1/recommendations")
    def recommend(self, reader_id: str) -> dict[str, Any]:
        return self.snapshot.recommend(reader_id)


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Tuned:
    def __init__(self) -> None:
        self.snapshot = StockSnapshot(frames=False)

    @bentoml.api(route="/v1/ratings/predict")
    async def predict(self, books: list[dict[str, str]]) -> dict[str, Any]:
        return self.snapshot.predict(books)

    @bentoml.api(route="/v1/recommendations")
    async def recommend(self, reader_id: str) -> dict[str, Any]:
        return self.snapshot.recommend(reader_id)
