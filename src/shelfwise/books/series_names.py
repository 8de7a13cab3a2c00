"""Whether two names may be spellings of one series."""

import re
from functools import lru_cache

from shelfwise.books.tags import singular
from shelfwise.books.text import words
from shelfwise.books.titles import series_words

# Added to a series' name, these name another series: "Tides: The Return", "Young Nell Marsh".
_SPIN_OFF = re.compile(
    r"absolute|anthology|before|chapter|comic|companion|complete|crossover|early|edition|file"
    r"|graphic|guide|ii|iii|jr|junior|kid|legend|little|manga|new|next|novella|omnibus|prelude"
    r"|prequel|science|special|super|tale|universe|young"
)


@lru_cache(maxsize=1 << 16)
def name_words(name: str, author_id: str | None = None) -> tuple[str, ...]:
    """Equal for "Aubrey & Maturin Novels" and "Aubrey/Maturin". An author after "/" is dropped."""
    series, _, last = name.rpartition("/")
    if series and "".join(words(last)) == author_id:
        name = series
    return tuple(singular(word) for word in series_words(words(name)) if word != "and")


def is_short_form(short: str, full: str) -> bool:
    """Whether `short` is the start or end of `full`, as "Wallander" is of "Kurt Wallander"."""
    part, whole = name_words(short), name_words(full)
    if not 0 < len(part) < len(whole) or full.count(":") > short.count(":"):
        return False
    if whole[: len(part)] != part and whole[-len(part) :] != part:
        return False
    return not any(map(_SPIN_OFF.fullmatch, set(whole) - set(part)))


def is_spelling(one: str, other: str) -> bool:
    short, full = sorted((one, other), key=lambda name: len(name_words(name)))
    return name_words(short) == name_words(full) or is_short_form(short, full)
