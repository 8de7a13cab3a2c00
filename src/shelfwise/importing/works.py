"""Builds the books and works tables from cleaned editions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from shelfwise.books import TAG_KINDS, titles
from shelfwise.books.names import initial_and_surname, publisher_key
from shelfwise.catalogue.identity import author_ids_by_name
from shelfwise.catalogue.tables import SCHEMAS, Catalogue
from shelfwise.importing.authors import author_ids
from shelfwise.importing.editions import RESERVED_COLUMNS
from shelfwise.importing.grouping import Edition, work_ids
from shelfwise.importing.series import EditionMention, find_series, series_by_title_prefix
from shelfwise.importing.table import map_unique
from shelfwise.importing.tags import without_stray_non_fiction
from shelfwise.settings.sections import SourceSettings


def books_and_works(
    editions: pd.DataFrame,
    links: pd.DataFrame,
    linked_tags: pd.DataFrame,
    previous: Catalogue | None,
    settings: SourceSettings,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A `work_id` in `editions` is kept. Editions with none are grouped by `grouping.work_ids`."""
    books = editions.assign(available=editions.available != 0)  # Missing means available.
    books["publisher_id"] = map_unique(books.publisher.fillna(""), publisher_key)
    links_by_isbn = dict(zip(links.isbn, links.work_key, strict=True))
    books["work_key"] = pd.Series(list(map(links_by_isbn.get, books.isbn)), dtype=object)
    books["parsed_title"] = map_unique(books.title, titles.parse_titles(frozenset(books.title)).get)
    books["column_series"] = [
        titles.parse_series_cell(series, None if np.isnan(position) else position) if series else ()
        for series, position in zip(books.series, books.series_position, strict=True)
    ]
    books["work_id"] = _work_ids(books, previous)
    previous_ids = author_ids_by_name(previous.books) if previous else {}
    ids = author_ids(books.authors.tolist(), books.work_id.tolist(), previous_ids)
    books["author_ids"] = map_unique(books.authors, lambda authors: tuple(map(ids.get, authors)))

    # A removed edition contributes series and tags only if its work has no current edition.
    current = books[~(books.removed & books.work_id.isin(books.work_id[~books.removed]))]
    works = _representative_editions(books)
    works["author_id"] = [authors[0] if authors else None for authors in works.author_ids]
    works["year"] = works.work_id.map(books.groupby("work_id", sort=False).year.min())
    works = works.assign(**_series(current, works, settings), **_tags(current, works, linked_tags))
    extra = [column for column in editions if column not in RESERVED_COLUMNS]
    return books[[*SCHEMAS["books"].names, *extra]], works[SCHEMAS["works"].names]


def _work_ids(books: pd.DataFrame, previous: Catalogue | None) -> pd.Series:
    old = books.iloc[:0] if previous is None else previous.books
    previous_ids = books.book_id.map(dict(zip(old.book_id, old.work_id, strict=True)).get)
    previous_ids = previous_ids.where(~_reused_ids(books, old), None)
    # A removed edition takes the new work id of a remaining one. If none remains, it keeps its own.
    has_sibling = books.removed & previous_ids.isin(previous_ids[~books.removed].dropna())
    grouped = books[~has_sibling]
    editions = map(
        Edition,
        grouped.book_id,
        grouped.parsed_title,
        map_unique(grouped.authors, lambda names: initial_and_surname(names[0]) if names else ""),
        map(_volume, grouped.parsed_title, grouped.column_series, strict=True),
        grouped.work_id,
        grouped.work_key,
        grouped.language,
        previous_ids[~has_sibling],
        strict=True,
    )
    ids = pd.Series(work_ids(list(editions), old.work_id), grouped.index, object)
    new_ids = dict(zip(previous_ids[~has_sibling], ids, strict=True))
    new_ids.update(zip(ids, ids, strict=True))
    return pd.concat([ids, previous_ids[has_sibling].map(new_ids.get)])


