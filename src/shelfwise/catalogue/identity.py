"""Entity resolution: matching a described book to the catalogue's works, authors and series."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Self

from shelfwise.arrays import NO_ROW, Lookup, Texts
from shelfwise.books import TAG_KINDS, names, titles
from shelfwise.books.description import Description
from shelfwise.books.series_names import is_spelling
from shelfwise.books.titles import ParsedTitle, parse_title

if TYPE_CHECKING:
    import pandas as pd

    from shelfwise.catalogue.tables import Catalogue

_AMBIGUOUS = ""
"""The book id stored for a title key that several works share."""


@dataclass(frozen=True)
class BookIdentity:
    """An author, publisher or series that is new has an id that the catalogue does not hold."""

    work_id: str | None
    author_ids: tuple[str, ...]
    publisher_id: str | None
    series_id: str | None
    series_position: float | None
    tags: dict[str, tuple[str, ...]]
    """By kind: the description's tags, or else those of the ISBN's Open Library work."""


@dataclass(frozen=True)
class _TextMap:
    """A memory-mapped mapping from text to text."""

    keys: Lookup
    values: Texts

    @classmethod
    def of(cls, pairs: Iterable[tuple[str | None, str]]) -> Self:
        """The last value of a key wins."""
        mapping = {key: value for key, value in pairs if key}
        return cls(Lookup.of(mapping), Texts.of(mapping.values()))

    def get(self, key: str | None) -> str | None:
        return None if (row := self.keys.row(key)) == NO_ROW else self.values[row]


@dataclass(frozen=True)
class Identities:
    maps: Mapping[str, _TextMap]
    """Most are named key_value: "isbn_book" maps an ISBN to a book id. See `build_identities`."""

    def identify(self, book: Description) -> BookIdentity:
        """The work is the one that `work_id` names, or that `find_book` finds an edition of."""
        work_key = self.maps["isbn_link"].get(book.isbn)
        is_known = self.maps["work_series"].get(book.work_id) is not None
        work_id = book.work_id if is_known else self.maps["book_work"].get(self.find_book(book))
        author_ids = tuple(map(self._author_id, book.authors))
        series_id, position = self._series(book, author_ids[0] if author_ids else None, work_id)
        linked = json.loads(self.maps["link_tags"].get(work_key or book.work_id) or "{}")
        return BookIdentity(
            work_id=work_id,
            author_ids=author_ids,
            publisher_id=names.publisher_key(book.publisher or ""),
            series_id=series_id,
            series_position=position if book.series_position is None else book.series_position,
            tags={kind: getattr(book, kind) or tuple(linked.get(kind, ())) for kind in TAG_KINDS},
        )

    def book_by_goodreads_id(self, goodreads_id: str | None) -> str | None:
        return self.maps["goodreads_book"].get(goodreads_id)

    def find_book(self, book: Description) -> str | None:
        """The edition with this ISBN; else one of its Open Library work, or title and author."""
        if book_id := self.maps["isbn_book"].get(book.isbn):
            return book_id
        work_key = self.maps["isbn_link"].get(book.isbn)
        link_key = work_key and _link_key(work_key, parse_title(book.title or ""))
        return self.maps["link_book"].get(link_key) or self._book_by_title(book)

    def _book_by_title(self, book: Description) -> str | None:
        if not (book.title and book.authors):
            return None
        title, author, books = parse_title(book.title), book.authors[0], self.maps["title_book"]
        numbered, unnumbered, *_ = _title_keys(title, author)
        # A volume after the first must not match the title without a number.
        is_later_volume = (title.volume or 1) > 1 and title.position is None
        keys = [numbered] if is_later_volume else [numbered, unnumbered]
        if not (title.subtitle or title.volume):
            keys.append(_main_title_key(title, author))
        found = (book_id for key in keys if (book_id := books.get(key)) is not None)
        return next(found, None) or None

    def _author_id(self, name: str) -> str:
        key, short = names.author_key(name), names.author_key_without_initials(name)
        lookup = self.maps["author"].get
        # A name with a new middle initial matches only if no other initial is known for it.
        return lookup(key) or (short if lookup(short) and not lookup(f"{short}.") else key)

    def _series(
        self, book: Description, author_id: str | None, work_id: str | None
    ) -> tuple[str | None, float | None]:
        """The series id and position: from `book.series`, else the work's, else from the title."""
        from_column = titles.parse_series_cell(book.series or "", book.series_position)
        if not from_column and (stored := self.maps["work_series"].get(work_id)):
            series_id, position = json.loads(stored)
            return series_id, position
        mentions = from_column or parse_title(book.title or "").mentions
        for mention in mentions:
            author_specific, shared = titles.series_ids(mention.key, author_id)
            if spelt_otherwise := self.maps["series_spelling"].get(author_specific):
                return spelt_otherwise, mention.position
            if self.maps["series"].get(author_specific) is not None:
                return author_specific, mention.position
            if (first_author := self.maps["series"].get(shared)) is not None:
                # A first volume by another author starts a separate series with the same name.
                is_new = mention.position == 1 and author_id and first_author not in ("", author_id)
                return author_specific if is_new else shared, mention.position
        return next(((m.key, m.position) for m in mentions if m.explicit), (None, None))


