"""From editions to the books and works tables."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

import numpy as np
import pandas as pd

from shelfwise.books import TAG_KINDS
from shelfwise.books.names import author_key, publisher_key, signature
from shelfwise.books.titles import Mention, Title, given_series, is_another_book, parse_titles
from shelfwise.catalogue.tables import SCHEMAS, Catalogue
from shelfwise.importing.authors import author_ids
from shelfwise.importing.editions import OWN_COLUMNS
from shelfwise.importing.grouping import Edition, work_ids
from shelfwise.importing.series import EditionMention, Place, find_series, named_after_series
from shelfwise.importing.table import each
from shelfwise.settings.sections import SourceSettings


def books_and_works(
    editions: pd.DataFrame,
    links: pd.DataFrame,
    linked_tags: pd.DataFrame,
    previous: Catalogue | None,
    settings: SourceSettings,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A `work_id` in `editions` is binding; where there is none, the work is found."""
    books = editions.assign(available=editions.available != 0)  # A book is available unless said.
    books["publisher_id"] = each(books.publisher.fillna(""), publisher_key)
    links_by_isbn = dict(zip(links.isbn, links.work_key, strict=True))
    books["link"] = pd.Series(list(map(links_by_isbn.get, books.isbn)), dtype=object)
    books["parsed"] = each(books.title, parse_titles(frozenset(books.title)).get)
    books["given_series"] = [
        series and given_series(series, None if np.isnan(position) else position)
        for series, position in zip(books.series, books.series_position, strict=True)
    ]
    books["work_id"] = _work_ids(books, previous)
    ids = author_ids(books.authors.tolist(), books.work_id.tolist(), _earlier_author_ids(previous))
    books["author_ids"] = each(books.authors, lambda byline: tuple(map(ids.get, byline)))

    # What the source says of a work now replaces what was remembered of it.
    current = books[~(books.removed & books.work_id.isin(books.work_id[~books.removed]))]
    works = _leading_editions(books)
    works["author_id"] = [byline[0] if byline else None for byline in works.author_ids]
    works["year"] = works.work_id.map(books.groupby("work_id", sort=False).year.min())
    works = works.assign(**_series(current, works, settings), **_tags(current, works, linked_tags))
    others = [column for column in editions if column not in OWN_COLUMNS]
    return books[[*SCHEMAS["books"].names, *others]], works[SCHEMAS["works"].names]


def _earlier_author_ids(previous: Catalogue | None) -> dict[str, str]:
    if previous is None:
        return {}
    names, ids = (chain.from_iterable(previous.books[c]) for c in ("authors", "author_ids"))
    return {author_key(name): known for name, known in dict(zip(names, ids, strict=True)).items()}


def _work_ids(books: pd.DataFrame, previous: Catalogue | None) -> pd.Series:
    old = books.iloc[:0] if previous is None else previous.books
    earlier = books.book_id.map(dict(zip(old.book_id, old.work_id, strict=True)).get)
    earlier = earlier.where(~_reused_ids(books, old), None)
    # A removed edition follows one that stayed. If none did, it holds on to its work id.
    follows = books.removed & earlier.isin(earlier[~books.removed].dropna())
    grouped = books[~follows]
    editions = [
        Edition(book_id, title, author, _number(title, series), given, link, language, before)
        for book_id, title, author, series, given, link, language, before in zip(
            grouped.book_id,
            grouped.parsed,
            each(grouped.authors, lambda byline: signature(byline[0]) if byline else ""),
            grouped.given_series,
            grouped.work_id,
            grouped.link,
            grouped.language,
            earlier[~follows],
            strict=True,
        )
    ]
    ids = pd.Series(work_ids(editions, retired=old.work_id), grouped.index, object)
    successors = dict(zip(earlier[~follows], ids, strict=True)) | dict(zip(ids, ids, strict=True))
    return pd.concat([ids, earlier[follows].map(successors.get)])


def _reused_ids(books: pd.DataFrame, old: pd.DataFrame) -> pd.Series:
    """Marks the books whose id named another book in the previous catalogue."""
    before = old.set_index("book_id")[["title", "authors"]].reindex(books.book_id)
    retitled = np.flatnonzero(before.title.notna() & (before.title != books.title.to_numpy()))
    reused = np.zeros(len(books), bool)
    columns = (
        column.to_numpy()[retitled]
        for column in (before.title, before.authors, books.title, books.authors)
    )
    reused[retitled] = list(map(is_another_book, *columns))
    return pd.Series(reused, books.index)


def _number(title: Title, series: Mention | None) -> float | None:
    return series.position if series and series.key == title.stem else title.number


def _leading_editions(books: pd.DataFrame) -> pd.DataFrame:
    """For each work, in order of appearance, the most rated edition that is still offered."""
    ranked = books.sort_values(
        ["removed", "available", "ratings_count"], ascending=[True, False, False], kind="stable"
    )
    leaders = ranked.drop_duplicates("work_id").set_index("work_id")
    return leaders.loc[books.work_id.unique()].reset_index()


def _series(
    books: pd.DataFrame, works: pd.DataFrame, settings: SourceSettings
) -> Mapping[str, pd.Series]:
    authors = dict(zip(works.work_id, works.author_id, strict=True))
    told = set(books.work_id[books.given_series.notna()])
    columns = (books.work_id, books.publisher, books.parsed, books.given_series)
    mentions = (
        EditionMention(work_id, authors[work_id], publisher, mention)
        for work_id, publisher, title, given in zip(*columns, strict=True)
        for mention in ([given] if given else () if work_id in told else title.mentions)
    )
    found = find_series(mentions, settings)
    found |= named_after_series(
        found, zip(works.work_id, works.author_id, works.parsed, strict=True)
    )
    places: list[Place | None] = list(map(found.get, works.work_id))
    # One edition may name the series, and another say only "(Book 2)".
    unnamed = pd.Series([title.position for title in books.parsed], books.work_id, float)
    given = books.series_position.set_axis(books.work_id)
    position = (
        works.work_id.map(given.groupby(level=0, sort=False).first())
        .fillna(pd.Series([place and place.position for place in places], dtype=float))
        .fillna(works.work_id.map(unnamed.groupby(level=0, sort=False).first()))
    )
    series = pd.Series([place and place.series for place in places], dtype=object)
    return {
        "series": series,
        "series_id": pd.Series([place and place.series_id for place in places], dtype=object),
        "series_position": position.where(series.notna()),
    }


def _tags(
    books: pd.DataFrame, works: pd.DataFrame, linked_tags: pd.DataFrame
) -> Mapping[str, list[tuple[str, ...]]]:
    """The tags of all a work's editions, and of the Open Library works that they link to."""
    tags = {}
    for kind in TAG_KINDS:
        linked = dict(zip(linked_tags.work_key, linked_tags[kind], strict=True))
        pooled: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for work_id, own, link in zip(books.work_id, books[kind], books.link, strict=True):
            if own or linked:
                pooled[work_id].update(dict.fromkeys([*own, *linked.get(link or work_id, ())]))
        tags[kind] = [tuple(pooled.get(work_id, ())) for work_id in works.work_id]
    return tags