def _reused_ids(books: pd.DataFrame, old: pd.DataFrame) -> pd.Series:
    """True for the books whose id named another book in the previous catalogue."""
    before = old.set_index("book_id")[["title", "authors"]].reindex(books.book_id)
    retitled = np.flatnonzero(before.title.notna() & (before.title != books.title.to_numpy()))
    reused = np.zeros(len(books), bool)
    columns = (
        column.to_numpy()[retitled]
        for column in (before.title, before.authors, books.title, books.authors)
    )
    reused[retitled] = list(map(titles.is_another_book, *columns, strict=True))
    return pd.Series(reused, books.index)


def _volume(title: titles.ParsedTitle, series: Sequence[titles.SeriesMention]) -> float | None:
    return next((m.position for m in series if m.key == title.main), title.volume)


def _representative_editions(books: pd.DataFrame) -> pd.DataFrame:
    """For each work, in order of appearance, the most rated edition, preferring available ones."""
    ranked = books.sort_values(
        ["removed", "available", "ratings_count"], ascending=[True, False, False], kind="stable"
    )
    best = ranked.drop_duplicates("work_id").set_index("work_id")
    return best.loc[books.work_id.unique()].reset_index()


def _series(
    books: pd.DataFrame, works: pd.DataFrame, settings: SourceSettings
) -> Mapping[str, pd.Series]:
    authors = dict(zip(works.work_id, works.author_id, strict=True))
    # If one edition has a series column, the titles of all the work's editions are ignored.
    with_column = set(books.work_id[books.column_series.astype(bool)])
    columns = (books.work_id, books.publisher, books.parsed_title, books.column_series)
    mentions = (
        EditionMention(work_id, authors[work_id], publisher, mention, not rank)
        for work_id, publisher, title, series in zip(*columns, strict=True)
        for rank, mention in enumerate(series if work_id in with_column else title.mentions)
    )
    by_work = find_series(mentions, settings)
    work_titles = list(zip(works.work_id, works.author_id, works.parsed_title, strict=True))
    by_work |= series_by_title_prefix(by_work, work_titles)
    entries = [by_work.get(work_id) for work_id in works.work_id]
    # One edition may name the series, and another say only "(Book 2)".
    from_titles = pd.Series([title.position for title in books.parsed_title], books.work_id, float)
    # Of a cell with several series, the column gives the position in the first, not the main one.
    from_column = books.series_position.where(books.column_series.map(len) < 2)
    from_column = from_column.set_axis(books.work_id)
    position = (
        works.work_id.map(from_column.groupby(level=0, sort=False).first())
        .fillna(pd.Series([entry and entry.position for entry in entries], dtype=float))
        .fillna(works.work_id.map(from_titles.groupby(level=0, sort=False).first()))
    )
    names = pd.Series([entry and entry.series for entry in entries], dtype=object)
    return {
        "series": names,
        "series_id": pd.Series([entry and entry.series_id for entry in entries], dtype=object),
        "series_position": position.where(names.notna()),
    }


def _tags(
    books: pd.DataFrame, works: pd.DataFrame, linked_tags: pd.DataFrame
) -> Mapping[str, list[tuple[str, ...]]]:
    """The tags of all a work's editions, and of the Open Library works that they link to."""
    by_kind = {}
    for kind in TAG_KINDS:
        linked = dict(zip(linked_tags.work_key, linked_tags[kind], strict=True))
        linked = {key: without_stray_non_fiction(tags) for key, tags in linked.items()}
        pooled: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for work_id, tags, key in zip(books.work_id, books[kind], books.work_key, strict=True):
            if tags or linked:
                pooled[work_id].update(dict.fromkeys([*tags, *linked.get(key or work_id, ())]))
        by_kind[kind] = [tuple(pooled.get(work_id, ())) for work_id in works.work_id]
    return by_kind