def build_identities(catalogue: Catalogue) -> Identities:
    # Later rows win, so the preferred edition comes last: not removed, and most rated.
    books = catalogue.books.sort_values(
        ["removed", "ratings_count"], ascending=[False, True], na_position="first", kind="stable"
    )
    works, links, tags = catalogue.works, catalogue.links, catalogue.linked_tags
    parsed = titles.parse_titles(frozenset(books.title))
    titles.parse_titles.cache_clear()
    book_titles = [parsed[title] for title in books.title]
    isbn_link = dict(zip(links.isbn, links.work_key, strict=True))
    first_volumes = works[works.series_position == 1]
    work_series = [
        json.dumps([series_id, None if math.isnan(position) else position]) if series_id else ""
        for series_id, position in zip(works.series_id, works.series_position, strict=True)
    ]
    maps: dict[str, Iterable[tuple[str | None, str]]] = {
        "book_work": zip(books.book_id, books.work_id, strict=True),
        "isbn_book": chain(
            _value_book_pairs(books, "other_isbns"), zip(books.isbn, books.book_id, strict=True)
        ),
        "goodreads_book": chain(
            _value_book_pairs(books, "best_book_id"), _value_book_pairs(books, "goodreads_book_id")
        ),
        "title_book": _books_by_title(books, book_titles),
        "isbn_link": isbn_link.items(),
        "link_book": (
            (_link_key(isbn_link[isbn], title), book_id)
            for isbn, title, book_id in zip(books.isbn, book_titles, books.book_id, strict=True)
            if isbn in isbn_link
        ),
        "link_tags": (
            (key, json.dumps(dict(zip(TAG_KINDS, map(list, tag_lists), strict=True))))
            for key, *tag_lists in tags[["work_key", *TAG_KINDS]].itertuples(index=False)
        ),
        "author": _author_pairs(books),
        # From a series id to the author of its first volume, or "".
        "series": chain(
            ((series_id, "") for series_id in works.series_id),
            zip(first_volumes.series_id, first_volumes.author_id.fillna(""), strict=True),
        ),
        "series_spelling": _series_spellings(works, books.work_id, book_titles),
        "work_series": zip(works.work_id, work_series, strict=True),
    }
    return Identities({name: _TextMap.of(pairs) for name, pairs in maps.items()})


def _series_spellings(
    works: pd.DataFrame, work_ids: Iterable[str], book_titles: Iterable[ParsedTitle]
) -> Iterator[tuple[str, str]]:
    """From the author-specific id of each spelling that import merged to its series' id."""
    in_series = works.dropna(subset=["series_id", "series"])
    columns = in_series[["series_id", "series", "author_id"]].itertuples(index=False)
    by_work = dict(zip(in_series.work_id, columns, strict=True))
    known = set(in_series.series_id)
    for work_id, title in zip(work_ids, book_titles, strict=True):
        for mention in title.mentions if work_id in by_work else ():
            series_id, name, author_id = by_work[work_id]
            ids = titles.series_ids(mention.key, author_id)
            if known.isdisjoint(ids) and is_spelling(name, mention.name):
                yield ids[0], series_id


def _value_book_pairs(books: pd.DataFrame, column: str) -> Iterator[tuple[str, str]]:
    """(value, book id) for each space-separated value in an optional column."""
    if column in books:
        for cell, book_id in zip(books[column], books.book_id, strict=True):
            yield from ((value, book_id) for value in (cell or "").split())


def author_ids_by_name(books: pd.DataFrame) -> dict[str, str]:
    all_names, ids = chain.from_iterable(books.authors), chain.from_iterable(books.author_ids)
    return dict(zip(all_names, ids, strict=True))


def _author_pairs(books: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """(name key, author id). A name with middle initials also gives its short key plus "."."""
    for name, author_id in author_ids_by_name(books).items():
        yield names.author_key(name), author_id
        if (short := names.author_key_without_initials(name)) != names.author_key(name):
            yield f"{short}.", author_id


def _books_by_title(books: pd.DataFrame, parsed: list[ParsedTitle]) -> Iterator[tuple[str, str]]:
    found: dict[str, tuple[str, str]] = {}
    columns = (books.book_id, books.work_id, books.authors, parsed)
    for book_id, work_id, authors, title in zip(*columns, strict=True):
        for key in _title_keys(title, authors[0]) if len(authors) else ():
            same = key not in found or found[key][0] == work_id
            found[key] = (work_id, book_id) if same else (_AMBIGUOUS, _AMBIGUOUS)
    return ((key, book_id) for key, (_, book_id) in found.items())


def _title_keys(title: ParsedTitle, author: str) -> list[str]:
    """Keys with the volume number, without it, and, if there is a subtitle, without that too."""
    unnumbered = f"{title.key}|{names.initial_and_surname(author)}"
    numbered = f"{unnumbered}|{title.volume:g}" if title.volume else unnumbered
    return [numbered, unnumbered, *([_main_title_key(title, author)] if title.subtitle else [])]


def _main_title_key(title: ParsedTitle, author: str) -> str:
    return f"{title.main}:|{title.qualifiers}|{names.initial_and_surname(author)}"


def _link_key(work_key: str, title: ParsedTitle) -> str:
    """Separates the volumes, sets and guides that Open Library files under one work."""
    return f"{work_key}|{title.qualifiers}"
