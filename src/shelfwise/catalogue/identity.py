"""Which of the catalogue's works, authors and series a described book belongs to."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Self

from shelfwise.arrays import NO_ROW, Lookup, Texts
from shelfwise.books import TAG_KINDS
from shelfwise.books.description import Description
from shelfwise.books.names import (
    author_key,
    author_key_without_initials,
    publisher_key,
    signature,
)
from shelfwise.books.titles import Title, given_series, parse_title, parse_titles, series_ids

if TYPE_CHECKING:
    import pandas as pd

    from shelfwise.catalogue.tables import Catalogue

_UNCLEAR = ""
"""What a title leads to when several works have it."""


@dataclass(frozen=True)
class BookIdentity:
    """An author, publisher or series that is new has an id that the catalogue does not hold."""

    work_id: str | None
    author_ids: tuple[str, ...]
    publisher_id: str | None
    series_id: str | None
    series_position: float | None
    tags: dict[str, tuple[str, ...]]
    """Of each kind, the caller's; else those of the Open Library work that has the ISBN."""


@dataclass(frozen=True)
class _Mapping:
    """Text to text, memory-mapped."""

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
    maps: Mapping[str, _Mapping]

    def identify(self, book: Description) -> BookIdentity:
        """The work is the one that `work_id` names, or that `find_book` finds an edition of."""
        title = parse_title(book.title) if book.title else None
        link = self.maps["isbn_link"].get(book.isbn)
        known = self.maps["work_series"].get(book.work_id) is not None
        work_id = book.work_id if known else self.maps["book_work"].get(self.find_book(book))
        author_ids = tuple(map(self._author_id, book.authors))
        series_id, position = self._series(book, title, author_ids, work_id)
        linked = json.loads(self.maps["link_tags"].get(link or book.work_id) or "{}")
        return BookIdentity(
            work_id=work_id,
            author_ids=author_ids,
            publisher_id=publisher_key(book.publisher or ""),
            series_id=series_id,
            series_position=position if book.series_position is None else book.series_position,
            tags={kind: getattr(book, kind) or tuple(linked.get(kind, ())) for kind in TAG_KINDS},
        )

    def book_by_goodreads_id(self, goodreads_id: str | None) -> str | None:
        return self.maps["goodreads_book"].get(goodreads_id)

    def find_book(self, book: Description) -> str | None:
        """The edition with this ISBN; else one of its Open Library work, or title and author."""
        link = self.maps["isbn_link"].get(book.isbn)
        return (
            self.maps["isbn_book"].get(book.isbn)
            or self.maps["link_book"].get(link and _link_key(link, parse_title(book.title or "")))
            or self._book_by_title(book)
        )

    def _book_by_title(self, book: Description) -> str | None:
        if not (book.title and book.authors):
            return None
        title, author, books = parse_title(book.title), book.authors[0], self.maps["title_book"]
        exact, *looser = _title_keys(title, author)
        # Unless it is the first, a numbered volume is only ever that volume.
        keys = (
            [exact] if (title.number or 1) > 1 and title.position is None else [exact, *looser[:1]]
        )
        if not (title.subtitle or title.number):
            keys.append(_stem_key(title, author))
        found = (book_id for key in keys if (book_id := books.get(key)) is not None)
        return next(found, None) or None

    def _author_id(self, name: str) -> str:
        key, short = author_key(name), author_key_without_initials(name)
        known = self.maps["author"].get
        # A new middle initial is the same person only if the catalogue knows of no other.
        return known(key) or (short if known(short) and not known(f"{short}.") else key)

    def _series(
        self, book: Description, title: Title | None, authors: tuple[str, ...], work_id: str | None
    ) -> tuple[str | None, float | None]:
        given = given_series(book.series, book.series_position) if book.series else None
        if not given and (of_work := self.maps["work_series"].get(work_id)):
            series_id, position = json.loads(of_work)
            return series_id, position
        mentions = [given] if given else title.mentions if title else ()
        author = authors[0] if authors else None
        for mention in mentions:
            own, shared = series_ids(mention.key, author)
            if self.maps["series"].get(own) is not None:
                return own, mention.position
            if (founder := self.maps["series"].get(shared)) is not None:
                # Somebody else's first volume starts another series of that name.
                anew = mention.position == 1 and author and founder not in ("", author)
                return own if anew else shared, mention.position
        return next(((m.key, m.position) for m in mentions if m.certain), (None, None))


