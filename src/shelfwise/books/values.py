"""Parsers of a book's or reader's fields. Each gives None for invalid or implausible text."""

import ast
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

import langcodes

from shelfwise.books.text import clean_text, is_blank

_MIN_YEAR = -3000
_MAX_YEARS_AHEAD = 2
_MAX_PAGES = 50_000
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*(?P<fraction>(?!\1)[.,]0+)?")
_YEAR = re.compile(r"(?<!\d)(\d{4})(?:\d{4})?(?!\d)")
_PAGES = re.compile(r"(\d[\d,.]*) ?(?:p|pp|pages?|s|seiten)\b", re.I)
_YES = frozenset({"1", "1.0", "true", "t", "yes", "y", "available", "in stock", "on shelf"})
_NO = frozenset({"0", "0.0", "false", "f", "no", "n", "unavailable", "out of stock", "withdrawn"})


def number(text: str) -> float | None:
    """A number below 1,000, such as a rating. A comma is read as a decimal separator."""
    try:
        value = float(unicodedata.normalize("NFKC", text).replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in text else None


def whole_number(text: str) -> float | None:
    """A number that has no fraction, so that "1.234" and "1,234" both mean 1234."""
    text = unicodedata.normalize("NFKC", text)
    if grouped := _THOUSANDS.fullmatch(text):
        text = text.removesuffix(grouped["fraction"] or "").replace(grouped[1], "")
    value = number(text)
    return value if value is not None and value.is_integer() else None


def count(text: str) -> float | None:
    return _within(whole_number(text), 0, 1e12)


def pages(text: str) -> float | None:
    """Also from a library's "xii, 320 p. ; 24 cm"."""
    extent = _PAGES.search(text)
    return _within(whole_number(extent[1] if extent else text), 1, _MAX_PAGES)


def year(text: str) -> float | None:
    """From a number, negative before the common era, or from any date or "c1999"."""
    value = whole_number(text)
    if (value is None or value > 9999) and (found := _YEAR.search(text)):
        value = float(found[1])
    return _within(value, _MIN_YEAR, date.today().year + _MAX_YEARS_AHEAD) or None


def average_rating(text: str) -> float | None:
    """Sources write 0 for a book that nobody has rated."""
    return _within(number(text), 0, 100) or None


def series_position(text: str) -> float | None:
    return _within(number(re.sub(r"(?i)^(?:#|book|vol\.?|v\.|no\.?)", "", text)), 0, 100_000)


def age(text: str) -> float | None:
    return _within(number(text), 3, 110)


def yes_or_no(text: str) -> bool | None:
    """A number of copies is a yes, unless it is 0."""
    if text.lower() in _YES | _NO:
        return text.lower() in _YES
    return None if (copies := count(text)) is None else copies > 0


def label(text: str) -> str | None:
    """A categorical value, such as a format, in lower case and with single spaces."""
    return " ".join(clean_text(text).lower().split()) or None


@lru_cache(maxsize=1024)
def language(text: str) -> str | None:
    """The shortest ISO 639 code: "en" for "eng", "en-US" and "English"."""
    if langcodes.tag_is_valid(tag := text.replace("_", "-")):
        return langcodes.Language.get(tag).language
    try:
        return langcodes.find(text).language
    except LookupError:
        return None


def parse_list(cell: str) -> list[str] | None:
    """The items of a cell that holds a JSON or Python list."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return [str(item) for item in ast.literal_eval(cell) if item is not None]
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return None


def split_tags(cell: str, at_commas: bool = False) -> tuple[str, ...]:
    """Splits at commas only if `at_commas`, since a tag may have one: "Holmes, Sherlock"."""
    items = parse_list(cell)
    return clean_tags(re.split("[;|,]" if at_commas else "[;|]", cell) if items is None else items)


def clean_tags(tags: Iterable[str]) -> tuple[str, ...]:
    """In lower case, each once, in order."""
    cleaned = ((label(tag) or "").rstrip(". ") for tag in tags)
    return tuple(dict.fromkeys(tag for tag in cleaned if not is_blank(tag)))


def _within(value: float | None, low: float, high: float) -> float | None:
    return value if value is not None and low <= value <= high else None
