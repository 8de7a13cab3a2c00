"""The ratings service: how a book will be rated, on average or by one reader."""

from contextlib import suppress

import bentoml

from shelfwise.errors import ModelUnavailableError
from shelfwise.ratings.predictions import predict_ratings
from shelfwise.serving.bento import service_options
from shelfwise.serving.operations import Answer, api_method
from shelfwise.serving.schemas.ratings import PredictRequest, PredictResponse
from shelfwise.serving.service import ReleaseService
from shelfwise.store.snapshot import Snapshot


@bentoml.service(**service_options())
class Ratings(ReleaseService):
    """Predicts how books will be rated."""

    def load_models(self, snapshot: Snapshot) -> None:
        """One prediction with each model loads it and compiles its trees."""
        super().load_models(snapshot)
        for reader_id in (None, ""):
            with suppress(ModelUnavailableError):
                predict_ratings(snapshot, [{"title": "Emma"}], reader_id)

    @bentoml.api(route="/v1/ratings/predict", input_spec=PredictRequest)
    @api_method(PredictResponse, [ModelUnavailableError])
    def predict(self, snapshot: Snapshot, request: PredictRequest) -> Answer:
        """Predict each book's average rating, or one reader's rating of it.

        `estimate` never sees the work's own rating; `predicted_rating` weighs it against
        `observed_rating` by `observed_count`. `low` to `high` is an 80% interval. An unknown id
        with no description gets an `error` in its place, and the other books are answered.
        """
        # The snapshot holds one release's models, and reads its online features from Redis.
        predictions = predict_ratings(snapshot, request.books, request.reader_id, request.explain)
        return {"predictions": predictions}
