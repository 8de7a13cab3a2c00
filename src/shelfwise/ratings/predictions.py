"""A request's books and their features, and the predictions that every interface returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.books.description import Description, describe
from shelfwise.boosting import input_matrix
from shelfwise.catalogue.index import CatalogueIndex, Keys
from shelfwise.catalogue.interactions import History
from shelfwise.errors import UnknownBookError
from shelfwise.features.described import BookDescriber, DescribedBooks
from shelfwise.ratings.bias_model import history_features, own_ratings
from shelfwise.ratings.books import BookRater
from shelfwise.ratings.model import RatingModel
from shelfwise.ratings.readers import FEATURES, ReaderRater
from shelfwise.store.snapshot import Snapshot

Answer = dict[str, Any]
DECIMALS = 4


@dataclass(frozen=True)
class PredictionBatch:
    """`book_ids` and `keys` have one entry for each book, in the caller's order."""

    snapshot: Snapshot
    book_ids: Sequence[str | None]
    keys: Keys
    described: DescribedBooks | None = None
    unknown: Sequence[int] = ()
    """The positions of books that are neither in the catalogue nor described."""
    near_authors: Mapping[int, str | None] = field(default_factory=dict)
    """By position, for each described book whose author is unknown, the nearest known one."""

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        book_ids: Sequence[str | None],
        describe: Callable[[int], Description],
    ) -> Self:
        """`describe` is given a book's position, and only if the catalogue lacks its id."""
        index = snapshot.index
        rows = _current_rows(index, book_ids)
        missing = np.flatnonzero(rows == NO_ROW).tolist()
        if not missing:
            return cls(snapshot, book_ids, index.keys_of_books(rows))

        describer = snapshot.cached(BookDescriber)
        unknown, descriptions = [], {}
        for position in missing:
            book = describe(position)
            without_id = replace(book, book_id=None)
            if book.isbn and without_id == Description(isbn=book.isbn):
                # An ISBN alone identifies a catalogue book, as a book_id does.
                [rows[position]] = _current_rows(index, [describer.identities.find_book(book)])
            if without_id == Description():
                unknown.append(position)
            elif rows[position] == NO_ROW:
                descriptions[position] = book
        keys = index.keys_of_books(rows)
        described = describer.identify(descriptions) if descriptions else None
        if described:
            for key, key_rows in described.keys.items():
                keys[key][described.positions] = key_rows
        nearest = cache(snapshot.release.author_spellings.nearest)
        near_authors = {
            position: nearest(book.authors[0])
            for position, book in descriptions.items()
            if book.authors and keys["author_id"][position] == NO_ROW
        }
        return cls(snapshot, book_ids, keys, described, unknown, near_authors)

    def matrix(self, features: str, **more_keys: Array) -> Array:
        """Shape (books, features): stored values, and computed ones for described books."""
        source = self.snapshot.features
        matrix = source.matrix(features, {**self.keys, **more_keys})
        if self.described:
            describer = self.snapshot.cached(BookDescriber)
            describer.fill(matrix, source.columns(features), self.described)
        return matrix

    def work_ids(self) -> list[str | None]:
        works, ids = self.keys["work_id"], self.snapshot.index.works
        if works.min(initial=0) != NO_ROW:
            return list(ids.take(works))
        return [None if work == NO_ROW else ids[work] for work in works.tolist()]

    def completed(self, answers: list[Answer]) -> list[Answer]:
        """Say whether each author is known, and replace an unknown book's answer with an error."""
        for answer, author in zip(answers, self.keys["author_id"].tolist(), strict=True):
            answer["known_author"] = author != NO_ROW
        for position, name in self.near_authors.items():
            answers[position]["did_you_mean"] = name
        for position in self.unknown:
            book_id = self.book_ids[position]
            problem = f"The catalogue has no book {book_id!r}" if book_id else "The book is empty"
            fix = "Give a known book_id, or describe it by title, authors and so on."
            error = {"code": UnknownBookError.code, "message": f"{problem}. {fix}"}
            answers[position] = {"book_id": book_id, "predicted_rating": None, "error": error}
        return answers


def _current_rows(index: CatalogueIndex, book_ids: Sequence[str | None]) -> Array:
    """NO_ROW for an unknown or removed book."""
    rows = index.books.rows(book_ids)
    return np.where(index.removed_books[rows], NO_ROW, rows)


def predict_ratings(
    snapshot: Snapshot,
    books: Sequence[Mapping[str, Any]],
    reader_id: str | None,
    explain: bool = False,
) -> list[Answer]:
    """For books as a request gives them: their average ratings, or one reader's."""
    book_ids = [book.get("book_id") for book in books]
    batch = PredictionBatch.of(snapshot, book_ids, lambda n: describe(books[n]))
    if reader_id is None:
        return predict_books(batch, explain=explain)
    return predict_for_readers(batch, [reader_id] * len(books), explain=explain)


