"""`shelfwise init`."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from shelfwise.errors import InputError
from shelfwise.progress import say
from shelfwise.settings import SETTINGS_FILE, Settings
from shelfwise.store.feature_repo import write_repo

_HEADER = """\
# Shelfwise reads this file from the folder it runs in. Each commented value is the default.
# A variable such as SHELFWISE_SERVING__WORKERS overrides it. Keep keys and URLs in the environment.

feature_repo = "feature_repo"
"""


def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a feature repo for your own views, and a commented shelfwise.toml."""
    repo, settings_file = folder / "feature_repo", folder / SETTINGS_FILE
    if existing := [path for path in (repo, settings_file) if path.exists()]:
        raise InputError(f"{existing[0]} exists already. Name another folder, or move it away.")
    write_repo(repo)
    lines = _commented_defaults(Settings.model_construct(), table="")
    settings_file.write_text("\n".join([_HEADER.rstrip(), *lines, ""]), "utf-8")
    say(f"Wrote {settings_file} and {repo}. Add views there, then `shelfwise build` in {folder}.")


def _commented_defaults(section: BaseModel, table: str) -> Iterator[str]:
    """TOML lines for a section and its subsections. `table` is its dotted prefix."""
    fields, values = type(section).model_fields, section.model_dump(mode="json")
    subsections = {name: value for name, value in section if isinstance(value, BaseModel)}
    for name in values:
        if name not in subsections and name != "feature_repo":
            yield from ("", *_comment(fields[name].description))
            yield f"# {name} = {_toml_value(values[name])}".rstrip()
    for name, value in subsections.items():
        yield from ("", *_comment(fields[name].description or value.__doc__), f"[{table}{name}]")
        yield from _commented_defaults(value, f"{table}{name}.")


def _comment(text: str | None) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(" ".join((text or "").split()), 98)]


def _toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml_value(item)}" for key, item in value.items()) + "}"
    return "" if value is None else json.dumps(value)
