"""Parsing of timestamps in the formats that exports use."""

import warnings
from datetime import timedelta
from functools import partial

import pandas as pd

from shelfwise.errors import InputError

# `a` and `b` are the day and the month, in either order.
_NUMERIC_DATE = (
    r"^(?P<a>\d\d?)(?P<sep>[/.-]) ?(?P<b>\d\d?)[/.-] ?(?P<year>\d{4}|\d\d)\b,?(?P<rest>.*)"
)
_EARLIEST = pd.Timestamp("1900-01-01", tz="UTC")
_SPREADSHEET_DAYS_TO_1970 = 25_569
_DAY_SECONDS = 86_400


def parse_times(cells: pd.Series, source: str, day_first: bool | None) -> pd.Series:
    """UTC times, NaT where invalid or in the future. A time without a zone is taken as UTC.

    Raises InputError if nothing in the column shows whether the day or the month comes first.
    """
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct, dtype=object)
    numbers = pd.to_numeric(texts.where(~texts.str.fullmatch(r"(?:19|20)\d{6}")), errors="coerce")
    date_texts = texts[numbers.isna()]
    parts = date_texts.str.extract(_NUMERIC_DATE).dropna()
    if day_first is None and (day_first := _infer_day_first(parts)) is None:
        example = texts[parts.index[parts.a.astype(int) != parts.b.astype(int)][0]]
        raise InputError(
            f"{source}, line {cells.index[cells == example][0]}: {example!r} could have the day "
            "or the month first, and the other dates do not settle it. Set source.day_first to "
            "true or false in shelfwise.toml, or write dates as 2024-01-31."
        )
    date_texts.update(_to_iso(parts, day_first))
    times = pd.concat([_from_numbers(numbers.dropna()), _from_text(date_texts)]).sort_index()
    latest = pd.Timestamp.now("UTC") + timedelta(days=1)
    return times.where(times.between(_EARLIEST, latest)).take(codes).set_axis(cells.index)


def _infer_day_first(parts: pd.DataFrame) -> bool | None:
    first, second = parts.a.astype(int), parts.b.astype(int)
    days_first = (first.between(13, 31) & (second <= 12)).any()
    months_first = (second.between(13, 31) & (first <= 12)).any()
    if days_first != months_first:
        return bool(days_first)
    # Dates with full stops always have the day first.
    return True if ((parts.sep == ".") | (first == second)).all() else None


def _to_iso(parts: pd.DataFrame, day_first: bool) -> pd.Series:
    day, month = (parts.a, parts.b) if day_first else (parts.b, parts.a)
    this_year = f"{pd.Timestamp.now():%y}"
    century = parts.year.map(lambda y: "" if len(y) == 4 else "20" if y <= this_year else "19")
    return century + parts.year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts.rest


def _from_numbers(numbers: pd.Series) -> pd.Series:
    """Spreadsheet days, or Unix time in s to ns. After 1973 the magnitude gives the unit."""
    numbers = numbers.astype(float)
    days = numbers.where(numbers.between(1e4, 1e5)) - _SPREADSHEET_DAYS_TO_1970
    seconds = (days * _DAY_SECONDS).round()
    for per_second in (1, 1e3, 1e6, 1e9):
        seconds = seconds.fillna((numbers / per_second).where(lambda s: s.between(1e8, 5e9)))
    micros = (seconds * 1e6).round().astype("Int64")
    return pd.to_datetime(micros, unit="us", utc=True).dt.as_unit("us")


def _from_text(texts: pd.Series) -> pd.Series:
    # With no year, the parsers would supply one; and they read "now" as a time.
    dated = texts.where(texts.str.contains(r"\d{4}|\d[ -][^\W\d]{3,}[ -]\d\d"))
    parse = partial(pd.to_datetime, utc=True, errors="coerce")
    times = parse(dated, format="ISO8601")
    # American exports. The lenient parser would read them too, but slowly.
    for time_format in ("%I:%M:%S %p", "%I:%M %p"):
        times = times.fillna(parse(dated[times.isna()], format=f"%Y-%m-%d {time_format}"))
    # The lenient parser would accept 2020-13-01 by swapping the month and the day.
    rest = dated[times.isna()].dropna()
    rest = rest[~rest.str.match(r"\d{4}\D(?:1[3-9]|[2-9]\d)\D")]
    with warnings.catch_warnings(action="ignore"):
        lenient = parse(rest, format="mixed")
    return times.fillna(lenient).dt.as_unit("us")
