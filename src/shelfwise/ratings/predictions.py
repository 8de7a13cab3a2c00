"""Predictions and their explanations, as every interface returns them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shelfwise.arrays import Array
from shelfwise.books.description import describe
from shelfwise.catalogue.interactions import History
from shelfwise.ratings.batch import Answer, PredictionBatch
from shelfwise.ratings.bias_model import own_ratings
from shelfwise.ratings.books import BookRater
from shelfwise.ratings.model import RatingModel
from shelfwise.ratings.readers import FEATURES, ReaderRater, reader_inputs
from shelfwise.store.snapshot import Snapshot


def predict_books(asked: PredictionBatch, *, explain: bool = False) -> list[Answer]:
    """How each book will be rated on average."""
    rater = asked.snapshot.loaded(BookRater.load)
    matrix = asked.matrix(rater.columns.features)
    ratings = rater.rate(matrix)
    rows = zip(asked.book_ids, asked.work_ids(), plain(np.column_stack(ratings)), strict=True)
    answers: list[Answer] = [
        {
            "book_id": book_id,
            "predicted_rating": predicted,
            "low": low,
            "high": high,
            "estimate": estimate,
            "observed_rating": observed,
            "observed_count": count and round(count),
            "hit_probability": hit,
            "work_id": work_id,
            "known_work": work_id is not None,
        }
        for book_id, work_id, (predicted, low, high, estimate, observed, count, hit) in rows
    ]
    if explain:
        inputs = rater.columns.inputs(matrix, rater.rating.inputs.names)
        steps = {
            "Limits of the scale": ratings.estimate - rater.rating.predict(inputs),
            "The work's own ratings": ratings.predicted_rating - ratings.estimate,
        }
        _attach(answers, explanations(rater.rating, inputs, ratings.predicted_rating, steps))
    return asked.with_errors(answers)


def predict_for_readers(
    asked: PredictionBatch, reader_ids: Sequence[str], *, explain: bool = False
) -> list[Answer]:
    """How the reader in each place will rate the book in that place."""
    snapshot = asked.snapshot
    rater = snapshot.loaded(ReaderRater.load)
    numbers = {reader_id: n for n, reader_id in enumerate(dict.fromkeys(reader_ids))}
    found = snapshot.histories(list(numbers))
    readers = [reader or History.of() for reader in found]
    who = np.array([numbers[reader_id] for reader_id in reader_ids])

    history = rater.history(readers)
    pairs = rater.book_groups.asked(who, asked.keys["work_id"], asked.described)
    stored = asked.matrix(FEATURES, reader_id=np.array([reader.row for reader in readers])[who])
    names, refs = rater.model.inputs.names, snapshot.features.columns(FEATURES)
    inputs = reader_inputs(names, rater.bias_model, history, pairs, refs, stored)
    scores = rater.model.predict(inputs)
    estimate = scores.clip(*snapshot.index.rating_scale or (None, None))
    observed = own_ratings(history, pairs)
    predicted = np.where(np.isnan(observed), estimate, observed)

    ratings = plain(np.column_stack([predicted, estimate, observed]))
    rows = zip(asked.book_ids, asked.work_ids(), who.tolist(), ratings, strict=True)
    answers: list[Answer] = [
        {
            "book_id": book_id,
            "predicted_rating": rating,
            "estimate": guess,
            "observed_rating": given,
            "work_id": work_id,
            "known_work": work_id is not None,
            "known_reader": found[reader] is not None,
        }
        for book_id, work_id, reader, (rating, guess, given) in rows
    ]
    if explain:
        steps = {
            "Limits of the scale": estimate - scores,
            "The reader's own rating": predicted - estimate,
        }
        _attach(answers, explanations(rater.model, inputs, predicted, steps))
    return asked.with_errors(answers)


def _attach(answers: list[Answer], explained: list[list[Answer]]) -> None:
    for answer, contributions in zip(answers, explained, strict=True):
        answer["contributions"] = contributions


DECIMALS = 4


def plain(numbers: Array) -> list[Any]:
    """Rounded floats, with None for NaN."""
    rounded = numbers.astype(float).round(DECIMALS)
    if (missing := np.isnan(rounded)).any():
        rounded = rounded.astype(object)
        rounded[missing] = None
    values: list[Any] = rounded.tolist()
    return values


def explanations(
    model: RatingModel, matrix: Array, predicted: Array, corrections: Mapping[str, Array]
) -> list[list[dict[str, Any]]]:
    """For each row: the typical rating, then what each topic adds, the largest first.

    `corrections` are the steps from the model's score to `predicted`, to which each list adds up.
    """
    inputs = model.inputs
    names = [*inputs.distinct_topics, *corrections]
    by_topic = model.contributions(matrix) @ inputs.in_topic
    shares = np.column_stack([by_topic, *corrections.values()]).round(DECIMALS)
    typical = predicted.round(DECIMALS) - shares.sum(axis=1)
    explained = []
    for start, row, values in zip(plain(typical), shares.tolist(), plain(matrix), strict=True):
        parts = {
            name: {"name": name, "contribution": share, "features": {}}
            for name, share in sorted(zip(names, row, strict=True), key=lambda s: -abs(s[1]))
            if share
        }
        for name, topic, value in zip(inputs.names, inputs.topics, values, strict=True):
            if topic in parts:
                parts[topic]["features"][name] = value
        first = {"name": "Typical rating", "contribution": start, "features": {}}
        explained.append([first, *parts.values()])
    return explained


def predict_ratings(
    snapshot: Snapshot,
    books: Sequence[Mapping[str, Any]],
    reader_id: str | None,
    explain: bool = False,
) -> list[dict[str, Any]]:
    """For books as a request gives them: their average ratings, or one reader's."""
    book_ids = [book.get("book_id") for book in books]
    batch = PredictionBatch.of(snapshot, book_ids, lambda n: describe(books[n]))
    if reader_id is None:
        return predict_books(batch, explain=explain)
    return predict_for_readers(batch, [reader_id] * len(books), explain=explain)
