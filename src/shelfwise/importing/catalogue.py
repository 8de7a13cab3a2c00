"""The import pipeline: it reads sources, and returns the canonical tables and a report."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain

import pandas as pd

from shelfwise.books import TAG_KINDS
from shelfwise.books.scales import Scale
from shelfwise.catalogue.tables import SCHEMAS, Catalogue
from shelfwise.errors import InputError
from shelfwise.importing import tags
from shelfwise.importing.appending import AppendedRows, upsert
from shelfwise.importing.descriptions import read_description_tables
from shelfwise.importing.editions import read_editions
from shelfwise.importing.events import convert_scale, duplicated_events, read_events, read_readers
from shelfwise.importing.report import ImportReport, TableCleaner
from shelfwise.importing.sources import read_sources
from shelfwise.importing.table import TextTable
from shelfwise.importing.works import books_and_works
from shelfwise.settings import Settings

Tables = Mapping[str, Sequence[TextTable]]


@contextmanager
def _gc_paused() -> Iterator[None]:
    """An import creates millions of objects and no cycles; collection takes a sixth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_gc_paused()
def import_catalogue(
    sources: Sequence[str],
    settings: Settings,
    previous: Catalogue | None = None,
    *,
    append: bool = False,
    keep_appended: bool = True,
) -> tuple[Catalogue, ImportReport]:
    """Read folders, files and database URLs into one catalogue. Nothing is written.

    The sources are a full snapshot: books of `previous` that they lack are kept as removed, works
    keep their ids, and the rows appended to `previous` are applied again if `keep_appended`. With
    `append`, the sources add to `previous` and remove nothing.
    """
    if append and previous is None:
        raise InputError("There is nothing to append to. Build once without --append.")
    previous = previous and convert_scale(previous, settings.source.rating_scale)
    base = previous if append else None
    report = ImportReport()
    tables = read_sources(sources, settings, report.notes, list(base.books) if base else None)
    if not tables.get("books") and not (append and tables):
        raise InputError(
            " ".join(["No table of books was found: one needs book_id and title.", *report.notes])
            + " Map other names under [source.columns.books] in shelfwise.toml."
            + " To add events to the books you have, use --append." * ("ratings" in tables)
        )
    appended = AppendedRows.of(previous) if previous and keep_appended else AppendedRows()
    links, linked_tags = _links_and_tags(tables, base, appended, settings, report)
    same_links = base and base.links.equals(links) and base.linked_tags.equals(linked_tags)
    if base and same_links and tables.keys().isdisjoint({"books", "descriptions"}):
        # No need to group the editions again.
        books, listings, works = base.books, base.listings, base.works
    else:
        editions = _current_and_removed_editions(tables, previous, append, appended, report)
        listings = editions[SCHEMAS["listings"].names]
        books, works = books_and_works(editions, links, linked_tags, previous, settings.source)
        del editions

    events, scale = read_events(tables.get("ratings", ()), books, previous, settings.source, report)
    readers = read_readers(tables.get("readers", ()), report)
    tables.clear()  # The raw text is no longer needed, and memory peaks below.
    if previous and append:
        before, incoming = len(previous.events), len(events)
        events = appended.append("events", previous.events[events.columns], events)
        readers = appended.append("readers", previous.readers, readers)
        added = len(events) - before
        report.notes.append(f"Appended {added:,} events; {incoming - added:,} were known.")
    elif previous:
        unlisted = books.book_id[books.removed & ~books.book_id.isin(events.book_id)]
        events, readers = appended.reapply("events", events), appended.reapply("readers", readers)
        events = _with_removed_books_events(events, previous, unlisted, readers)
    events["work_id"] = events.book_id.map(books.set_index("book_id").work_id).astype(object)
    report.tables.sort(key=lambda table: table.kind != "books")
    catalogue = Catalogue(
        books=books,
        listings=listings,
        works=works,
        events=events[SCHEMAS["events"].names],
        readers=_all_readers(readers, events),
        links=links,
        linked_tags=linked_tags,
        rating_scale=scale,
        appended=appended.appended,
        replaced=appended.replaced,
    ).as_stored()
    report.notes += _summary(catalogue, settings.source.rating_scale)
    return catalogue, report