def build_identities(catalogue: Catalogue) -> Identities:
    # Later rows win, so the edition to name comes last: on offer, and most rated.
    books = catalogue.books.sort_values(
        ["removed", "ratings_count"], ascending=[False, True], na_position="first", kind="stable"
    )
    works, links, tags = catalogue.works, catalogue.links, catalogue.linked_tags
    parsed = parse_titles(frozenset(books.title))
    parse_titles.cache_clear()
    titles = [parsed[title] for title in books.title]
    isbn_link = dict(zip(links.isbn, links.work_key, strict=True))
    firsts = works[works.series_position == 1]
    maps: dict[str, Iterable[tuple[str | None, str]]] = {
        "book_work": zip(books.book_id, books.work_id, strict=True),
        "isbn_book": chain(
            _listed(books, "other_isbns"), zip(books.isbn, books.book_id, strict=True)
        ),
        "goodreads_book": chain(
            _listed(books, "best_book_id"), _listed(books, "goodreads_book_id")
        ),
        "title_book": _books_by_title(books, titles),
        "isbn_link": isbn_link.items(),
        "link_book": (
            (_link_key(isbn_link[isbn], title), book_id)
            for isbn, title, book_id in zip(books.isbn, titles, books.book_id, strict=True)
            if isbn in isbn_link
        ),
        "link_tags": (
            (key, json.dumps(dict(zip(TAG_KINDS, map(list, lists), strict=True))))
            for key, *lists in tags[["work_key", *TAG_KINDS]].itertuples(index=False)
        ),
        "author": _authors(books),
        "series": chain(
            ((series_id, "") for series_id in works.series_id),
            zip(firsts.series_id, firsts.author_id.fillna(""), strict=True),
        ),
        "work_series": (
            (work_id, json.dumps([series, None if place != place else place]) if series else "")
            for work_id, series, place in zip(
                works.work_id, works.series_id, works.series_position, strict=True
            )
        ),
    }
    return Identities({name: _Mapping.of(pairs) for name, pairs in maps.items()})


def _listed(books: pd.DataFrame, column: str) -> Iterator[tuple[str, str]]:
    """Each of the values in an optional column, with its book."""
    if column in books:
        for cell, book_id in zip(books[column], books.book_id, strict=True):
            yield from ((value, book_id) for value in (cell or "").split())


def _authors(books: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Each name's key with its id; and, ending in a full stop, names seen with middle initials."""
    names, ids = chain.from_iterable(books.authors), chain.from_iterable(books.author_ids)
    for name, author_id in dict(zip(names, ids, strict=True)).items():
        yield author_key(name), author_id
        if (short := author_key_without_initials(name)) != author_key(name):
            yield f"{short}.", author_id


def _books_by_title(books: pd.DataFrame, titles: list[Title]) -> Iterator[tuple[str, str]]:
    found: dict[str, tuple[str, str]] = {}
    columns = (books.book_id, books.work_id, books.authors, titles)
    for book_id, work_id, authors, title in zip(*columns, strict=True):
        for key in _title_keys(title, authors[0]) if len(authors) else ():
            same = key not in found or found[key][0] == work_id
            found[key] = (work_id, book_id) if same else (_UNCLEAR, _UNCLEAR)
    return ((key, book_id) for key, (_, book_id) in found.items())


def _title_keys(title: Title, author: str) -> list[str]:
    """With the title's number, without it, and without the subtitle too if it has one."""
    whole = f"{title.key}|{signature(author)}"
    numbered = f"{whole}|{title.number:g}" if title.number else whole
    return [numbered, whole, *([_stem_key(title, author)] if title.subtitle else [])]


def _stem_key(title: Title, author: str) -> str:
    return f"{title.stem}:|{title.marks}|{signature(author)}"


def _link_key(link: str, title: Title) -> str:
    """Open Library files some volumes, sets and guides under one work; we do not."""
    return f"{link}|{title.marks}"
