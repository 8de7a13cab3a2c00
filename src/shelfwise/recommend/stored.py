"""A frozen dataclass as a folder: one memory-mapped file per array, one folder per part."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, get_type_hints

import numpy as np

from shelfwise.arrays import load_arrays, save_arrays


@dataclass(frozen=True)
class Stored:
    """Fields are arrays, JSON values, or parts that have `save` and `load` of their own."""

    def save(self, folder: Path) -> None:
        arrays, values = {}, {}
        for field in fields(self):
            value = getattr(self, field.name)
            if hasattr(value, "save"):
                value.save(folder / field.name)
            elif isinstance(value, np.ndarray):
                arrays[field.name] = value
            else:
                values[field.name] = value
        save_arrays(folder, **arrays)
        if values:
            # Replaced and not overwritten, like the arrays: releases share files by hard links.
            (partial := folder / "values.partial").write_text(json.dumps(values))
            partial.replace(folder / "values.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        found: dict[str, Any] = load_arrays(folder)
        if (values := folder / "values.json").exists():
            found |= json.loads(values.read_text())
        parts = {name: part for name, part in get_type_hints(cls).items() if name not in found}
        return cls(**found, **{name: part.load(folder / name) for name, part in parts.items()})
