"""Ratings, loans and readers."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from shelfwise.books import values
from shelfwise.books.isbn import isbns
from shelfwise.books.scales import Scale
from shelfwise.books.text import tidy
from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import InputError
from shelfwise.importing.appending import KEYS
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.scales import scale_of
from shelfwise.importing.table import Table, each
from shelfwise.importing.times import parse_times
from shelfwise.settings.sections import SourceSettings

_STARS = re.compile(r"(?i)\s*(?:stars?|/\s*(?:5|10))$")


class BookFinder:
    """The book that a row refers to: by its id, else by any of its ISBNs, in either length."""

    def __init__(self, books: pd.DataFrame) -> None:
        self._books = books
        self._ids = set(books.book_id)

    def by_id(self, text: str) -> str | None:
        # A column of numbers with a gap in it is saved as 12.0 by many programs.
        if text not in self._ids:
            text = tidy(text) if tidy(text) in self._ids else text.removesuffix(".0")
        return text if text in self._ids else None

    def by_isbn(self, text: str) -> str | None:
        found = next(filter(None, map(self._by_isbn.get, isbns(text))), None)
        # Where ISBNs serve as ids, a mistyped one is still an id, in either letter case.
        bare = re.sub(r"[\W_]", "", text).upper()
        return found or (bare if len(bare) == 10 and bare in self._ids else None)

    @cached_property
    def _by_isbn(self) -> dict[str, str]:
        books = self._books.sort_values("removed", ascending=False, kind="stable")
        index: dict[str, str] = {}
        if "other_isbns" in books:
            listed = books.set_index("book_id").other_isbns.dropna().str.split().explode()
            index.update(zip(listed, listed.index, strict=True))
        return index | dict(zip(books.isbn, books.book_id, strict=True))


def read_events(
    tables: Sequence[Table],
    books: pd.DataFrame,
    previous: Catalogue | None,
    settings: SourceSettings,
    report: ImportReport,
) -> tuple[pd.DataFrame, Scale | None]:
    """The tables' events, each once, and their scale."""
    finder = BookFinder(books)
    cleaners = [TableCleaner(table, "ratings", report) for table in tables]
    frames = [_events(cleaner, finder, settings) for cleaner in cleaners]
    if not frames:
        return no_events(), scale_of(no_events().rating, settings.rating_scale, previous)
    events = pd.concat(frames, keys=range(len(frames)))
    scale = scale_of(events.rating, settings.rating_scale, previous)
    if scale is None or scale[0] > 0:
        events["rating"] = events.rating.where(events.rating != 0)
    stray = events.rating.notna() & ~events.rating.between(*scale or (1, 1))
    events["rating"] = events.rating.mask(stray) if scale else np.nan
    repeated = repeats(events)
    for number, cleaner in enumerate(cleaners):
        own = events.index.get_level_values(0) == number
        cleaner.reject(repeated[own].droplevel(0), "same reader, book and time as another row")
        cleaner.lose(stray[own].droplevel(0), "rating outside the scale, now missing", "rating")
    return events[~repeated].reset_index(drop=True), scale


def no_events() -> pd.DataFrame:
    types = {"reader_id": object, "book_id": object, "rating": float}
    return pd.DataFrame(columns=[*types, "timestamp"]).astype(
        types | {"timestamp": "datetime64[us, UTC]"}
    )


def repeats(events: pd.DataFrame) -> pd.Series:
    """Marks all but one row of each event: the last that has a rating, or else the last."""
    order = np.argsort(events.rating.notna().to_numpy(), kind="stable")
    repeated = np.empty(len(events), bool)
    repeated[order] = events[KEYS["events"]].take(order).duplicated(keep="last")
    return pd.Series(repeated, events.index)


def _events(cleaner: TableCleaner, finder: BookFinder, settings: SourceSettings) -> pd.DataFrame:
    cleaner.reject(each(cleaner.table["reader_id"], tidy) == "", "no reader_id")
    table = cleaner.table
    reference = "book_id" if "book_id" in table else "isbn"
    book_ids = each(table[reference], finder.by_id)
    as_typed = book_ids.notna().sum()
    for column in dict.fromkeys([reference, "isbn"]):
        if column in table:
            unknown = book_ids.isna()
            book_ids[unknown] = each(table[column][unknown], finder.by_isbn)
    if len(book_ids) and book_ids.isna().all():
        raise InputError(
            f"{table.name}: no row refers to a book of the catalogue; line {book_ids.index[0]} has "
            f"{table[reference].iloc[0]!r}. Use the books' own book_id or ISBN."
        )
    cleaner.repair(book_ids.notna().sum() - as_typed, "book found by its normalised ISBN")
    cleaner.reject(book_ids.isna(), "the book is not in the catalogue", reference)

    table = cleaner.table
    times = parse_times(table["timestamp"], table.name, settings.day_first)
    cleaner.check("timestamp", times.isna())
    columns = {
        "reader_id": each(table["reader_id"], tidy),
        "book_id": book_ids.dropna(),
        "rating": cleaner.parse("rating", _rating).astype(float),
        "timestamp": times,
    }
    return pd.DataFrame(columns)


def _rating(text: str) -> float | None:
    return float(text.count("★")) if not text.strip("★☆") else values.number(_STARS.sub("", text))


def read_readers(tables: Sequence[Table], report: ImportReport) -> pd.DataFrame:
    readers = pd.DataFrame({"reader_id": [], "age": [], "location": []}, dtype=object)
    for table in tables:
        cleaner = TableCleaner(table, "readers", report)
        ids = each(table["reader_id"], tidy)
        cleaner.reject(ids == "", "no reader_id")
        cleaner.reject(ids.duplicated() | ids.isin(readers.reader_id), "reader_id seen before")
        columns = {
            "reader_id": ids.loc[cleaner.table.cells.index],
            "age": cleaner.parse("age", values.age),
            "location": cleaner.parse("location", tidy),
        }
        readers = pd.concat([readers, pd.DataFrame(columns)], ignore_index=True)
    return readers.astype({"age": float})
