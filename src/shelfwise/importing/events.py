"""Cleaning of ratings, loans and readers tables, and finding the scale of their ratings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from shelfwise.arrays import Array
from shelfwise.books import values
from shelfwise.books.isbn import isbns
from shelfwise.books.scales import Scale, needs_conversion, rescale
from shelfwise.books.text import clean_text
from shelfwise.catalogue.tables import SOURCE_SCHEMAS, Catalogue
from shelfwise.errors import InputError
from shelfwise.importing.appending import KEYS
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.table import TextTable, map_unique
from shelfwise.importing.times import parse_times
from shelfwise.settings.sections import SourceSettings

_RATING_SUFFIX = re.compile(r"(?i)\s*(?:stars?|/\s*(?:5|10))$")
_COMMON_MAXIMA = (5.0, 10.0, 20.0, 100.0)
_OUTLIER_SHARE = 0.01
# The scale has changed if this share of ratings is now above its maximum, or was above a lower
# common maximum that now holds nearly all ratings.
_CHANGE_SHARE = 0.1
_MIN_ABOVE, _MIN_RATINGS = 3, 50


class BookFinder:
    """The book that a row refers to: by its id, else by any of its ISBNs, in either length."""

    def __init__(self, books: pd.DataFrame) -> None:
        self._books = books
        self._ids = set(books.book_id)

    def by_id(self, text: str) -> str | None:
        # A column of numbers with a gap in it is saved as 12.0 by many programs.
        if text not in self._ids:
            text = clean_text(text) if clean_text(text) in self._ids else text.removesuffix(".0")
        return text if text in self._ids else None

    def by_isbn(self, text: str) -> str | None:
        found = next(filter(None, map(self._isbn_index.get, isbns(text))), None)
        # Where ISBNs serve as ids, a mistyped one is still an id, in either letter case.
        normalised = re.sub(r"[\W_]", "", text).upper()
        return found or (normalised if len(normalised) == 10 and normalised in self._ids else None)

    def of_rows(self, table: TextTable) -> pd.Series:
        """The id of each row's book, or None."""
        reference = "book_id" if "book_id" in table else "isbn"
        book_ids = map_unique(table[reference], self.by_id)
        for column in dict.fromkeys([reference, "isbn"]):
            if column in table:
                unknown = book_ids.isna()
                book_ids[unknown] = map_unique(table[column][unknown], self.by_isbn)
        return book_ids

    @cached_property
    def _isbn_index(self) -> dict[str, str]:
        # Later entries win: a current book over a removed one, and a main ISBN over another.
        books = self._books.sort_values("removed", ascending=False, kind="stable")
        index: dict[str, str] = {}
        if "other_isbns" in books:
            listed = books.set_index("book_id").other_isbns.dropna().str.split().explode()
            index.update(zip(listed, listed.index, strict=True))
        return index | dict(zip(books.isbn, books.book_id, strict=True))


def read_events(
    tables: Sequence[TextTable],
    books: pd.DataFrame,
    previous: Catalogue | None,
    settings: SourceSettings,
    report: ImportReport,
) -> tuple[pd.DataFrame, Scale | None]:
    """The tables' events without duplicates, and their rating scale."""
    finder = BookFinder(books)
    cleaners = [TableCleaner(table, "ratings", report) for table in tables]
    frames = [_clean_events(cleaner, finder, settings) for cleaner in cleaners]
    if not frames:
        empty = SOURCE_SCHEMAS["events"].empty_table().to_pandas()
        return empty, resolve_scale(empty.rating, settings.rating_scale, previous)
    events = pd.concat(frames, keys=range(len(frames)))
    scale = resolve_scale(events.rating, settings.rating_scale, previous)
    if scale is None or scale[0] > 0:  # Then 0 means not rated.
        events["rating"] = events.rating.where(events.rating != 0)
    off_scale = events.rating.notna() & ~events.rating.between(*scale or (1, 1))
    events["rating"] = events.rating.mask(off_scale) if scale else np.nan
    repeated = duplicated_events(events)
    for number, cleaner in enumerate(cleaners):
        in_table = events.index.get_level_values(0) == number
        cleaner.reject(repeated[in_table].droplevel(0), "same reader, book and time as another row")
        cleaner.report_lost_values(
            off_scale[in_table].droplevel(0), "rating outside the scale, now missing", "rating"
        )
    return events[~repeated].reset_index(drop=True), scale


def duplicated_events(events: pd.DataFrame) -> pd.Series:
    """True for all but one row of each event: the last that has a rating, or else the last."""
    order = np.argsort(events.rating.notna().to_numpy(), kind="stable")
    repeated = np.empty(len(events), bool)
    repeated[order] = events[KEYS["events"]].take(order).duplicated(keep="last")
    return pd.Series(repeated, events.index)


