from pathlib import Path
from typing import Annotated

import typer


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
    from shelfwise.importing import import_catalogue
    from shelfwise.openlibrary.enrichment import enrich_catalogue
    from shelfwise.progress import say
    from shelfwise.releases.home import Home
    from shelfwise.settings import load_settings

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
