"""Shelfwise's own models, served as in the Feast and BentoML tutorials, plain and tuned.

Only two things differ from the real services: features come from `get_online_features` and
scores from `Booster.predict`. Candidates, rules and the catalogue's index are Shelfwise's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import bentoml
import numpy as np
import pandas as pd
from feast import FeatureStore
from lightgbm import Booster

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.index import Keys
from shelfwise.home.folder import Home
from shelfwise.home.release import Release
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.ratings.books import BookRater
from shelfwise.ratings.predictions import predict_ratings
from shelfwise.recommend import answers
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.serving.schemas.lists import RecommendRequest
from shelfwise.serving.schemas.ratings import PredictRequest
from shelfwise.settings import Settings, load_settings
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.registry import open_store
from shelfwise.store.snapshot import Snapshot


def stock_online_store(settings: Settings) -> dict[str, str]:
    """Feast's own Redis store, on the benchmark's Redis."""
    address = RedisClient(settings.redis_url.get_secret_value()).redis_py.get_connection_kwargs()
    return {"type": "redis", "connection_string": f"{address['host']}:{address['port']}"}


@dataclass(frozen=True)
class StockFeatures:
    release: Release
    store: FeatureStore
    use_dataframes: bool
    stream_state = None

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
        if self.use_dataframes:
            return response.to_df()[names].to_numpy(np.float32)
        values = response.to_dict()
        return np.array([values[name] for name in names], np.float32).T

    def values(self, view: str, ids: Sequence[str], names: Sequence[str]) -> list[dict[str, Any]]:
        rows = [{self.release.layout.views[view].join_key: id_} for id_ in ids]
        values = self.store.get_online_features([f"{view}:{n}" for n in names], rows).to_dict()
        return [{name: values[name][row] for name in names} for row in range(len(ids))]


@dataclass(frozen=True)
class StockTrees:
    booster: Booster
    use_dataframes: bool

    def predict(self, matrix: Array) -> Array:
        rows = (
            pd.DataFrame(matrix, columns=self.booster.feature_name())
            if self.use_dataframes
            else matrix
        )
        # More threads are slower, as they compete with Redis and the load generator for cores.
        return self.booster.predict(rows, raw_score=True, num_threads=1)


class StockSnapshot(Snapshot):
    def __init__(self, use_dataframes: bool) -> None:
        settings = load_settings()
        release = Home(settings.home).current()
        client = RedisClient(settings.redis_url.get_secret_value())
        super().__init__(release, client, FeedbackLog(settings), settings)
        store = open_store(release, FeatureStore, stock_online_store(settings))
        self.features = StockFeatures(release, store, use_dataframes)

        rater, recommenders = BookRater.load(release), Recommenders.load(release)

        def with_stock_trees(model: Any) -> Any:
            trees = model and replace(
                model.trees, forest=StockTrees(model.trees.booster, use_dataframes)
            )
            return model and replace(model, trees=trees)

        self._stock_models = {
            BookRater.load: replace(
                rater, rating=with_stock_trees(rater.rating), hit=with_stock_trees(rater.hit)
            ),
            Recommenders.load: replace(recommenders, ranker=with_stock_trees(recommenders.ranker)),
        }

    def cached(self, loader: Callable[[Release], Any]) -> Any:
        return self._stock_models.get(loader) or super().cached(loader)

    def predict(self, books: list[dict[str, str]]) -> dict[str, Any]:
        return {"predictions": predict_ratings(self, PredictRequest(books=books).books, None)}

    def recommend(self, reader_id: str) -> dict[str, Any]:
        request = RecommendRequest(reader_id=reader_id)
        return answers.recommend(self, request.query(self), request.options())


@bentoml.service(workers=1)
class Stock:
    def __init__(self) -> None:
        self.snapshot = StockSnapshot(use_dataframes=True)

    @bentoml.api(route="/v1/ratings/predict")
    def predict(self, books: list[dict[str, str]]) -> dict[str, Any]:
        return self.snapshot.predict(books)

    @bentoml.api(route="/v1/recommendations")
    def recommend(self, reader_id: str) -> dict[str, Any]:
        return self.snapshot.recommend(reader_id)


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Tuned:
    def __init__(self) -> None:
        self.snapshot = StockSnapshot(use_dataframes=False)

    @bentoml.api(route="/v1/ratings/predict")
    async def predict(self, books: list[dict[str, str]]) -> dict[str, Any]:
        return self.snapshot.predict(books)

    @bentoml.api(route="/v1/recommendations")
    async def recommend(self, reader_id: str) -> dict[str, Any]:
        return self.snapshot.recommend(reader_id)
