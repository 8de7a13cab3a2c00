"""The commands that download, enrich and export data."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from shelfwise.api import historical_features
from shelfwise.errors import InputError
from shelfwise.progress import say, step
from shelfwise.settings import load_settings


def fetch(
    name: Annotated[Literal["goodbooks", "goodreads"], typer.Argument(help="The data set.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", file_okay=False, help="The folder.", show_default="data/NAME"
        ),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(help="A server to use instead of raw.githubusercontent.com.")
    ] = None,
) -> None:
    """Download a public data set to build from."""
    from shelfwise.sample.public import DATA_SETS, GITHUB_FILES, download

    folder = output or Path("data", name)
    folder.mkdir(parents=True, exist_ok=True)
    for path in DATA_SETS[name].paths:
        target = folder / Path(path).name
        if target.exists():
            say(f"{target} already exists, and is not downloaded again.")
            continue
        with step(f"Downloading {target.name}"):
            download(f"{(mirror or GITHUB_FILES).rstrip('/')}/{path}", target)
    say(DATA_SETS[name].credit)
    say(f"Next: shelfwise build {shlex.quote(str(folder))}")


def enrich(
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="As for `build`.", show_default="the catalogue being served"),
    ] = None,
    contact: Annotated[
        str | None, typer.Option(help="Your email address, which Open Library asks for.")
    ] = None,
    dumps: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help="Read the monthly dumps in this folder, not the API."
        ),
    ] = None,
) -> None:
    """Find each ISBN's work and tags at Open Library, for the next build to use."""
    from shelfwise.home.folder import Home
    from shelfwise.importing.catalogue import import_catalogue
    from shelfwise.openlibrary.enrichment import enrich_catalogue

    settings = load_settings(openlibrary={"contact": contact} if contact else None)
    if sources:
        catalogue, _ = import_catalogue(sources, settings)
    else:
        release = Home(settings.home).current()
        release.require_intact(("catalogue",))
        catalogue = release.catalogue()
    result = enrich_catalogue(catalogue, settings, dumps)
    say(f"ISBNs: {result.isbns:,}. Looked up: {result.looked_up:,}. Found: {result.found:,}.")
    if result.found:
        say("Run `shelfwise build` to use their works and tags.")


def training_set(
    features: Annotated[list[str], typer.Argument(help="Services, views or view:feature names.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The Parquet file to write.")],
    rows: Annotated[
        Path | None,
        typer.Option(
            help="A Parquet file of keys, times and labels. Unset: the catalogue's events.",
            exists=True,
        ),
    ] = None,
) -> None:
    """Write a training set: each row with its point-in-time feature values."""
    import pandas as pd
    import pyarrow as pa

    from shelfwise.home.folder import Home
    from shelfwise.log.feedback_log import FeedbackLog
    from shelfwise.log.tables import released_tables

    settings = load_settings()
    if rows:
        try:
            frame = pd.read_parquet(rows)
        except pa.ArrowException:
            raise InputError(f"{rows} is not a Parquet file. Save the rows as one.") from None
    else:
        release = Home(settings.home).current()
        release.require_intact(("catalogue",))
        with FeedbackLog(settings) as log:
            frame = released_tables(release, log).events
        if frame.empty:
            raise InputError("The catalogue has no events. Give the rows with --rows.")
        if frame.timestamp.isna().all():
            say("No event has a time, so each gets today's features, which include that event.")
            frame = frame.drop(columns="timestamp")
    with step("Joining historical features"):
        historical_features(frame, features, settings).to_parquet(output, index=False)
    say(f"Wrote {len(frame):,} rows to {output}.")
