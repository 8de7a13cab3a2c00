"""ISBNs as catalogues and spreadsheets hold them."""

import re
import unicodedata

from stdnum import isbn
from stdnum.exceptions import ValidationError

_BARE = re.compile(r"[0-9]*X?")
_NUMBER = re.compile(r"(?<!\w)(?<!\d\.)\d[\d-]{5,15}[\dX](?!\w)")
_LABEL = re.compile(r"ISBN(?:-?1[03]\b)?")
_DASHES = re.compile("[‐-―−]")
_SPACED_OUT = re.compile(r"[\d\s.,-]+X?")


def isbns(cell: str) -> tuple[str, ...]:
    """Every valid ISBN in a cell, as 13 digits, in order.

    Leading zeros that a spreadsheet dropped are put back if the checksum then agrees.
    A number that it rounded, such as 9.78043902348e+12, is no ISBN.
    """
    if _BARE.fullmatch(cell):
        return (found,) if (found := _checked(cell)) else ()
    cell = _LABEL.sub(" ", _DASHES.sub("-", unicodedata.normalize("NFKC", cell).upper()))
    whole = cell.removesuffix(".0")
    if _SPACED_OUT.fullmatch(whole) and (found := _checked(re.sub(r"[^\dX]", "", whole))):
        return (found,)
    return tuple(dict.fromkeys(filter(None, map(_checked, _NUMBER.findall(cell)))))


def isbn13(cell: str) -> str | None:
    """The first valid ISBN in a cell."""
    return next(iter(isbns(cell)), None)


def _checked(number: str) -> str | None:
    digits = number.replace("-", "")
    # One in ten fillers and rounded numbers, such as 9780440000000, passes the checksum.
    if len(digits) < 7 or len(set(digits)) == 1 or digits.endswith("000000"):
        return None
    try:
        return str(isbn.validate(digits.zfill(10), convert=True))
    except ValidationError:
        return None
