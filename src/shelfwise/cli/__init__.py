"""The `shelfwise` command. Heavy libraries are imported inside commands, to keep `--help` fast."""

import gc
import os
from collections.abc import Callable

import typer

from shelfwise.cli import build
from shelfwise.cli.data import enrich, fetch, training_set
from shelfwise.cli.evaluate import evaluate
from shelfwise.cli.init import init
from shelfwise.cli.operate import doctor, erase, export_model, migrate, releases, rollback
from shelfwise.cli.predict import predict
from shelfwise.cli.recommend import recommend
from shelfwise.cli.serve import demo, serve
from shelfwise.errors import ShelfwiseError
from shelfwise.progress import say

app = typer.Typer(
    help="A feature store for books, and services that predict ratings and recommend.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # it would print local variables, secrets among them
)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Start": (demo, fetch, build.build, serve),
    "Query": (predict, recommend, evaluate, training_set),
    "One stage of a build": (build.import_, enrich, build.features, build.train, build.materialize),
    "Operate": (releases, rollback, erase, export_model, migrate, init, doctor),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(command.__name__.strip("_").replace("_", "-"), rich_help_panel=panel)(command)


def main() -> None:
    # Commands allocate millions of small objects but few reference cycles, so collect less often.
    gc.set_threshold(50_000)
    # LightGBM's OpenMP threads busy-wait by default, which slows training on a loaded machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        app(prog_name="shelfwise")
    except (ShelfwiseError, OSError) as error:
        say(f"Error: {error}")
        raise SystemExit(1) from None
