"""Predictions as the API and the command line give them."""

from collections.abc import Sequence

import numpy as np

from shelfwise.catalogue.reader import Reader
from shelfwise.ratings.answers import explanations, plain
from shelfwise.ratings.asked import Answer, Asked
from shelfwise.ratings.books import BookRater
from shelfwise.ratings.readers import FEATURES, ReaderRater, reader_inputs
from shelfwise.ratings.tastes import own_ratings


def predict_books(asked: Asked, *, explain: bool = False) -> list[Answer]:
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
    asked: Asked, reader_ids: Sequence[str], *, explain: bool = False
) -> list[Answer]:
    """How the reader in each place will rate the book in that place."""
    snapshot = asked.snapshot
    rater = snapshot.loaded(ReaderRater.load)
    numbers = {reader_id: n for n, reader_id in enumerate(dict.fromkeys(reader_ids))}
    found = snapshot.readers(list(numbers))
    readers = [reader or Reader.of() for reader in found]
    who = np.array([numbers[reader_id] for reader_id in reader_ids])

    history = rater.history(readers)
    pairs = rater.grouping.asked(who, asked.keys["work_id"], asked.described)
    stored = asked.matrix(FEATURES, reader_id=np.array([reader.row for reader in readers])[who])
    names, refs = rater.model.inputs.names, snapshot.features.columns(FEATURES)
    inputs = reader_inputs(names, rater.reception, history, pairs, refs, stored)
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
