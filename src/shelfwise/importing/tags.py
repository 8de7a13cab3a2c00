"""Tags that come in tables of their own: Open Library's, and the shelves of goodbooks."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from shelfwise.books import TAG_KINDS, values
from shelfwise.books.isbn import isbn13
from shelfwise.books.tags import tag_key
from shelfwise.books.text import is_blank
from shelfwise.catalogue.tables import SCHEMAS
from shelfwise.importing.editions import read_tags
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.table import TextTable, map_unique

# Shelves about ownership, format, reading status or opinion. Opinions would also leak the rating
# into the features that predict it.
_NON_SUBJECT_SHELF = re.compile(
    r"\b(?:(?:re|un)?read(?:s|ing)?|tbr|own(?:ed)?|have|my|mine|i|me|buy|bought|get|want(?:ed)?"
    r"|wish(?:list)?|borrowed|library|(?:book)?shel(?:f|ves|fari)|default|maybe|next|hold|other"
    r"|fav(?:ou?rites?|es?|s|oritos)?|best|recommend(?:ed|ations)?|meh|stars|(?:\d|five) star"
    r"|dnf|abandon(?:ed)?|(?:un)?finish(?:ed)?|gave up|review(?:ed)?|challenge|arcs?|netgalley"
    r"|kindle|nook|kobo|calibre|overdrive|e ?books?|audio(?:books?)?|audible|listened|digital|loved"
    r"|paperbacks?|hardcovers?|hardback|signed|20[012]\d)\b|^(?:books?|general|english|[\d ]*)$"
)
_MIN_SUPPORT = 0.1
_FICTION, _NON_FICTION = tag_key("fiction"), tag_key("non-fiction")
_FICTION_TAGS = 3
"""A work with this many tags that say fiction is not non-fiction."""


def read_links(cleaner: TableCleaner) -> pd.DataFrame:
    table = cleaner.table
    links = pd.DataFrame({"isbn": map_unique(table["isbn"], isbn13), "work_key": _work_keys(table)})
    cleaner.reject(links.isbn.isna(), "no valid ISBN", "isbn")
    cleaner.reject(links.work_key.isna(), "no work", "isbn")
    links = links.dropna()
    cleaner.reject(links.isbn.duplicated(), "ISBN seen before", "isbn")
    return links


def read_linked_tags(cleaner: TableCleaner) -> pd.DataFrame:
    keys = _work_keys(cleaner.table)
    cleaner.reject(keys.isna(), "no work")
    cleaner.reject(keys.duplicated(), "work seen before", "work_key")
    tags = {kind: read_tags(cleaner.table, kind) for kind in TAG_KINDS}
    return pd.DataFrame({"work_key": keys.loc[cleaner.table.cells.index], **tags})


def read_enriched(home: Path, name: str) -> list[pd.DataFrame]:
    """The `links` or `linked_tags` that `shelfwise enrich` has saved, if any."""
    if not (file := home / "openlibrary" / f"{name}.parquet").exists():
        return []
    frame = pd.read_parquet(file)
    return [frame.assign(**{k: frame[k].map(values.clean_tags) for k in TAG_KINDS if k in frame})]


def concat_unique(name: str, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate frames of `links` or `linked_tags`, keeping the first row of each key."""
    columns = SCHEMAS[name].names
    joined = pd.concat([pd.DataFrame(columns=columns), *frames])
    return joined.drop_duplicates(columns[0], ignore_index=True)


def shelf_subjects(
    shelvings: Sequence[TextTable],
    shelves: Sequence[TextTable],
    ids: pd.Series,
    report: ImportReport,
) -> pd.Series:
    """For each Goodreads id in `ids`, the shelves that are its subjects, most used first."""
    subjects: dict[str, str] = {}
    for table in shelves:
        TableCleaner(table, "shelves", report)  # Adds the table's row counts to the report.
        names = map_unique(table["tag_name"], lambda name: values.label(re.sub("[-_]", " ", name)))
        subjects.update(zip(table["tag_id"], names, strict=True))
    subjects = {
        tag: name for tag, name in subjects.items() if name and not _NON_SUBJECT_SHELF.search(name)
    }
    frames = []
    for table in shelvings:
        cleaner = TableCleaner(table, "shelvings", report)
        unknown = ~table["goodreads_book_id"].isin(ids.dropna())
        cleaner.reject(unknown, "the book is not in the catalogue", "goodreads_book_id")
        table = cleaner.table
        columns = {
            "book": map_unique(table["goodreads_book_id"], str),
            "subject": map_unique(table["tag_id"], subjects.get),
            "uses": map_unique(table["count"], values.number).astype(float),
        }
        rows = pd.DataFrame(columns).dropna()
        cleaner.count_repairs(
            len(table.cells) - len(rows), "shelf that is no subject, such as to-read"
        )
        frames.append(rows)
    by_book = _supported_subjects(pd.concat(frames)).groupby("book").subject.agg(tuple).to_dict()
    return ids.map(lambda book: by_book.get(book, ()))


def _supported_subjects(shelvings: pd.DataFrame) -> pd.DataFrame:
    """Rows of book, subject and uses, most used first, with spellings summed and strays dropped.

    A subject's share in a book is its uses over those of the book's top subject. It is compared
    with the subject's 90th percentile, as a genre is often the top subject and a theme never is.
    """
    shelvings = shelvings.assign(key=map_unique(shelvings.subject, tag_key))
    spellings = shelvings.groupby(["key", "subject"]).uses.sum().sort_values(kind="stable")
    rows = shelvings.groupby(["book", "key"], sort=False, as_index=False).uses.sum()
    rows["subject"] = rows.key.map(dict(spellings.index))  # The last, most used, one stays.
    share = rows.uses / rows.groupby("book").uses.transform("max")
    is_supported = share >= _MIN_SUPPORT * rows.key.map(share.groupby(rows.key).quantile(0.9))
    # Most who shelve a novel name only its genre, so "fiction" needs only to beat "non-fiction".
    is_form = rows.key.isin([_FICTION, _NON_FICTION])
    is_main_form = rows.uses == rows.uses.where(is_form).groupby(rows.book).transform("max")
    is_supported = (is_supported | (rows.key == _FICTION)) & (is_main_form | ~is_form)
    return rows[is_supported].sort_values("uses", ascending=False, kind="stable")


def without_stray_non_fiction(tags: tuple[str, ...]) -> tuple[str, ...]:
    """Open Library pools the tags of a novel and of the study editions that are filed under it."""
    keys = list(map(tag_key, tags))
    fiction = sum(_FICTION in key and _NON_FICTION not in key for key in keys)
    if fiction < _FICTION_TAGS or _NON_FICTION not in keys:
        return tags
    return tuple(tag for tag, key in zip(tags, keys, strict=True) if key != _NON_FICTION)


def _work_keys(table: TextTable) -> pd.Series:
    keys = table["work_key"]
    return map_unique(keys, lambda key: None if is_blank(key) else key.removeprefix("/works/"))
