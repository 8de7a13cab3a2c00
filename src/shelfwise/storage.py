"""The one way in which models and indexes are saved and loaded. Nothing is pickled.

An array is a `.npy` file, which is memory-mapped on loading so that workers share one copy. A
dataclass, a SciPy CSR array or a mapping of such values is a folder with an entry for each member.
None has no file, and any other value is JSON.
"""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, cast, get_args, get_origin, get_type_hints

import numpy as np
from scipy import sparse

from shelfwise.atomic import PARTIAL_SUFFIX, replacing

_CSR_ARRAYS = ("data", "indices", "indptr", "shape")


def save(value: object, path: Path) -> None:
    """Each file is replaced whole: a service may have it mapped, and releases share hard links."""
    if (members := _members(value)) is not None:
        path.mkdir(parents=True, exist_ok=True)
        for name, member in members.items():
            save(member, path / name)
    elif value is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        is_array = isinstance(value, np.ndarray)
        target = Path(f"{path}.npy" if is_array else f"{path}.json")
        with replacing(target) as partial, partial.open("wb") as file:
            if is_array:
                np.save(file, np.ascontiguousarray(value), allow_pickle=False)
            else:
                file.write(json.dumps(value, default=lambda number: number.item()).encode())


def load[T](kind: type[T], path: Path) -> T:
    """What `save` wrote. The classes come from `kind` and its type hints, never from the files."""
    return cast(T, _load(kind, path))


def _members(value: Any) -> Mapping[str, object] | None:
    """The entries of a value that is saved as a folder."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, sparse.csr_array):
        return {name: np.asarray(getattr(value, name)) for name in _CSR_ARRAYS}
    if isinstance(value, Mapping):
        is_json = all(not isinstance(v, np.ndarray) and _members(v) is None for v in value.values())
        return None if is_json else value
    return None


def _load(kind: Any, path: Path) -> Any:
    if isinstance(kind, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if (file := Path(f"{path}.npy")).exists():
        return np.asarray(np.load(file, mmap_mode="r"))  # np.memmap itself is slow to slice
    if (file := Path(f"{path}.json")).exists():
        value = json.loads(file.read_text())
        return tuple(value) if get_origin(kind) is tuple else value
    if not path.exists():
        return None
    if kind is sparse.csr_array:
        *arrays, shape = (_load(np.ndarray, path / name) for name in _CSR_ARRAYS)
        return sparse.csr_array(tuple(arrays), tuple(shape))
    if is_dataclass(kind):
        hints, build = get_type_hints(kind), cast(Any, kind)
        return build(**{f.name: _load(hints[f.name], path / f.name) for f in fields(kind)})
    entries = (entry for entry in path.iterdir() if entry.suffix != PARTIAL_SUFFIX)
    names = sorted(entry.name if entry.is_dir() else entry.stem for entry in entries)
    return {name: _load(get_args(kind)[1], path / name) for name in names}
