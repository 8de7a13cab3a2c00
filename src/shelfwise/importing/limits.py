"""What one file may hold. Each limit is far above real exports, and checked before memory fills."""

from collections.abc import Mapping

from shelfwise.books import TAG_KINDS
from shelfwise.errors import InputError

MAX_COLUMNS = 5_000
MAX_CELL = 1_000_000
"""Characters in a cell of a column that is kept as it is."""
_MAX_VALUE = 10_000
_MAX_LIST: Mapping[str, int] = dict.fromkeys(("authors", "isbn", *TAG_KINDS), 200_000)
_MAX_RATIO, _ANY_RATIO_BYTES = 100, 64 * 2**20


def max_characters(field: str) -> int:
    """The longest cell of a recognised column."""
    return _MAX_LIST.get(field, _MAX_VALUE)


def check_size(name: str, stored: int, expanded: int, max_file_mb: int) -> None:
    """`stored` bytes of a file, or of its start, hold `expanded` bytes of data."""
    if expanded > _ANY_RATIO_BYTES + _MAX_RATIO * stored:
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
