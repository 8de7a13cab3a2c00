"""The rows of a books table, cleaned: one edition each, not yet grouped into works."""

import html
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import ftfy
import pandas as pd

from shelfwise.books import TAG_KINDS, values
from shelfwise.books.description import FIELDS, PARSERS, authors_in, commas_separate
from shelfwise.books.isbn import isbns
from shelfwise.books.text import is_blank, tidy, words
from shelfwise.catalogue.tables import SCHEMAS, SOURCE_SCHEMAS
from shelfwise.importing.events import BookFinder
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.table import Table, each

NUMBERS = ("year", "pages", "series_position", "ratings_count", "text_reviews_count")
OWN_COLUMNS = frozenset({*FIELDS, *SCHEMAS["books"].names})


def read_editions(
    tables: Sequence[Table], report: ImportReport, known: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A `Description`'s columns, the average rating and availability, then the source's others.

    `known` is the books table that an append updates. A row for one of its books needs no title.
    """
    frames: list[pd.DataFrame] = []
    for table in tables:
        cleaner = TableCleaner(table, "books", report)
        ids = book_ids(table) if known is None else _updated_ids(table, known)
        cleaner.reject(ids == "", "no book_id", "title")
        untitled = each(table["title"], tidy) == ""
        if known is None:
            cleaner.reject(untitled, "no title", "book_id")
        else:
            untitled &= ~ids.isin(known.book_id[~known.removed])
            cleaner.reject(untitled, "no title, and the book is not in the catalogue", "book_id")
        ids = ids.loc[cleaner.table.cells.index]
        seen = ids.duplicated() | ids.isin(list(chain(*(frame.book_id for frame in frames))))
        cleaner.reject(seen, "book_id seen before", "book_id" if "book_id" in table else "isbn")
        editions = clean_editions(cleaner)
        editions["book_id"] = ids.loc[editions.index]
        editions["title"] = editions.title.where(editions.title != "", None)
        editions["average_rating"] = cleaner.parse("average_rating", values.average_rating)
        editions["available"] = cleaner.parse("available", values.yes_or_no)
        frames.append(editions.join(_other_columns(cleaner.table)))
    frames = frames or [SOURCE_SCHEMAS["books"].empty_table().to_pandas()]
    return pd.concat(frames, ignore_index=True).astype(
        {"average_rating": float, "available": float}
    )


def _updated_ids(table: Table, known: pd.DataFrame) -> pd.Series:
    """Where ISBNs stand in for ids, a row that has a known book's ISBN updates that book."""
    ids = book_ids(table)
    if "book_id" in table:
        return ids
    found = each(table["isbn"], BookFinder(known).by_isbn)
    return ids.where(ids.isin(known.book_id) | found.isna(), found)


def book_ids(table: Table) -> pd.Series:
    """As typed. With no such column, the first ISBN stands in, its check letter in upper case."""
    if "book_id" in table:
        return each(table["book_id"], tidy)
    return each(table["isbn"], lambda cell: tidy(cell).split(";")[0].strip('=" ').upper())


def clean_editions(cleaner: TableCleaner) -> pd.DataFrame:
    """Every row, in the columns of a `Description`, and `other_isbns` where a row has several."""
    if cleaner.table.data_set.scraped:
        _repair_scraped(cleaner)
    table = cleaner.table
    found = each(table["isbn"], isbns)
    cleaner.check("isbn", found.map(len) == 0)
    columns = {
        "book_id": book_ids(table),
        "title": each(table["title"], tidy),
        "authors": each(table["authors"], partial(authors_in, commas=table.data_set.author_commas)),
        "isbn": pd.Series([next(iter(row), None) for row in found], found.index, object),
        **{name: cleaner.parse(name, parser) for name, parser in PARSERS.items()},
        **{kind: read_tags(table, kind) for kind in TAG_KINDS},
    }
    if (found.map(len) > 1).any():
        columns["other_isbns"] = found.map(lambda several: " ".join(several[1:]) or None)
    return pd.DataFrame(columns).astype(dict.fromkeys(NUMBERS, float))


def read_tags(table: Table, kind: str) -> pd.Series:
    at_commas = commas_separate(kind, "".join(table[kind].unique()))
    return each(table[kind], lambda cell: values.split_tags(cell, at_commas))


def _repair_scraped(cleaner: TableCleaner) -> None:
    cells = cleaner.table.cells.copy()
    for column in ("title", "authors", "publisher"):
        if column in cells:
            repaired = each(cells[column], _unscraped).astype(cells[column].dtype)
            cleaner.repair((repaired != cells[column]).sum(), f"garbled characters in {column}")
            cells[column] = repaired
    cleaner.table = replace(cleaner.table, cells=cells)


def _unscraped(text: str) -> str:
    if not text.isascii():
        # Some of it was misread twice, and lost a byte to a question mark in between.
        text = ftfy.fix_encoding(text.replace("Ã?Â", "Ã"))
    return html.unescape(text) if ";" in text else text


def _other_columns(table: Table) -> pd.DataFrame:
    """Named in snake case. Links to cover images are bulky, and no feature."""
    kept = {}
    for place, header in enumerate(table.others.columns):
        name = "_".join(words(header))
        name = f"source_{name}" if name in OWN_COLUMNS else name
        if name and "image_url" not in name:
            cells = table.others.iloc[:, place]
            kept[name] = each(cells, lambda text: None if is_blank(text) else text)
    if table.data_set.from_goodreads:
        kept.setdefault("goodreads_book_id", book_ids(table))
    return pd.DataFrame(kept, index=table.cells.index)
