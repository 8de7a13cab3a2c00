"""`shelfwise evaluate`, and printing its tables."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import rich.table
import typer
from rich import box
from rich.console import Console

from shelfwise.api import programs
from shelfwise.cli.build import writing
from shelfwise.errors import InputError
from shelfwise.progress import step

if TYPE_CHECKING:
    from shelfwise.home.release import ResultTable


def evaluate(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="`ratings`, `recommenders`, or some models and feature sets. None: all.",
            show_default=False,
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Compare models and feature sets on data held out from the current release."""
    import orjson

    from shelfwise.home.folder import Home
    from shelfwise.home.release import HISTORY_PARTS, SERVED_PARTS

    with writing() as settings:  # hold-outs are built inside the home
        home, asked = Home(settings.home), names or []
        release, training = home.current(), programs().training
        release.require_intact(("catalogue", *SERVED_PARTS, *HISTORY_PARTS))
        known = {kind: program.names(release) for kind, program in training.items()}
        choices = [*known, *dict.fromkeys(name for own in known.values() for name in own)]
        if unknown := [name for name in asked if name not in choices]:
            raise InputError(f"Cannot evaluate {unknown[0]!r}. Choose from {', '.join(choices)}.")
        tables, definitions = [], programs().definitions(release.settings)
        for kind, program in training.items():
            own = [] if kind in asked else [name for name in asked if name in known[kind]]
            if own or kind in asked or not asked:
                with step(f"Evaluating {kind}"):
                    tables += program.evaluate(release, settings, definitions, own)
        results = json.loads(orjson.dumps(tables, option=orjson.OPT_SERIALIZE_NUMPY))
        # The console shows them, beside the tables of earlier runs on this release.
        saved = home.evaluation(release.name)
        earlier = json.loads(saved.read_text()) if saved.exists() else []
        saved.parent.mkdir(exist_ok=True)
        saved.write_text(json.dumps(list({t["title"]: t for t in earlier + results}.values())))
    if as_json:
        print(json.dumps(results, indent=1))
    else:
        for table in tables:
            show(table)


def show(table: "ResultTable") -> None:
    names = list(dict.fromkeys(name for row in table.rows for name in row))
    drawn = rich.table.Table(title=table.title, title_justify="left", box=box.SIMPLE_HEAD)
    for name in names:
        numeric = any(isinstance(row.get(name), int | float) for row in table.rows)
        drawn.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*(_cell(row.get(name)) for name in names))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(drawn)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    if type(value) is int:
        return f"{value:,}"
    return "" if value is None else str(value)
