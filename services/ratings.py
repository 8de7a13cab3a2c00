"""The ratings service: how a book will be rated, on average or by one reader."""

from contextlib import suppress
from typing import Any

from shelfwise.errors import ModelUnavailableError
from shelfwise.ratings.predictions import predict_ratings
from shelfwise.serving.bento import bento_service
from shelfwise.serving.routes import Route
from shelfwise.serving.schemas import PredictAnswer, PredictRequest
from shelfwise.store.snapshot import Snapshot


def predict(snapshot: Snapshot, request: PredictRequest) -> dict[str, Any]:
    """Predict each book's average rating, or one reader's rating of it.

    `estimate` never sees the work's own rating; `predicted_rating` weighs it against
    `observed_rating` by `observed_count`. `low` to `high` is an 80% interval. An unknown id with
    no description gets an `error` in its place, and the other books are answered.
    """
    predictions = predict_ratings(snapshot, request.books, request.reader_id, request.explain)
    return {"predictions": predictions}


def warm(snapshot: Snapshot) -> None:
    for reader_id in (None, ""):
        with suppress(ModelUnavailableError):
            predict_ratings(snapshot, [{"title": "Emma"}], reader_id)


ROUTES = (Route("POST", "/v1/ratings/predict", predict, PredictRequest, PredictAnswer),)


@bento_service(ROUTES, warm)
class Ratings:
    """Predicts how books will be rated."""