def predict_books(batch: PredictionBatch, *, explain: bool = False) -> list[Answer]:
    """How each book will be rated on average."""
    rater = batch.snapshot.cached(BookRater.load)
    matrix = batch.matrix(rater.columns.features)
    ratings = rater.rate(matrix)
    numbers = rounded_list(np.column_stack(ratings))
    rows = zip(batch.book_ids, batch.work_ids(), numbers, strict=True)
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
        corrections = {
            "Limits of the scale": ratings.estimate - rater.rating.predict(inputs),
            "The work's own ratings": ratings.predicted_rating - ratings.estimate,
        }
        _add_contributions(answers, rater.rating, inputs, ratings.predicted_rating, corrections)
    return batch.completed(answers)


def predict_for_readers(
    batch: PredictionBatch, reader_ids: Sequence[str], *, explain: bool = False
) -> list[Answer]:
    """How `reader_ids[i]` will rate the batch's book i."""
    snapshot = batch.snapshot
    rater = snapshot.cached(ReaderRater.load)
    numbers = {reader_id: n for n, reader_id in enumerate(dict.fromkeys(reader_ids))}
    stored_histories = snapshot.histories(list(numbers))
    histories = [history or History.of() for history in stored_histories]
    readers = np.array([numbers[reader_id] for reader_id in reader_ids])

    history = rater.history(histories)
    queries = rater.book_groups.queries(readers, batch.keys["work_id"], batch.described)
    computed = history_features(rater.bias_model, history, queries)
    stored = batch.matrix(FEATURES, reader_id=np.array([h.row for h in histories])[readers])
    refs = snapshot.features.columns(FEATURES)
    inputs = input_matrix(rater.model.inputs.names, computed, refs, stored)
    scores = rater.model.predict(inputs)
    estimate = scores.clip(*snapshot.index.rating_scale or (None, None))
    observed = own_ratings(history, queries)
    predicted = np.where(np.isnan(observed), estimate, observed)

    ratings = rounded_list(np.column_stack([predicted, estimate, observed]))
    rows = zip(batch.book_ids, batch.work_ids(), readers.tolist(), ratings, strict=True)
    answers: list[Answer] = [
        {
            "book_id": book_id,
            "predicted_rating": rating,
            "estimate": estimated,
            "observed_rating": own_rating,
            "work_id": work_id,
            "known_work": work_id is not None,
            "known_reader": stored_histories[reader] is not None,
        }
        for book_id, work_id, reader, (rating, estimated, own_rating) in rows
    ]
    if explain:
        corrections = {
            "Limits of the scale": estimate - scores,
            "The reader's own rating": predicted - estimate,
        }
        _add_contributions(answers, rater.model, inputs, predicted, corrections)
    return batch.completed(answers)


def rounded_list(numbers: Array) -> list[Any]:
    """Rounded floats, with None for NaN."""
    rounded = numbers.astype(float).round(DECIMALS)
    if (missing := np.isnan(rounded)).any():
        rounded = rounded.astype(object)
        rounded[missing] = None
    values: list[Any] = rounded.tolist()
    return values


def _add_contributions(
    answers: list[Answer],
    model: RatingModel,
    matrix: Array,
    predicted: Array,
    corrections: Mapping[str, Array],
) -> None:
    """Give each answer the base value, then SHAP values summed by topic, the largest first.

    `corrections` are the steps from the model's score to `predicted`, to which each list adds up.
    """
    inputs = model.inputs
    names = [*inputs.distinct_topics, *corrections]
    by_topic = model.contributions(matrix) @ inputs.in_topic
    contributions = np.column_stack([by_topic, *corrections.values()]).round(DECIMALS)
    base_values = rounded_list(predicted.round(DECIMALS) - contributions.sum(axis=1))
    rows = zip(answers, base_values, contributions.tolist(), rounded_list(matrix), strict=True)
    for answer, base_value, row, feature_values in rows:
        parts = {
            name: {"name": name, "contribution": value, "features": {}}
            for name, value in sorted(zip(names, row, strict=True), key=lambda s: -abs(s[1]))
            if value
        }
        for name, topic, value in zip(inputs.names, inputs.topics, feature_values, strict=True):
            if topic in parts:
                parts[topic]["features"][name] = value
        base = {"name": "Typical rating", "contribution": base_value, "features": {}}
        answer["contributions"] = [base, *parts.values()]