def _clean_events(
    cleaner: TableCleaner, finder: BookFinder, settings: SourceSettings
) -> pd.DataFrame:
    cleaner.reject(map_unique(cleaner.table["reader_id"], clean_text) == "", "no reader_id")
    table = cleaner.table
    reference = "book_id" if "book_id" in table else "isbn"
    book_ids = finder.of_rows(table)
    found_by_id = map_unique(table[reference], finder.by_id).notna().sum()
    if len(book_ids) and book_ids.isna().all():
        raise InputError(
            f"{table.name}: no row refers to a book of the catalogue; line {book_ids.index[0]} has "
            f"{table[reference].iloc[0]!r}. Use the books' own book_id or ISBN."
        )
    cleaner.count_repairs(book_ids.notna().sum() - found_by_id, "book found by its normalised ISBN")
    cleaner.reject(book_ids.isna(), "the book is not in the catalogue", reference)

    table = cleaner.table
    times = parse_times(table["timestamp"], table.name, settings.day_first)
    cleaner.report_unparsed("timestamp", times.isna())
    columns = {
        "reader_id": map_unique(table["reader_id"], clean_text),
        "book_id": book_ids.dropna(),
        "rating": cleaner.parse("rating", _parse_rating).astype(float),
        "timestamp": times,
    }
    return pd.DataFrame(columns)


def _parse_rating(text: str) -> float | None:
    if not text.strip("★☆"):
        return float(text.count("★"))
    return values.number(_RATING_SUFFIX.sub("", text))


def read_readers(tables: Sequence[TextTable], report: ImportReport) -> pd.DataFrame:
    readers = pd.DataFrame({"reader_id": [], "age": [], "location": []}, dtype=object)
    for table in tables:
        cleaner = TableCleaner(table, "readers", report)
        ids = map_unique(table["reader_id"], clean_text)
        cleaner.reject(ids == "", "no reader_id")
        cleaner.reject(ids.duplicated() | ids.isin(readers.reader_id), "reader_id seen before")
        columns = {
            "reader_id": ids.loc[cleaner.table.cells.index],
            "age": cleaner.parse("age", values.age),
            "location": cleaner.parse("location", clean_text),
        }
        readers = pd.concat([readers, pd.DataFrame(columns)], ignore_index=True)
    return readers.astype({"age": float})


def resolve_scale(
    column: pd.Series, setting: Scale | None, previous: Catalogue | None
) -> Scale | None:
    """The scale that is set, else the previous catalogue's, else an inferred one."""
    ratings = column[column.notna() & (column != 0)].to_numpy()
    if setting or previous is None or previous.rating_scale is None:
        return setting or _infer_scale(ratings)
    low, high = previous.rating_scale
    if new_high := _changed_maximum(ratings, previous.events.rating.dropna().to_numpy(), high):
        raise InputError(
            f"The catalogue's ratings run from {low:g} to {high:g}, but the source's now run from "
            f"{ratings.min():g} to {new_high:g}. Correct the source or, if its scale has changed, "
            f"set it in shelfwise.toml, as in [source] rating_scale = [{low:g}, {new_high:g}]."
        )
    # A rating below the minimum, such as 0.5, extends the scale. No rating is converted.
    return float(ratings[ratings > 0].min(initial=low)), high


def convert_scale(catalogue: Catalogue, scale: Scale | None) -> Catalogue:
    """The catalogue with its ratings converted to another scale."""
    old = catalogue.rating_scale
    if not (old and scale and needs_conversion(old, scale)):
        return catalogue

    def converted(events: pd.DataFrame) -> pd.DataFrame:
        mapping = {value: rescale(value, old, scale) for value in events.rating.dropna().unique()}
        return events.assign(rating=events.rating.map(mapping).astype(float))

    return replace(catalogue.transformed("events", converted), rating_scale=scale)


def _changed_maximum(ratings: Array, previous: Array, high: float) -> float | None:
    """The highest rating now, if the ratings no longer fit a scale that ends at `high`."""
    if (above := ratings[ratings > high]).size >= max(_MIN_ABOVE, _CHANGE_SHARE * len(ratings)):
        return float(np.quantile(above, 1 - _OUTLIER_SHARE, method="nearest"))
    if len(ratings) >= _MIN_RATINGS and len(previous):
        highest = np.quantile(ratings, 1 - _OUTLIER_SHARE, method="nearest")
        new_high = next((common for common in (1.0, *_COMMON_MAXIMA) if highest <= common), high)
        if new_high < high and (previous > new_high).mean() > _CHANGE_SHARE:
            return new_high
    return None


def _infer_scale(ratings: Array) -> Scale | None:
    """The smallest common scale that holds nearly all ratings, so that a typo of 55 is ignored."""
    if not len(ratings) or (ratings == 1).all():
        return None
    low, high = np.quantile(ratings, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE], method="nearest")
    # In a small sample one typo exceeds that share. Ignore a lone rating above 10.
    rest = ratings[ratings < high]
    if len(ratings) - len(rest) == 1 and len(rest) > 2 and high > 10 >= rest.max():
        high = rest.max()
    if low < 0 or high > _COMMON_MAXIMA[-1]:
        raise InputError(
            f"Ratings run from {low:g} to {high:g}, which is not a common scale. Set it in "
            f"shelfwise.toml, as in [source] rating_scale = [{low:g}, {high:g}]."
        )
    lowest = min(1.0, float(ratings[ratings > 0].min()))
    return lowest, next(common for common in _COMMON_MAXIMA if high <= common)
