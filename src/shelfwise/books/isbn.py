"""Extraction of valid ISBNs from free text."""

import re
import unicodedata

from stdnum import isbn
from stdnum.exceptions import ValidationError

_DIGITS_ONLY = re.compile(r"[0-9]*X?")
_CANDIDATE = re.compile(r"(?<!\w)(?<!\d\.)\d[\d-]{5,15}[\dX](?!\w)")
_LABEL = re.compile(r"ISBN(?:-?1[03]\b)?")
_DASHES = re.compile("[‐-―−]")
_GROUPED_DIGITS = re.compile(r"[\d\s.,-]+X?")


def isbns(cell: str) -> tuple[str, ...]:
    """Every valid ISBN in a cell, as 13 digits, in order.

    Leading zeros that a spreadsheet dropped are put back if the checksum then agrees.
    A rounded number, such as 9.78043902348e+12, is rejected.
    """
    if _DIGITS_ONLY.fullmatch(cell):
        return (found,) if (found := _validated(cell)) else ()
    cell = _LABEL.sub(" ", _DASHES.sub("-", unicodedata.normalize("NFKC", cell).upper()))
    number = cell.removesuffix(".0")
    if _GROUPED_DIGITS.fullmatch(number) and (found := _validated(re.sub(r"[^\dX]", "", number))):
        return (found,)
    return tuple(dict.fromkeys(filter(None, map(_validated, _CANDIDATE.findall(cell)))))


def isbn13(cell: str) -> str | None:
    """The first valid ISBN in a cell."""
    return next(iter(isbns(cell)), None)


def _validated(number: str) -> str | None:
    digits = number.replace("-", "")
    # One in ten placeholders and rounded numbers, such as 9780440000000, passes the checksum.
    if len(digits) < 7 or len(set(digits)) == 1 or digits.endswith("000000"):
        return None
    try:
        return str(isbn.validate(digits.zfill(10), convert=True))
    except ValidationError:
        return None
