"""`shelfwise build`, and a command for each of its stages."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from shelfwise.api import programs
from shelfwise.progress import say
from shelfwise.settings import Settings, load_settings

if TYPE_CHECKING:
    from shelfwise.home.folder import Home

Sources = Annotated[
    list[str] | None,
    typer.Argument(help="A folder, files or an SQL URL.", show_default="the main sources"),
]
Append = Annotated[
    bool, typer.Option("--append", help="Add the sources' rows to the existing tables.")
]
DropAppended = Annotated[
    bool, typer.Option("--drop-appended", help="Keep only the main sources' rows.")
]
AsOf = Annotated[
    datetime | None,
    typer.Option(
        help="The time at which the sources were exported, in UTC.",
        formats=["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"],
        metavar="DATE",
    ),
]
Force = Annotated[
    bool, typer.Option("--force", help="Publish even if it is worse than the current release.")
]


@contextmanager
def locked_home() -> Iterator[tuple[Settings, Home]]:
    """Load the settings, and hold their home's write lock until the block ends."""
    from shelfwise.home.folder import Home

    settings = load_settings()
    home = Home(settings.home)
    with home.write_lock():
        yield settings, home


def build(
    sources: Sources = None,
    train: Annotated[bool, typer.Option(help="--no-train keeps the current models.")] = True,
    append: Append = False,
    drop_appended: DropAppended = False,
    as_of: AsOf = None,
    force: Force = False,
) -> None:
    """Import, compute features, train, materialize and publish."""
    from shelfwise.pipeline.build import build_release

    build_release(
        load_settings(),
        programs(),
        sources or (),
        train,
        append=append,
        drop_appended=drop_appended,
        as_of=as_of,
        force=force,
    )


def import_(
    sources: Sources = None,
    append: Append = False,
    drop_appended: DropAppended = False,
    as_of: AsOf = None,
) -> None:
    """Read the sources into a draft's tables. --append adds to the draft, if there is one."""
    from shelfwise.pipeline.draft import usable_draft
    from shelfwise.pipeline.stages import import_sources

    with locked_home() as (settings, home):
        base = home.current_if_any()
        if append and (draft := usable_draft(home)) and not draft.manifest.refused:
            say(f"Adding to the draft, which has {', '.join(draft.manifest.all_sources)}.")
            base = draft
        import_sources(
            settings, sources or (), base, append=append, drop_appended=drop_appended, as_of=as_of
        )
    say("Next: `shelfwise features`.")


def features(
    backfill: Annotated[
        bool, typer.Option("--backfill", help="Also compute past values from dated events.")
    ] = False,
    every: Annotated[
        str, typer.Option(help="The backfill's interval: MS (months), W, QS, YS, or such as 10D.")
    ] = "MS",
    refit: Annotated[
        bool, typer.Option("--refit", help="Fit a new tag map, which needs new models.")
    ] = False,
) -> None:
    """Compute the draft's features, and add what changed to their history."""
    from shelfwise.pipeline.draft import draft_after
    from shelfwise.pipeline.stages import compute_features

    with locked_home() as (settings, home):
        draft = draft_after(home, "import")
        compute_features(
            settings, programs(), draft, refit=refit, backfill_every=every if backfill else None
        )
    say("Next: `shelfwise train`, or `shelfwise materialize` to publish with the current models.")


def train() -> None:
    """Train the draft's models on its historical features."""
    from shelfwise.pipeline.draft import draft_after
    from shelfwise.pipeline.stages import train_models

    with locked_home() as (settings, home):
        train_models(settings, programs(), draft_after(home, "features"))
    say("Next: `shelfwise materialize`.")


def materialize(
    force: Force = False,
    current: Annotated[
        bool, typer.Option("--current", help="Write the current release again. Publish nothing.")
    ] = False,
) -> None:
    """Write the draft to the online store and publish it. With no draft, refill the store."""
    from shelfwise.pipeline.draft import draft_after, usable_draft
    from shelfwise.pipeline.publish import publish, refill

    with locked_home() as (settings, home):
        if usable_draft(home) and not current:
            publish(settings, programs(), draft_after(home, "features"), force=force)
        else:
            refill(settings)
