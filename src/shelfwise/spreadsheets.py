"""CSV files that are safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TextIO

from shelfwise.atomic import replacing
from shelfwise.errors import InputError

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-\d+(?:\.\d+)?")
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
_AFTER_SEPARATOR = re.compile(r'(?<=[;\t\r\n])(?=[ "]*[=+\-@])')


def escape_formulas(text: str) -> str:
    """The text, with an apostrophe before anything that a spreadsheet could run as a formula."""
    text = _AFTER_SEPARATOR.sub("'", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def write_csv(
    target: Path | TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write UTF-8, with None and NaN as empty cells. A regular file is replaced atomically."""
    if not isinstance(target, Path):
        _write(target, header, rows)
        return
    # A pipe or a device, such as /dev/stdout, is written to and must not be replaced.
    in_place = target.is_symlink() or (target.exists() and not target.is_file())
    try:
        with (
            nullcontext(target) if in_place else replacing(target) as path,
            path.open("w", encoding="utf-8", newline="") as file,
        ):
            _write(file, header, rows)
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror}.") from None


def _write(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        # The writer quotes only its own line end, and a bare carriage return would end the row.
        return escape_formulas(value.replace("\r\n", "\n").replace("\r", "\n"))
    return None if isinstance(value, float) and math.isnan(value) else value
