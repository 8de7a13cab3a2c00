"""Cleaning of books tables. Each row is an edition, not yet grouped into works."""

import html
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import ftfy
import pandas as pd

from shelfwise.books import TAG_KINDS, values
from shelfwise.books.description import FIELDS, PARSERS, is_comma_separated, parse_authors
from shelfwise.books.isbn import isbns
from shelfwise.books.text import clean_text, is_blank, words
from shelfwise.catalogue.tables import SCHEMAS, SOURCE_SCHEMAS
from shelfwise.importing.descriptions import description_column
from shelfwise.importing.events import BookFinder
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.table import TextTable, map_unique

_NUMERIC_COLUMNS = ("year", "pages", "series_position", "ratings_count", "text_reviews_count")
RESERVED_COLUMNS = frozenset({*FIELDS, *SCHEMAS["books"].names})


def read_editions(
    tables: Sequence[TextTable], report: ImportReport, known: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A `Description`'s columns, `average_rating`, `available`, `description`, then any others.

    `known` is the books table that an append updates. A row for one of its books needs no title.
    """
    frames: list[pd.DataFrame] = []
    for table in tables:
        cleaner = TableCleaner(table, "books", report)
        ids = book_ids(table) if known is None else _updated_ids(table, known)
        cleaner.reject(ids == "", "no book_id", "title")
        untitled = map_unique(table["title"], clean_text) == ""
        if known is None:
            cleaner.reject(untitled, "no title", "book_id")
        else:
            untitled &= ~ids.isin(known.book_id[~known.removed])
            cleaner.reject(untitled, "no title, and the book is not in the catalogue", "book_id")
        ids = ids.loc[cleaner.table.cells.index]
        repeated = ids.duplicated() | ids.isin(list(chain(*(frame.book_id for frame in frames))))
        cleaner.reject(repeated, "book_id seen before", "book_id" if "book_id" in table else "isbn")
        editions = clean_editions(cleaner)
        editions["book_id"] = ids.loc[editions.index]
        editions["title"] = editions.title.where(editions.title != "", None)
        editions["average_rating"] = cleaner.parse("average_rating", values.average_rating)
        editions["available"] = cleaner.parse("available", values.yes_or_no)
        editions["description"] = description_column(cleaner)
        frames.append(editions.join(_extra_columns(cleaner.table)))
    frames = frames or [SOURCE_SCHEMAS["books"].empty_table().to_pandas()]
    editions = pd.concat(frames, ignore_index=True)
    return editions.astype({"average_rating": float, "available": float})


def _updated_ids(table: TextTable, known: pd.DataFrame) -> pd.Series:
    """Where ISBNs serve as ids, a row that has a known book's ISBN updates that book."""
    ids = book_ids(table)
    if "book_id" in table:
        return ids
    found = map_unique(table["isbn"], BookFinder(known).by_isbn)
    return ids.where(ids.isin(known.book_id) | found.isna(), found)


def book_ids(table: TextTable) -> pd.Series:
    """The `book_id` column or, if there is none, the first ISBN as written, in upper case."""
    if "book_id" in table:
        return map_unique(table["book_id"], clean_text)
    return map_unique(
        table["isbn"], lambda cell: clean_text(cell).split(";")[0].strip('=" ').upper()
    )


def clean_editions(cleaner: TableCleaner) -> pd.DataFrame:
    """Every row, in the columns of a `Description`, and `other_isbns` where a row has several."""
    if cleaner.table.data_set.scraped:
        _repair_scraped(cleaner)
    table = cleaner.table
    row_isbns = map_unique(table["isbn"], isbns)
    cleaner.report_unparsed("isbn", row_isbns.map(len) == 0)
    authors = partial(parse_authors, commas=table.data_set.author_commas)
    columns = {
        "book_id": book_ids(table),
        "title": map_unique(table["title"], clean_text),
        "authors": map_unique(table["authors"], authors),
        "isbn": pd.Series([next(iter(row), None) for row in row_isbns], row_isbns.index, object),
        **{name: cleaner.parse(name, parser) for name, parser in PARSERS.items()},
        **{kind: read_tags(table, kind) for kind in TAG_KINDS},
    }
    if (row_isbns.map(len) > 1).any():
        columns["other_isbns"] = row_isbns.map(lambda row: " ".join(row[1:]) or None)
    return pd.DataFrame(columns).astype(dict.fromkeys(_NUMERIC_COLUMNS, float))


def read_tags(table: TextTable, kind: str) -> pd.Series:
    at_commas = is_comma_separated(kind, "".join(table[kind].unique()))
    return map_unique(table[kind], lambda cell: values.split_tags(cell, at_commas))


def _repair_scraped(cleaner: TableCleaner) -> None:
    cells = cleaner.table.cells.copy()
    for column in ("title", "authors", "publisher"):
        if column in cells:
            repaired = map_unique(cells[column], _fix_scraped_text).astype(cells[column].dtype)
            changed = repaired != cells[column]
            cleaner.count_repairs(changed.sum(), f"garbled characters in {column}")
            cells[column] = repaired
    cleaner.table = replace(cleaner.table, cells=cells)


def _fix_scraped_text(text: str) -> str:
    if not text.isascii():
        # Some text was wrongly decoded twice, and one of its bytes was replaced with "?".
        text = ftfy.fix_encoding(text.replace("Ã?Â", "Ã"))
    return html.unescape(text) if ";" in text else text


def _extra_columns(table: TextTable) -> pd.DataFrame:
    """The unrecognised columns, in snake case. Cover image URLs, being large, are dropped."""
    columns = {}
    for position, header in enumerate(table.extra.columns):
        name = "_".join(words(header))
        name = f"source_{name}" if name in RESERVED_COLUMNS else name
        if name and "image_url" not in name:
            cells = table.extra.iloc[:, position]
            columns[name] = map_unique(cells, lambda text: None if is_blank(text) else text)
    if table.data_set.from_goodreads:
        columns.setdefault("goodreads_book_id", book_ids(table))
    return pd.DataFrame(columns, index=table.cells.index)
