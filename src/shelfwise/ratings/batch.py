"""The books of one request, from the catalogue or described, and their features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.books.description import Description
from shelfwise.catalogue.index import CatalogueIndex, Keys
from shelfwise.errors import UnknownBookError
from shelfwise.features.described import BookDescriber, DescribedBooks
from shelfwise.store.snapshot import Snapshot

Answer = dict[str, Any]


@dataclass(frozen=True)
class PredictionBatch:
    """`book_ids` and `keys` have one entry for each book, in the caller's order."""

    snapshot: Snapshot
    book_ids: Sequence[str | None]
    keys: Keys
    described: DescribedBooks | None = None
    unknown: Sequence[int] = ()
    """The positions of books that are neither in the catalogue nor described."""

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
        return cls(snapshot, book_ids, keys, described, unknown)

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

    def with_errors(self, answers: list[Answer]) -> list[Answer]:
        """Replace the answer for each unknown book with an error, and keep the others."""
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
