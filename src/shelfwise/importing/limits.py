"""Limits on an input file. Each is far above real exports, and is checked before memory fills."""

from shelfwise.books import TAG_KINDS
from shelfwise.errors import InputError

MAX_COLUMNS = 5_000
MAX_CELL = 1_000_000
"""Characters in a cell of an unrecognised column, or in a description with its markup."""
MAX_DESCRIPTION = 10_000
"""Characters that are kept of a description's text."""
_MAX_RATIO, _SLACK_BYTES = 100, 64 * 2**20


def max_characters(field: str) -> int:
    """The longest cell of a recognised column."""
    if field == "description":
        return MAX_CELL
    return 200_000 if field in ("authors", "isbn", *TAG_KINDS) else 10_000


def check_size(name: str, stored: int, expanded: int, max_file_mb: int) -> None:
    """Guard against decompression bombs and huge files: `stored` bytes expand to `expanded`."""
    if expanded > _SLACK_BYTES + _MAX_RATIO * stored:
        raise InputError(
            f"{name} expands to over {_MAX_RATIO} times its size, which no real export does. If it "
            "is one, save it as an uncompressed CSV file."
        )
    if expanded > max_file_mb * 2**20:
        raise InputError(
            f"{name} holds over {max_file_mb:,} MB of data. Leave out the columns that Shelfwise "
            "does not need, or raise source.max_file_mb if this machine has the memory."
        )


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS:,} columns. Export only those needed.")
