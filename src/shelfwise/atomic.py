"""Replacing a file atomically, so that a reader, or a hard link to it, never sees a part."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write. It is renamed to `target` if the block succeeds, else deleted."""
    partial = target.with_name(target.name + PARTIAL_SUFFIX)
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
