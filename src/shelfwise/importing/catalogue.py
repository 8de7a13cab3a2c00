"""The whole import: sources in, canonical tables and a report out."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain

import pandas as pd

from shelfwise.books import TAG_KINDS
from shelfwise.catalogue.tables import SCHEMAS, Catalogue
from shelfwise.errors import InputError
from shelfwise.importing import tags
from shelfwise.importing.editions import read_editions
from shelfwise.importing.events import Scale, read_events, read_readers, repeats
from shelfwise.importing.report import ImportReport
from shelfwise.importing.sources import read_sources
from shelfwise.importing.table import Table
from shelfwise.importing.works import books_and_works
from shelfwise.settings import Settings

Tables = Mapping[str, Sequence[Table]]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """An import makes millions of small objects and no cycles: looking for some wastes a sixth."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def import_catalogue(
    sources: Sequence[str],
    settings: Settings,
    previous: Catalogue | None = None,
    *,
    append: bool = False,
) -> tuple[Catalogue, ImportReport]:
    """Read folders, files and database URLs into one catalogue. Nothing is written.

    The sources are a full snapshot: books of `previous` that they lack are kept as removed,
    and works keep their ids. With `append`, they add to `previous` and remove nothing.
    """
    if append and previous is None:
        raise InputError("There is nothing to append to. Build once without --append.")
    base = previous if append else None
    report = ImportReport()
    tables = read_sources(sources, settings, report.notes)
    if not tables.get("books") and not (append and tables):
        raise InputError(
            " ".join(["No table of books was found: one needs book_id and title.", *report.notes])
            + " Map other names under [source.columns.books] in shelfwise.toml."
            + " To add events to the books you have, use --append." * ("ratings" in tables)
        )
    links, linked_tags = _open_library(tables, base, settings, report)
    if base and "books" not in tables and len(links) + len(linked_tags) == _linked_rows(base):
        books, works = base.books, base.works
    else:
        editions = _editions(tables, previous, append, report)
        books, works = books_and_works(editions, links, linked_tags, previous, settings.source)
        del editions

    scale = settings.source.rating_scale or (base.rating_scale if base else None)
    events, scale = read_events(tables.get("ratings", ()), books, scale, settings.source, report)
    readers = read_readers(tables.get("readers", ()), report)
    tables.clear()  # The raw text has served, and memory peaks below.
    if previous is not None:
        events = _with_earlier_events(events, previous, books, readers, append, report)
        # Remembered ratings need their scale even if the source has none left.
        scale = scale or (previous.rating_scale if events.rating.notna().any() else None)
    events["work_id"] = events.book_id.map(books.set_index("book_id").work_id).astype(object)
    report.tables.sort(key=lambda table: table.kind != "books")
    catalogue = Catalogue(
        books=books,
        works=works,
        events=events[SCHEMAS["events"].names],
        readers=_everybody(readers, events, base),
        links=links,
        linked_tags=linked_tags,
        rating_scale=scale,
    ).as_stored()
    report.notes += _summary(catalogue, settings.source.rating_scale)
    return catalogue, report


def _editions(
    tables: Tables, previous: Catalogue | None, append: bool, report: ImportReport
) -> pd.DataFrame:
    """The source's books, then those of the previous catalogue that it does not list."""
    frames = []
    if "books" in tables:
        fresh = read_editions(tables["books"], report).assign(removed=False)
        if fresh.empty and not append:
            raise InputError(" ".join(["There are no usable books.", *report.lines()]))
        if "shelvings" in tables and "goodreads_book_id" in fresh:
            shelves, ids = tables.get("shelves", ()), fresh.goodreads_book_id
            fresh["subjects"] += tags.shelf_subjects(tables["shelvings"], shelves, ids, report)
        frames.append(fresh)
    if previous is not None:
        listed = frames[0].book_id if frames else []
        of_work = previous.works[["work_id", "series", "series_position", *TAG_KINDS]]
        carried = previous.books[~previous.books.book_id.isin(listed)].merge(of_work, how="left")
        frames.append(carried.assign(removed=carried.removed | (not append)))
    return pd.concat([frame for frame in frames if len(frame)], ignore_index=True)


def _open_library(
    tables: Tables, base: Catalogue | None, settings: Settings, report: ImportReport
) -> list[pd.DataFrame]:
    """Links and tags: the source's first, then those that `enrich` found, then any appended to."""
    return [
        tags.first_of_each(
            name,
            [
                *read(tables.get(name, ()), report),
                *tags.enriched(settings.home, name),
                *([getattr(base, name)] if base else []),
            ],
        )
        for name, read in {"links": tags.read_links, "linked_tags": tags.read_linked_tags}.items()
    ]


def _linked_rows(catalogue: Catalogue) -> int:
    return len(catalogue.links) + len(catalogue.linked_tags)


def _with_earlier_events(
    events: pd.DataFrame,
    previous: Catalogue,
    books: pd.DataFrame,
    readers: pd.DataFrame,
    append: bool,
    report: ImportReport,
) -> pd.DataFrame:
    earlier = previous.events[events.columns]
    if not append:
        # A database deletes a book's ratings with it, but those who read it have still read it.
        gone = books.book_id[books.removed & ~books.book_id.isin(events.book_id)]
        earlier = earlier[earlier.book_id.isin(gone)]
        if earlier.empty:
            return events
        earlier = earlier[earlier.reader_id.isin({*events.reader_id, *readers.reader_id})]
    both = pd.concat([earlier, events], ignore_index=True)
    repeated = repeats(both)
    if append:
        again = repeated.sum()
        report.notes.append(f"Appended {len(events) - again:,} events; {again:,} were known.")
    return both[~repeated].reset_index(drop=True)


def _everybody(listed: pd.DataFrame, events: pd.DataFrame, base: Catalogue | None) -> pd.DataFrame:
    known = pd.concat([base.readers, listed]) if base else listed
    ids = list(dict.fromkeys(chain(known.reader_id, events.reader_id.unique())))
    latest = known.drop_duplicates("reader_id", keep="last").set_index("reader_id")
    return latest.reindex(pd.Index(ids, object, name="reader_id")).reset_index()


def _summary(catalogue: Catalogue, set_scale: Scale | None) -> list[str]:
    books, works, events = catalogue.books, catalogue.works, catalogue.events
    in_series = works.series_id[~works.removed]
    rated = events.rating.count()
    lines = [
        f"{(~books.removed).sum():,} books in {(~works.removed).sum():,} works, "
        f"{in_series.count():,} of them in {in_series.nunique():,} series; "
        f"{len(catalogue.readers):,} readers with {rated:,} ratings and "
        f"{len(events) - rated:,} events without one."
    ]
    if removed := books.removed.sum():
        lines.append(f"{removed:,} books have left the source: remembered, but never offered.")
    if scale := catalogue.rating_scale:
        origin = "as set" if set_scale else "inferred; source.rating_scale sets it"
        lines.append(f"Ratings run from {scale[0]:g} to {scale[1]:g} ({origin}).")
    return lines