def _current_and_removed_editions(
    tables: Tables,
    previous: Catalogue | None,
    append: bool,
    appended: AppendedRows,
    report: ImportReport,
) -> pd.DataFrame:
    known = previous.books if previous and append else None
    listed = read_editions(tables.get("books", ()), report, known)
    if listed.empty and not append:
        raise InputError(" ".join(["There are no usable books.", *report.lines()]))
    if "shelvings" in tables and "goodreads_book_id" in listed:
        shelves, ids = tables.get("shelves", ()), listed.goodreads_book_id
        listed["subjects"] += tags.shelf_subjects(tables["shelvings"], shelves, ids, report)
    if "descriptions" in tables:
        books = listed if known is None else pd.concat([known[~known.removed], listed])
        described = read_description_tables(tables["descriptions"], books, report)
        listed = upsert(listed, described, ["book_id"])
    if previous is None:
        return listed.assign(removed=False)
    if append:
        earlier, removed = source_books(previous), previous.books.removed
        # No source has a removed book, so the row that lists it again must hold all its values.
        relisted = earlier[removed & earlier.book_id.isin(listed.book_id)]
        listed = appended.append("books", earlier[~removed], upsert(relisted, listed, ["book_id"]))
    else:
        listed = appended.reapply("books", listed)
    # A removed book stays in its work, and keeps the work's series and tags.
    unlisted = previous.books[~previous.books.book_id.isin(listed.book_id)]
    work_columns = previous.works[["work_id", "series", "series_position", *TAG_KINDS]]
    unlisted = unlisted.merge(work_columns, how="left").astype({"available": float})
    frames = [listed.assign(removed=False), unlisted.assign(removed=True)]
    return pd.concat([frame for frame in frames if len(frame)], ignore_index=True)


def source_books(catalogue: Catalogue) -> pd.DataFrame:
    """The books as they were before grouping into works, row for row."""
    derived = ["author_ids", "publisher_id", "removed", "work_id", "available"]
    return catalogue.books.drop(columns=derived).join(catalogue.listings.drop(columns="book_id"))


def _links_and_tags(
    tables: Tables,
    base: Catalogue | None,
    appended: AppendedRows,
    settings: Settings,
    report: ImportReport,
) -> Iterator[pd.DataFrame]:
    """The `links` table, then `linked_tags`. A source's rows override those from `enrich`."""
    for name, read in {"links": tags.read_links, "linked_tags": tags.read_linked_tags}.items():
        listed = [read(TableCleaner(table, name, report)) for table in tables.get(name, ())]
        enriched = tags.read_enriched(settings.home, name)
        if base:
            current = tags.concat_unique(name, [getattr(base, name), *enriched])
            yield appended.append(name, current, tags.concat_unique(name, listed))
        else:
            yield appended.reapply(name, tags.concat_unique(name, [*listed, *enriched]))


def _with_removed_books_events(
    events: pd.DataFrame, previous: Catalogue, book_ids: pd.Series, readers: pd.DataFrame
) -> pd.DataFrame:
    """Restore the events of `book_ids`, which a database's cascading delete may have dropped."""
    earlier = previous.events.loc[previous.events.book_id.isin(book_ids), events.columns]
    if earlier.empty:
        return events
    earlier = earlier[earlier.reader_id.isin({*events.reader_id, *readers.reader_id})]
    both = pd.concat([earlier, events], ignore_index=True)
    return both[~duplicated_events(both)].reset_index(drop=True)


def _all_readers(listed: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    ids = list(dict.fromkeys(chain(listed.reader_id, events.reader_id.unique())))
    index = pd.Index(ids, object, name="reader_id")
    return listed.set_index("reader_id").reindex(index).reset_index()


def _summary(catalogue: Catalogue, scale_setting: Scale | None) -> list[str]:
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
        lines.append(f"{removed:,} books are no longer in the source: kept, but not recommended.")
    if appended := [f"{len(rows):,} {name}" for name, rows in catalogue.appended.items()]:
        lines.append(f"Appended, and kept on top of the main sources: {', '.join(appended)}.")
    if scale := catalogue.rating_scale:
        origin = "as set" if scale_setting else "inferred; source.rating_scale sets it"
        lines.append(f"Ratings run from {scale[0]:g} to {scale[1]:g} ({origin}).")
    return lines
