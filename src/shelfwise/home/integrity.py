"""Finding the files of a release that are missing or cut short."""

import json
from pathlib import Path

import numpy as np

_SIZES = "files.json"


def record_sizes(folder: Path) -> None:
    """Note the size of each file of a finished release. Its SQLite store can be filled again."""
    files = (file for file in folder.rglob("*") if file.is_file())
    sizes = {
        file.relative_to(folder).as_posix(): file.stat().st_size
        for file in files
        if file.name != _SIZES and not file.name.startswith("online.")
    }
    (partial := folder / "files.partial").write_text(json.dumps(sizes, indent=0))
    partial.replace(folder / _SIZES)


def damaged_files(folder: Path) -> list[str]:
    """Paths within a published release's folder."""
    try:
        sizes = json.loads((folder / _SIZES).read_text())
    except (FileNotFoundError, ValueError):
        return [_SIZES]
    return [name for name, size in sizes.items() if _is_damaged(folder / name, size)]


def _is_damaged(file: Path, size: int) -> bool:
    """A purge rewrites some files, so one of another size is sound if its format says so."""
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
    except (OSError, ValueError, EOFError):
        pass
    return True
