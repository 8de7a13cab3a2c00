"""`shelfwise recommend`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shelfwise.cli.predict import CsvOutput
from shelfwise.errors import InputError
from shelfwise.progress import say
from shelfwise.recommend.options import CALIBRATION, Filters, ListOptions
from shelfwise.recommend.registry import RANKER, served_names
from shelfwise.settings import load_settings
from shelfwise.spreadsheets import write_csv

if TYPE_CHECKING:
    from shelfwise.store.snapshot import Snapshot

_MAX_BATCH_ROWS = 200_000  # output rows in memory at once

Row = dict[str, Any]
Strings = list[str] | None


def _filter(name: str, help: str) -> Any:
    return typer.Option(name, help=f"{help} May be repeated.", rich_help_panel="Filters")


def _rule(help: str, **limits: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Rules", **limits)


def _inference(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Filters")


def recommend(
    readers: Annotated[
        Path | None,
        typer.Argument(
            help="A file with a reader_id column, or one person's Goodreads or StoryGraph export.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    all_readers: Annotated[bool, typer.Option("--all", help="Every known reader.")] = False,
    n: Annotated[int, typer.Option("-n", "--n", min=1, help="Books in each list.")] = 10,
    model: Annotated[
        str, typer.Option(help=f"{', '.join(served_names())}, or one of your own.")
    ] = RANKER,
    output: CsvOutput = None,
    max_per_author: Annotated[int | None, typer.Option(min=1)] = None,
    max_per_series: Annotated[int | None, typer.Option(min=1)] = None,
    novelty: Annotated[float, typer.Option(min=0, max=1, help="Popularity penalty.")] = 0,
    series_in_order: Annotated[bool, _rule("Keep series in reading order.")] = True,
    skip_volumes: Annotated[bool, _rule("Offer any volume of a started series.")] = False,
    overlapping_sets: Annotated[bool, _rule("Treat a set as unrelated to its volumes.")] = False,
    calibration: Annotated[
        float, _rule("The least fraction of its share that each taste gets.", min=0, max=1)
    ] = CALIBRATION,
    match_audience: Annotated[bool, _rule("Only children's books for a children's shelf.")] = True,
    match_language: Annotated[bool, _rule("Only the languages of an export's books.")] = True,
    languages: Annotated[Strings, _filter("--language", "In this language.")] = None,
    formats: Annotated[Strings, _filter("--format", "In this format.")] = None,
    audiences: Annotated[Strings, _filter("--audience", "For this audience.")] = None,
    authors: Annotated[Strings, _filter("--author", "By this author.")] = None,
    exclude_authors: Annotated[Strings, _filter("--exclude-author", "Not by this author.")] = None,
    tags: Annotated[Strings, _filter("--tag", "With this tag.")] = None,
    exclude_tags: Annotated[Strings, _filter("--exclude-tag", "Without this tag.")] = None,
    min_year: Annotated[int | None, typer.Option(rich_help_panel="Filters")] = None,
    max_year: Annotated[int | None, typer.Option(rich_help_panel="Filters")] = None,
    infer_audience: Annotated[bool, _inference("--audience tests inferred audiences.")] = True,
    infer_language: Annotated[bool, _inference("--language tests inferred languages.")] = False,
) -> None:
    """Write what each reader should read next."""
    from shelfwise.importing.exports import is_export
    from shelfwise.importing.inputs import read_reader_ids
    from shelfwise.recommend.batches import COLUMNS
    from shelfwise.store.snapshot import open_snapshot

    if all_readers == (readers is not None):
        raise InputError("Give either a file of readers or --all.")
    filters = Filters(
        languages=tuple(languages or ()),
        formats=tuple(formats or ()),
        audiences=tuple(audiences or ()),
        authors=tuple(authors or ()),
        exclude_authors=tuple(exclude_authors or ()),
        tags=tuple(tags or ()),
        exclude_tags=tuple(exclude_tags or ()),
        min_year=min_year,
        max_year=max_year,
        infer_audience=infer_audience,
        infer_language=infer_language,
    )
    options = ListOptions(
        n=n,
        model=model,
        filters=filters,
        max_per_author=max_per_author,
        max_per_series=max_per_series,
        novelty=novelty,
        series_in_order=series_in_order,
        skip_volumes=skip_volumes,
        overlapping_sets=overlapping_sets,
        calibration=calibration,
        match_audience=match_audience,
        match_language=match_language,
    )
    settings = load_settings()
    with open_snapshot(settings) as snapshot:
        if readers is None:
            reader_ids = dict.fromkeys([*snapshot.index.readers.all(), *snapshot.log.reader_ids()])
            rows = _reader_rows(snapshot, list(reader_ids), options, all_readers=True)
        elif is_export(readers):
            rows = _export_rows(snapshot, readers, options)
            if output is None:
                for row in rows:
                    print("{rank:>3}. {title}, by {authors}\n     {reason}".format_map(row))
                return
        else:
            reader_ids = dict.fromkeys(read_reader_ids(readers, settings))
            rows = _reader_rows(snapshot, list(reader_ids), options, all_readers=False)
        columns = COLUMNS.names
        write_csv(output or sys.stdout, columns, (map(row.get, columns) for row in rows))


def _reader_rows(
    snapshot: Snapshot, reader_ids: Sequence[str], options: ListOptions, all_readers: bool
) -> Iterator[Row]:
    import pyarrow as pa

    from shelfwise.parallel import map_batches
    from shelfwise.recommend.batches import recommend_batch

    ray_address = snapshot.settings.ray_address if all_readers else None
    if ray_address and not snapshot.settings.redis_url:
        raise InputError("Ray's workers need a shared Redis. Set SHELFWISE_REDIS_URL.")
    readers, list_count, fallback_count = pa.table({"reader_id": reader_ids}), 0, 0
    batch_size = -(-_MAX_BATCH_ROWS // options.n)
    lists_of = partial(recommend_batch, snapshot, options, all_readers)
    for batch in map_batches(lists_of, readers, batch_size, ray_address):
        for row in batch.to_pylist():
            list_count += row["rank"] == 1
            fallback_count += row["rank"] == 1 and row["fallback"] is not None
            yield row
        if len(readers) > batch_size:
            say(f"Recommended for {list_count:,} readers so far.")
    if fallback_count:
        say(f"{fallback_count:,} readers are unknown or liked no book, and got a popular list.")


def _export_rows(snapshot: Snapshot, export: Path, options: ListOptions) -> Iterator[Row]:
    from shelfwise.books.scales import STARS
    from shelfwise.importing.exports import match_export, read_export
    from shelfwise.recommend import answers
    from shelfwise.recommend.answers import Query
    from shelfwise.recommend.batches import rows_of

    index, identities = snapshot.index, snapshot.release.identities
    match = match_export(read_export(export), identities, index.rating_scale or STARS)
    total = len(match.history) + len(match.unmatched)
    say(f"{len(match.history):,} of the {total:,} books read are in the catalogue.")
    for entry in sorted(match.unmatched, key=lambda entry: entry.line):
        say(f"Not matched, line {entry.line}: {entry.book.title}, {'; '.join(entry.book.authors)}")
    abandoned = tuple(index.works.take(index.works_of(match.abandoned)))
    options = replace(options, filters=replace(options.filters, exclude_work_ids=abandoned))
    answer = answers.recommend(snapshot, Query.of(snapshot, None, match.history), options)
    if answer["fallback"]:
        say("The catalogue has no book that this reader liked, so this is a popular list.")
    return rows_of(answer)
