"""The catalogue by row number: ids to rows and back, and the join keys of each book and work.

A book's, work's or reader's row is its position in its table. Rows differ between releases.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, Lookup, Texts
from shelfwise.books.scales import Scale
from shelfwise.books.titles import is_another_book
from shelfwise.errors import UnknownBookError

if TYPE_CHECKING:
    import pandas as pd

    from shelfwise.catalogue.tables import Catalogue

Keys = Mapping[str, Array]
"""Rows by Feast join key, such as "author_id", all of one length. NO_ROW has no features."""

JOIN_KEYS = (
    *("book_id", "work_id", "series_id", "reader_id"),
    *("author_id", "publisher_id", "author_publisher_id"),
)
_AUTHOR_SEPARATOR = "\x1f"


def author_publisher_ids(authors: Iterable[Any], publishers: Iterable[Any]) -> list[str | None]:
    return [f"{a}|{p}" if a and p else None for a, p in zip(authors, publishers, strict=True)]


@dataclass(frozen=True)
class Ids:
    """One entity's ids, in row order."""

    texts: Texts
    lookup: Lookup

    @classmethod
    def of(cls, ids: Iterable[str | None]) -> Self:
        distinct = [text for text in dict.fromkeys(ids) if text]
        return cls(Texts.of(distinct), Lookup.of(distinct))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, row: int) -> str:
        return self.texts[row]

    def take(self, rows: Array) -> list[str]:
        return self.texts.take(rows)

    def all(self) -> list[str]:
        return self.take(np.arange(len(self)))

    def without(self, rows: Array) -> Ids:
        """With these rows' ids blanked, and every other id in its place."""
        ids, keep = np.array(self.all(), object), ~np.isin(self.lookup.targets, rows)
        ids[rows] = ""
        return Ids(Texts.of(ids), Lookup(self.lookup.hashes[keep], self.lookup.targets[keep]))

    def rows(self, ids: Iterable[str | None]) -> Array:
        return self.lookup.rows([text or "" for text in ids])

    def rows_of(self, column: pd.Series) -> Array:
        """As `rows`, for a column that repeats its ids."""
        codes, distinct = column.factorize()
        rows: Array = self.rows(distinct)[codes]
        return rows

    def row(self, text: str | None) -> int:
        return self.lookup.row(text)


@dataclass(frozen=True)
class CatalogueIndex:
    ids: Mapping[str, Ids]
    book_keys: Keys
    """For each book, its work with that work's series and first author, and its own publisher."""
    work_keys: Keys
    removed_books: Array
    titles: Texts
    bylines: Texts
    """For each book, its authors' names, joined by _AUTHOR_SEPARATOR."""
    rating_scale: Scale | None
    reader_digests: Lookup
    """From the keyed hash under which the log records an erasure to the reader's row."""

    @property
    def books(self) -> Ids:
        return self.ids["book_id"]

    @property
    def works(self) -> Ids:
        return self.ids["work_id"]

    @property
    def readers(self) -> Ids:
        return self.ids["reader_id"]

    def readers_by_digest(self, digests: Sequence[str]) -> list[str]:
        """The ids of the readers who have these digests and have not been purged."""
        rows = self.reader_digests.rows(digests)
        return list(filter(None, self.readers.take(rows[rows != NO_ROW])))

    def keys_of_books(self, rows: Array) -> dict[str, Array]:
        """All join keys of these book rows."""
        return {"book_id": rows, **_take_keys(self.book_keys, rows)}

    def keys_of_works(self, rows: Array) -> dict[str, Array]:
        """All join keys of these work rows."""
        return {"work_id": rows, **_take_keys(self.work_keys, rows)}

    def works_of(self, book_ids: Sequence[str]) -> Array:
        """The work of each book, removed ones included, or NO_ROW."""
        books = self.books.rows(book_ids)
        return np.where(books == NO_ROW, NO_ROW, self.book_keys["work_id"][books])

    def listed_book(self, book_id: str) -> int:
        """The row of a book. Raises UnknownBookError if it is unknown or removed."""
        book = self.books.row(book_id)
        if book == NO_ROW or self.removed_books[book]:
            raise UnknownBookError(f"There is no book {book_id!r}. /v1/search finds a book's id.")
        return book

    def work_of_listed(self, book_id: str) -> int:
        return int(self.book_keys["work_id"][self.listed_book(book_id)])

    def describe(self, books: Array) -> list[dict[str, Any]]:
        """The fields that identify each of these book rows in a response."""
        work_ids = self.works.take(self.book_keys["work_id"][books])
        columns = self.books.take(books), work_ids, self.titles.take(books), books.tolist()
        return [
            {"book_id": book_id, "work_id": work_id, "title": title, "authors": self.authors(book)}
            for book_id, work_id, title, book in zip(*columns, strict=True)
        ]

    def authors(self, book: int) -> list[str]:
        return byline.split(_AUTHOR_SEPARATOR) if (byline := self.bylines[book]) else []

    def map_works_from(self, earlier: CatalogueIndex) -> Array:
        """For each work of an earlier release, its row here, or NO_ROW.

        A work whose id is gone was merged, and maps to the work that now has one of its editions.
        """
        rows = self.works.rows(earlier.works.all())
        earlier_works = earlier.book_keys["work_id"]
        old_books = np.flatnonzero(rows[earlier_works] == NO_ROW)
        new_books = self.books.rows(earlier.books.take(old_books))
        for old, new in zip(old_books.tolist(), new_books.tolist(), strict=True):
            if new != NO_ROW and not is_another_book(
                earlier.titles[old], earlier.authors(old), self.titles[new], self.authors(new)
            ):
                rows[earlier_works[old]] = self.book_keys["work_id"][new]
        return rows


def _take_keys(keys: Keys, rows: Array) -> dict[str, Array]:
    unknown = rows == NO_ROW
    if not unknown.any():
        return {key: targets[rows] for key, targets in keys.items()}
    return {key: np.where(unknown, NO_ROW, targets[rows]) for key, targets in keys.items()}


def build_index(catalogue: Catalogue, reader_digest: Callable[[str], str] = str) -> CatalogueIndex:
    books, works = catalogue.books, catalogue.works
    book_works = Ids.of(works.work_id).rows(books.work_id)
    book_authors = works.author_id.to_numpy()[book_works]
    book_columns = {
        "work_id": books.work_id,
        "series_id": works.series_id.to_numpy()[book_works],
        "author_id": book_authors,
        "publisher_id": books.publisher_id,
        "author_publisher_id": author_publisher_ids(book_authors, books.publisher_id),
    }
    work_columns = {
        "series_id": works.series_id,
        "author_id": works.author_id,
        "publisher_id": works.publisher_id,
        "author_publisher_id": author_publisher_ids(works.author_id, works.publisher_id),
    }
    ids = {key: Ids.of([*work_columns[key], *book_columns[key]]) for key in work_columns} | {
        "book_id": Ids.of(books.book_id),
        "work_id": Ids.of(works.work_id),
        "reader_id": Ids.of(catalogue.readers.reader_id),
    }
    return CatalogueIndex(
        ids=ids,
        book_keys={key: ids[key].rows(texts) for key, texts in book_columns.items()},
        work_keys={key: ids[key].rows(texts) for key, texts in work_columns.items()},
        removed_books=books.removed.to_numpy(bool),
        titles=Texts.of(books.title),
        bylines=Texts.of(map(_AUTHOR_SEPARATOR.join, books.authors)),
        rating_scale=catalogue.rating_scale,
        reader_digests=Lookup.of(map(reader_digest, catalogue.readers.reader_id)),
    )
