"""Descriptions: a column of a books table, or a table that names each book by its id or ISBN."""

from collections.abc import Sequence

import pandas as pd

from shelfwise.books.markup import plain_text
from shelfwise.books.text import is_blank
from shelfwise.importing.events import BookFinder
from shelfwise.importing.limits import MAX_DESCRIPTION
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.table import TextTable, map_unique


def clean_description(cell: str) -> str | None:
    text = plain_text(cell)
    return None if is_blank(text) else text[:MAX_DESCRIPTION]


def description_column(cleaner: TableCleaner) -> pd.Series:
    """Each row's description as plain text, or None."""
    texts = map_unique(cleaner.table["description"], clean_description)
    shortened = sum(len(text) == MAX_DESCRIPTION for text in texts.dropna())
    cleaner.count_repairs(shortened, f"description cut at {MAX_DESCRIPTION:,} characters")
    return texts


def read_description_tables(
    tables: Sequence[TextTable], books: pd.DataFrame, report: ImportReport
) -> pd.DataFrame:
    """`book_id` and `description`, for those `books` that the tables describe. The first wins."""
    finder, found = BookFinder(books.assign(removed=False)), dict[str, str]()
    for table in tables:
        cleaner = TableCleaner(table, "descriptions", report)
        reference = "book_id" if "book_id" in table else "isbn"
        ids, texts = finder.of_rows(table), description_column(cleaner)
        cleaner.reject(ids.isna(), "the book is not in the catalogue", reference)
        cleaner.reject(texts.isna(), "no description", reference)
        repeated = ids.where(texts.notna()).duplicated() | ids.isin(list(found))
        cleaner.reject(repeated, "the book has a description in an earlier row", reference)
        kept = cleaner.table.cells.index
        found |= dict(zip(ids[kept], texts[kept], strict=True))
    return pd.DataFrame(list(found.items()), columns=["book_id", "description"], dtype=object)
