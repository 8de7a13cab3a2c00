"""Printing results."""

from typing import Any

import rich.table
from rich import box
from rich.console import Console

from shelfwise.releases.outcome import Table


def show(table: Table) -> None:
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
