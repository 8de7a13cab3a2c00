"""`shelfwise evaluate`, and printing its tables."""

import json
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import rich.table
import typer
from rich import box
from rich.console import Console

from shelfwise.api import programs
from shelfwise.cli.build import locked_home
from shelfwise.errors import InputError
from shelfwise.progress import step

if TYPE_CHECKING:
    from shelfwise.home.release import ResultTable


def evaluate(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="`ratings`, `recommenders`, models or feature sets. Default: all."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Compare models and feature sets on data held out from the current release."""
    import orjson

    from shelfwise.home.release import HISTORY_PARTS, SERVED_PARTS

    names = names or []
    with locked_home() as (settings, home):  # hold-outs are built inside the home
        release, training = home.current(), programs().training
        release.require_intact(("catalogue", *SERVED_PARTS, *HISTORY_PARTS))
        available = {kind: program.names(release) for kind, program in training.items()}
        choices = list(dict.fromkeys(chain(available, *available.values())))
        if unknown := [name for name in names if name not in choices]:
            raise InputError(f"Cannot evaluate {unknown[0]!r}. Choose from {', '.join(choices)}.")
        tables, definitions = [], programs().definitions(release.settings)
        for kind, program in training.items():
            selected = [] if kind in names else [name for name in names if name in available[kind]]
            if selected or kind in names or not names:
                with step(f"Evaluating {kind}"):
                    tables += program.evaluate(release, settings, definitions, selected)
        results = json.loads(orjson.dumps(tables, option=orjson.OPT_SERIALIZE_NUMPY))
        # Saved for the console. A table replaces one of the same title from an earlier run.
        results_file = home.evaluation_file(release.name)
        earlier = json.loads(results_file.read_text()) if results_file.exists() else []
        results_file.parent.mkdir(exist_ok=True)
        by_title = {table["title"]: table for table in earlier + results}
        results_file.write_text(json.dumps(list(by_title.values())))
    if as_json:
        print(json.dumps(results, indent=1))
    else:
        for table in tables:
            print_table(table)


def print_table(table: ResultTable) -> None:
    columns = list(dict.fromkeys(column for row in table.rows for column in row))
    rendered = rich.table.Table(title=table.title, title_justify="left", box=box.SIMPLE_HEAD)
    for column in columns:
        numeric = any(isinstance(row.get(column), int | float) for row in table.rows)
        rendered.add_column(column, justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        rendered.add_row(*(_cell(row.get(column)) for column in columns))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(rendered)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    if type(value) is int:
        return f"{value:,}"
    return "" if value is None else str(value)
