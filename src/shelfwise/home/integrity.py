"""Detecting missing or truncated files in a release."""

import json
from pathlib import Path

import numpy as np

from shelfwise.atomic import replacing

_SIZES_FILE = "files.json"


def record_sizes(folder: Path) -> None:
    """Record a finished release's file sizes, except for its rebuildable SQLite online store."""
    sizes = {
        file.relative_to(folder).as_posix(): file.stat().st_size
        for file in folder.rglob("*")
        if file.is_file() and file.name != _SIZES_FILE and not file.name.startswith("online.")
    }
    with replacing(folder / _SIZES_FILE) as partial:
        partial.write_text(json.dumps(sizes, indent=0))


def damaged_files(folder: Path) -> list[str]:
    """The missing or truncated files of a published release, as paths relative to `folder`."""
    try:
        sizes = json.loads((folder / _SIZES_FILE).read_text())
    except FileNotFoundError, ValueError:
        return [_SIZES_FILE]
    return [name for name, size in sizes.items() if _is_damaged(folder / name, size)]


def _is_damaged(file: Path, size: int) -> bool:
    """A purge rewrites some files, so a file whose size changed is checked by its format."""
    try:
        if file.stat().st_size == size:
            return False
        with file.open("rb") as content:
            match file.suffix:
                case ".npy":
                    np.load(file, mmap_mode="r")
                    return False
                case ".parquet":
                    content.seek(-4, 2)
                    return content.read() != b"PAR1"
                case ".csv":
                    return not content.read().endswith(b"\n")
                case ".json":
                    json.load(content)
                    return False
    except OSError, ValueError, EOFError:
        pass
    return True
