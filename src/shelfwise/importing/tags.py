"""Tags that come in tables of their own: Open Library's, and the shelves of goodbooks."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from shelfwise.books import TAG_KINDS, values
from shelfwise.books.isbn import isbn13
from shelfwise.books.text import is_blank
from shelfwise.catalogue.tables import SCHEMAS
from shelfwise.importing.editions import read_tags
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.table import Table, each

# Shelves that say how a reader came by a book, or what they thought of it. Opinions would
# also carry the rating into the features that predict it.
_NO_SUBJECT = re.compile(
    r"\b(?:(?:re|un)?read(?:s|ing)?|tbr|own(?:ed)?|have|my|mine|i|me|buy|bought|get|want(?:ed)?"
    r"|wish(?:list)?|borrowed|library|(?:book)?shel(?:f|ves|fari)|default|maybe|next|hold|other"
    r"|fav(?:ou?rites?|es?|s|oritos)?|best|recommend(?:ed|ations)?|meh|stars|(?:\d|five) star"
    r"|dnf|abandon(?:ed)?|(?:un)?finish(?:ed)?|gave up|review(?:ed)?|challenge|arcs?|netgalley"
    r"|kindle|nook|kobo|calibre|overdrive|e ?books?|audio(?:books?)?|audible|listened|digital|loved"
    r"|paperbacks?|hardcovers?|hardback|signed|20[012]\d)\b|^(?:books?|general|english|[\d ]*)$"
)


def read_links(tables: Sequence[Table], report: ImportReport) -> list[pd.DataFrame]:
    frames = []
    for table in tables:
        cleaner = TableCleaner(table, "links", report)
        links = pd.DataFrame({"isbn": each(table["isbn"], isbn13), "work_key": _keys(table)})
        cleaner.reject(links.isbn.isna(), "no valid ISBN", "isbn")
        cleaner.reject(links.work_key.isna(), "no work", "isbn")
        links = links.dropna()
        cleaner.reject(links.isbn.duplicated(), "ISBN seen before", "isbn")
        frames.append(links)
    return frames


def read_linked_tags(tables: Sequence[Table], report: ImportReport) -> list[pd.DataFrame]:
    frames = []
    for table in tables:
        cleaner = TableCleaner(table, "linked_tags", report)
        keys = _keys(table)
        cleaner.reject(keys.isna(), "no work")
        cleaner.reject(keys.duplicated(), "work seen before", "work_key")
        tags = {kind: read_tags(cleaner.table, kind) for kind in TAG_KINDS}
        frames.append(pd.DataFrame({"work_key": keys.loc[cleaner.table.cells.index], **tags}))
    return frames


def enriched(home: Path, name: str) -> list[pd.DataFrame]:
    """The `links` or `linked_tags` that `shelfwise enrich` has saved, if any."""
    if not (file := home / "openlibrary" / f"{name}.parquet").exists():
        return []
    frame = pd.read_parquet(file)
    return [frame.assign(**{k: frame[k].map(values.clean_tags) for k in TAG_KINDS if k in frame})]


def first_of_each(name: str, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table of `links` or `linked_tags`, in which earlier frames win."""
    columns = SCHEMAS[name].names
    joined = pd.concat([pd.DataFrame(columns=columns), *frames])
    return joined.drop_duplicates(columns[0], ignore_index=True)


def shelf_subjects(
    shelvings: Sequence[Table], shelves: Sequence[Table], ids: pd.Series, report: ImportReport
) -> pd.Series:
    """For each Goodreads id in `ids`, the shelves that name a subject, most used first."""
    subjects: dict[str, str] = {}
    for table in shelves:
        TableCleaner(table, "shelves", report)
        names = each(table["tag_name"], lambda name: values.label(re.sub("[-_]", " ", name)))
        subjects.update(zip(table["tag_id"], names, strict=True))
    subjects = {
        tag: name for tag, name in subjects.items() if name and not _NO_SUBJECT.search(name)
    }
    by_book: dict[str, dict[str, None]] = {}
    for table in shelvings:
        cleaner = TableCleaner(table, "shelvings", report)
        unknown = ~table["goodreads_book_id"].isin(ids.dropna())
        cleaner.reject(unknown, "the book is not in the catalogue", "goodreads_book_id")
        table = cleaner.table
        columns = {
            "book": each(table["goodreads_book_id"], str),
            "subject": each(table["tag_id"], subjects.get),
            "uses": each(table["count"], values.number).astype(float),
        }
        rows = pd.DataFrame(columns).dropna().sort_values("uses", ascending=False, kind="stable")
        cleaner.repair(len(table.cells) - len(rows), "shelf that is no subject, such as to-read")
        for book, subject in zip(rows.book, rows.subject, strict=True):
            by_book.setdefault(book, {})[subject] = None
    return ids.map(lambda book: tuple(by_book.get(book, ())))


def _keys(table: Table) -> pd.Series:
    return each(
        table["work_key"], lambda key: None if is_blank(key) else key.removeprefix("/works/")
    )
