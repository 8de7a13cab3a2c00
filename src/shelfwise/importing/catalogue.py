"""The whole import: sources in, canonical tables and a report out."""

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
from shelfwise.importing.appending import AppendedRows, updated
from shelfwise.importing.editions import read_editions
from shelfwise.importing.events import read_events, read_readers, repeats
from shelfwise.importing.report import ImportReport
from shelfwise.importing.scales import on_scale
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
    keep_appended: bool = True,
) -> tuple[Catalogue, ImportReport]:
    """Read folders, files and database URLs into one catalogue. Nothing is written.

    The sources are a full snapshot: books of `previous` that they lack are kept as removed, works
    keep their ids, and the rows appended to `previous` are applied again if `keep_appended`. With
    `append`, the sources add to `previous` and remove nothing.
    """
    if append and previous is None:
        raise InputError("There is nothing to append to. Build once without --append.")
    previous = previous and on_scale(previous, settings.source.rating_scale)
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
    links, linked_tags = _open_library(tables, base, appended, settings, report)
    if base and "books" not in tables and _has_links(base, links, linked_tags):
        books, listings, works = base.books, base.listings, base.works
    else:
        editions = _editions(tables, previous, append, appended, report)
        listings = editions[SCHEMAS["listings"].names]
        books, works = books_and_works(editions, links, linked_tags, previous, settings.source)
        del editions

    events, scale = read_events(tables.get("ratings", ()), books, previous, settings.source, report)
    readers = read_readers(tables.get("readers", ()), report)
    tables.clear()  # The raw text is no longer needed, and memory peaks below.
    if previous and append:
        before, listed = len(previous.events), len(events)
        events = appended.append("events", previous.events[events.columns], events)
        readers = appended.append("readers", previous.readers, readers)
        added = len(events) - before
        report.notes.append(f"Appended {added:,} events; {listed - added:,} were known.")
    elif previous:
        unlisted = books.book_id[books.removed & ~books.book_id.isin(events.book_id)]
        events, readers = appended.reapply("events", events), appended.reapply("readers", readers)
        events = _with_earlier_events(events, previous, unlisted, readers)
    events["work_id"] = events.book_id.map(books.set_index("book_id").work_id).astype(object)
    report.tables.sort(key=lambda table: table.kind != "books")
    catalogue = Catalogue(
        books=books,
        listings=listings,
        works=works,
        events=events[SCHEMAS["events"].names],
        readers=_everybody(readers, events),
        links=links,
        linked_tags=linked_tags,
        rating_scale=scale,
        appended=appended.appended,
        replaced=appended.replaced,
    ).as_stored()
    report.notes += _summary(catalogue, settings.source.rating_scale)
    return catalogue, report


def _editions(
    tables: Tables,
    previous: Catalogue | None,
    append: bool,
    appended: AppendedRows,
    report: ImportReport,
) -> pd.DataFrame:
    """The books that are listed now, then those of the previous catalogue that are not."""
    known = previous.books if previous and append else None
    listed = read_editions(tables.get("books", ()), report, known)
    if listed.empty and not append:
        raise InputError(" ".join(["There are no usable books.", *report.lines()]))
    if "shelvings" in tables and "goodreads_book_id" in listed:
        shelves, ids = tables.get("shelves", ()), listed.goodreads_book_id
        listed["subjects"] += tags.shelf_subjects(tables["shelvings"], shelves, ids, report)
    if previous is None:
        return listed.assign(removed=False)
    if append:
        earlier, removed = source_books(previous), previous.books.removed
        # No source has a removed book, so the row that lists it again must hold all its values.
        listed = updated(
            earlier[removed & earlier.book_id.isin(listed.book_id)], listed, ["book_id"]
        )
        listed = appended.append("books", earlier[~removed], listed)
    else:
        listed = appended.reapply("books", listed)
    # A removed book stays in its work, and remembers the work's series and tags.
    gone = ~previous.books.book_id.isin(listed.book_id)
    of_work = previous.works[["work_id", "series", "series_position", *TAG_KINDS]]
    carried = previous.books[gone].merge(of_work, how="left").astype({"available": float})
    frames = [listed.assign(removed=False), carried.assign(removed=True)]
    return pd.concat([frame for frame in frames if len(frame)], ignore_index=True)


def source_books(catalogue: Catalogue) -> pd.DataFrame:
    """The books as they were before grouping into works, row for row."""
    derived = ["author_ids", "publisher_id", "removed", "work_id", "available"]
    return catalogue.books.drop(columns=derived).join(catalogue.listings.drop(columns="book_id"))


def _open_library(
    tables: Tables,
    base: Catalogue | None,
    appended: AppendedRows,
    settings: Settings,
    report: ImportReport,
) -> Iterator[pd.DataFrame]:
    """The links, then the linked tags. A source's win over those that `enrich` found."""
    for name, read in {"links": tags.read_links, "linked_tags": tags.read_linked_tags}.items():
        listed, enriched = read(tables.get(name, ()), report), tags.enriched(settings.home, name)
        if base:
            current = tags.first_of_each(name, [getattr(base, name), *enriched])
            yield appended.append(name, current, tags.first_of_each(name, listed))
        else:
            yield appended.reapply(name, tags.first_of_each(name, [*listed, *enriched]))


def _has_links(catalogue: Catalogue, links: pd.DataFrame, linked_tags: pd.DataFrame) -> bool:
    return bool(catalogue.links.equals(links) and catalogue.linked_tags.equals(linked_tags))


def _with_earlier_events(
    events: pd.DataFrame, previous: Catalogue, book_ids: pd.Series, readers: pd.DataFrame
) -> pd.DataFrame:
    """A database deletes a book's ratings with it, but those who read it have still read it."""
    earlier = previous.events.loc[previous.events.book_id.isin(book_ids), events.columns]
    if earlier.empty:
        return events
    earlier = earlier[earlier.reader_id.isin({*events.reader_id, *readers.reader_id})]
    both = pd.concat([earlier, events], ignore_index=True)
    return both[~repeats(both)].reset_index(drop=True)


def _everybody(listed: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    ids = list(dict.fromkeys(chain(listed.reader_id, events.reader_id.unique())))
    return (
        listed.set_index("reader_id").reindex(pd.Index(ids, object, name="reader_id")).reset_index()
    )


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
    if kept := [f"{len(rows):,} {name}" for name, rows in catalogue.appended.items()]:
        lines.append(f"Appended, and kept on top of the main sources: {', '.join(kept)}.")
    if scale := catalogue.rating_scale:
        origin = "as set" if set_scale else "inferred; source.rating_scale sets it"
        lines.append(f"Ratings run from {scale[0]:g} to {scale[1]:g} ({origin}).")
    return lines
