"""The commands that operate a home: list, roll back, migrate, erase, export and check."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from shelfwise.api import programs
from shelfwise.books.text import clean_text
from shelfwise.cli.build import locked_home
from shelfwise.progress import say
from shelfwise.settings import load_settings


def releases(
    as_json: Annotated[bool, typer.Option("--json", help="Print the full manifests.")] = False,
) -> None:
    """List the kept releases, with their sources, row counts and metrics."""
    from shelfwise.home.folder import Home

    home = Home(load_settings().home)
    current = home.current_name() or home.current().name
    if as_json:
        manifests = [
            asdict(r.manifest) | {"project": r.project, "current": r.name == current}
            for r in home.releases()
        ]
        print(json.dumps(manifests, indent=1))
        return
    for release in home.releases():
        manifest = release.manifest
        print(release.name + (" (current)" if release.name == current else ""))
        print(f"  as of    {release.as_of:%Y-%m-%d %H:%M:%S} UTC")
        print(f"  sources  {', '.join(manifest.sources)}")
        if manifest.appended:
            print(f"  appended {', '.join(manifest.appended)}")
        print(f"  rows     {', '.join(f'{n:,} {name}' for name, n in manifest.rows.items())}")
        for name, metric in manifest.metrics.items():
            print(f"  metric   {name} {metric.value:.4f} ± {metric.standard_error:.4f}")
        for note in manifest.notes:
            print(f"  note     {note}")


def rollback() -> None:
    """Serve the release before the current one."""
    from shelfwise.pipeline.publish import roll_back

    with locked_home() as (settings, _):
        say(f"Rolled back to release {roll_back(settings).name}.")


def migrate() -> None:
    """Upgrade a home, its feedback log and its feature repo to the current format."""
    from shelfwise.pipeline.migration import migrate

    with locked_home() as (settings, _):
        say("Migrated." if migrate(settings, programs()) else "There is nothing to migrate.")


def erase(
    reader_ids: Annotated[
        list[str] | None,
        typer.Argument(help="Default: only the readers erased through the API."),
    ] = None,
) -> None:
    """Remove readers from the tables, reports, models and history of every release, now."""
    from shelfwise.home.folder import Home
    from shelfwise.log.feedback_log import FeedbackLog
    from shelfwise.pipeline.publish import purge_now, shared_redis
    from shelfwise.store.ownership import delete_online

    # Logged before taking the lock, so that services apply the erasure even during a build.
    settings, erased = load_settings(), list(map(clean_text, reader_ids or ()))
    with FeedbackLog(settings) as log, shared_redis(settings) as client:
        for reader_id in erased:
            log.erase(reader_id)
        # No release knows a reader who has only feedback, so a purge would not find their keys.
        times = {reader: erasure.received_at for reader, erasure in log.erasures(erased).items()}
        delete_online(Home(settings.home), client, times)
    with locked_home() as (settings, _):
        say(f"Readers removed from the releases: {purge_now(settings)}.")


def export_model(
    name: Annotated[str, typer.Option(help="The model's name in the store.")] = "shelfwise",
) -> None:
    """Save the current release to BentoML's model store, and print its tag."""
    from shelfwise.pipeline.export import export_model

    with locked_home() as (settings, _):
        print(tag := export_model(settings, name))
    say("The model holds readers' ids and histories. Keep it as private as the home.")
    say(f"Next, in a clone: bentoml build --arg shelfwise_model={tag}")
    if not settings.database_url:
        say(f"To serve it, set SHELFWISE_DATABASE_URL=sqlite:///{settings.home}/feedback.db.")


def doctor() -> None:
    """Check the installation, and name the fix for each fault."""
    from shelfwise.cli.checks import is_healthy

    raise typer.Exit(0 if is_healthy(load_settings()) else 1)
