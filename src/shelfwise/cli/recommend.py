"""`shelfwise recommend`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shelfwise.errors import InputError
from shelfwise.recommend.options import Filters, ListOptions
from shelfwise.recommend.registry import RANKER, served_names

if TYPE_CHECKING:
    from shelfwise.store.snapshot import Snapshot

_PART_ROWS = 200_000  # of lists, held in memory at once

Row = dict[str, Any]


def _repeated(name: str, help: str) -> Any:
    return typer.Option(name, help=f"{help} May be repeated.", rich_help_panel="Filters")


def recommend(
    readers: Annotated[
        Path | None,
        typer.Argument(
            help="A file with a reader_id column, or one person's Goodreads or StoryGraph export.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    everybody: Annotated[bool, typer.Option("--all", help="Every reader with a history.")] = False,
    n: Annotated[int, typer.Option("-n", "--n", min=1, help="Books in each list.")] = 10,
    model: Annotated[
        str, typer.Option(help=f"{', '.join(served_names())}, or one of your own.")
    ] = RANKER,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A CSV file. Default: standard output.")
    ] = None,
    max_per_author: Annotated[int | None, typer.Option(min=1)] = None,
    max_per_series: Annotated[int | None, typer.Option(min=1)] = None,
    novelty: Annotated[float, typer.Option(min=0, max=1, help="Away from bestsellers.")] = 0,
    series_in_order: Annotated[bool, typer.Option(help="Start a series at its start.")] = True,
    languages: Annotated[list[str] | None, _repeated("--language", "In this language.")] = None,
    formats: Annotated[list[str] | None, _repeated("--format", "In this format.")] = None,
    audiences: Annotated[list[str] | None, _repeated("--audience", "For this audience.")] = None,
    authors: Annotated[list[str] | None, _repeated("--author", "By this author.")] = None,
    not_by: Annotated[list[str] | None, _repeated("--exclude-author", "Not by them.")] = None,
    tags: Annotated[list[str] | None, _repeated("--tag", "With this tag.")] = None,
    not_tagged: Annotated[list[str] | None, _repeated("--exclude-tag", "Without it.")] = None,
    min_year: Annotated[int | None, typer.Option(rich_help_panel="Filters")] = None,
    max_year: Annotated[int | None, typer.Option(rich_help_panel="Filters")] = None,
) -> None:
    """Write what each reader should read next."""
    from shelfwise.importing import read_table
    from shelfwise.importing.exports import is_export
    from shelfwise.recommend.batches import COLUMNS
    from shelfwise.settings import load_settings
    from shelfwise.spreadsheets import write_csv
    from shelfwise.store.snapshot import open_snapshot

    if everybody == (readers is not None):
        raise InputError("Give either a file of readers or --all.")
    filters = Filters(
        languages=tuple(languages or ()),
        formats=tuple(formats or ()),
        audiences=tuple(audiences or ()),
        authors=tuple(authors or ()),
        exclude_authors=tuple(not_by or ()),
        tags=tuple(tags or ()),
        exclude_tags=tuple(not_tagged or ()),
        min_year=min_year,
        max_year=max_year,
    )
    options = ListOptions(
        n, model, filters, max_per_author, max_per_series, novelty, series_in_order
    )
    settings = load_settings()
    with open_snapshot(settings) as snapshot:
        if readers is None:
            known = dict.fromkeys([*snapshot.index.readers.all(), *snapshot.log.reader_ids()])
            rows = _lists(snapshot, list(known), options, everybody=True)
        elif is_export(readers):
            rows = _for_export(snapshot, readers, options)
            if output is None:
                for row in rows:
                    print("{rank:>3}. {title}, by {authors}\n     {reason}".format_map(row))
                return
        else:
            asked = [reader_id for (reader_id,) in read_table(readers, settings, "reader_id")]
            rows = _lists(snapshot, list(dict.fromkeys(asked)), options, everybody=False)
        columns = COLUMNS.names
        write_csv(output or sys.stdout, columns, (map(row.get, columns) for row in rows))


def _lists(
    snapshot: Snapshot, reader_ids: Sequence[str], options: ListOptions, everybody: bool
) -> Iterator[Row]:
    import pyarrow as pa

    from shelfwise.parallel import map_batches
    from shelfwise.progress import say
    from shelfwise.recommend.batches import lists

    ray_address = snapshot.settings.ray_address if everybody else None
    if ray_address and not snapshot.settings.redis_url:
        raise InputError("Ray's workers need a Redis that they share. Set SHELFWISE_REDIS_URL.")
    readers, listed, impersonal = pa.table({"reader_id": reader_ids}), 0, 0
    at_once = -(-_PART_ROWS // options.n)
    for part in map_batches(
        partial(lists, snapshot, options, everybody), readers, at_once, ray_address
    ):
        for row in part.to_pylist():
            listed += row["rank"] == 1
            impersonal += row["rank"] == 1 and row["fallback"] is not None
            yield row
        if len(readers) > at_once:
            say(f"{listed:,} readers have their lists.")
    if impersonal:
        say(f"{impersonal:,} readers are unknown or have liked no book, and got a popular list.")


def _for_export(snapshot: Snapshot, export: Path, options: ListOptions) -> Iterator[Row]:
    from shelfwise.books.scales import STARS
    from shelfwise.importing.exports import match_export, read_export
    from shelfwise.progress import say
    from shelfwise.recommend import answers
    from shelfwise.recommend.answers import Query
    from shelfwise.recommend.batches import rows_of

    index, identities = snapshot.index, snapshot.release.identities
    match = match_export(read_export(export), identities, index.rating_scale or STARS)
    total = len(match.history) + len(match.unmatched)
    say(f"{len(match.history):,} of the {total:,} books read are in the catalogue.")
    for entry in sorted(match.unmatched, key=lambda entry: entry.line):
        say(f"Not matched, line {entry.line}: {entry.book.title}, {'; '.join(entry.book.authors)}")
    given_up = tuple(index.works.take(index.works_of(match.given_up)))
    options = replace(options, filters=replace(options.filters, exclude_work_ids=given_up))
    answer = answers.recommend(snapshot, Query.of(snapshot, None, match.history), options)
    if answer["fallback"]:
        say("The catalogue has no book that this reader liked, so this is a popular list.")
    return rows_of(answer)
