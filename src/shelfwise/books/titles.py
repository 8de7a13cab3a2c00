"""What a title says about its work and its series.

One title cannot show whether "(Loveswept)" is a series or a publisher's line. It only offers
a `Mention`; `shelfwise.importing.series` weighs the mentions of a whole catalogue.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from shelfwise.books.text import words

_SPELLED = [
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
]
_ROMAN = [
    "i",
    "ii",
    "iii",
    "iv",
    "v",
    "vi",
    "vii",
    "viii",
    "ix",
    "x",
    "xi",
    "xii",
    "xiii",
    "xiv",
    "xv",
    "xvi",
    "xvii",
    "xviii",
    "xix",
    "xx",
]
_NUMERALS = {word: n for series in (_SPELLED, _ROMAN) for n, word in enumerate(series, 1)}
_NUMBER = rf"(?P<n>\d{{1,4}}(?:\.\d+)?|{'|'.join(_NUMERALS)})(?P<last> ?[-–&] ?#?\d+)?(?![\w'])"
_PART = r"vol(?:ume)?s?|v|part|pt|tome|tomo|band|bd|teil|том|часть"
_LABEL = rf"(?P<label>#|\b(?:{_PART}|books?|bk|no|nr|number|episode|libro|livre|книга)\b\.?)"

_NUMBERED = re.compile(rf"{_LABEL}\s*#?{_NUMBER}", re.I)
_TRAILING_NUMBER = re.compile(r"(?P<label>[,;]|(?<=[^\d\s]) )\s*(?P<n>\d{1,4})(?P<last>)\.?$")
_IS_PART = re.compile(rf"(?:{_PART})\.?", re.I)
_OF_SERIES = re.compile(r"\s*(?:of|in)\s+(?=\D)", re.I)
_BRACKET = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)(?:[)\]]|$)")
_INNER_BRACKET = re.compile(r"\s*\([^()]*\)?")
_SUBTITLE = re.compile(r"\s*(?::|;| -+ |--|—|,? [Oo]r,|, [Oo]r )\s*")
_ARTICLE_LAST = re.compile(r", (?:the|an?)$", re.I)
_ARTICLES = frozenset({"the", "a", "an"})

_KINDS = {
    "set": r"box(?:ed)? ?set|boxed|omnibus|\w+ (?:book|volume|vol) set|books in (?:1|one)|bundle",
    "guide": r"study guides?|cliffs? ?notes|spark ?notes|(?:york|monarch|max|book) ?notes"
    r"|(?:readers?|teachers?|reading) (?:guide|companion)|summary (?:of|and)|workbook",
    "adaptation": r"graphic novel|screenplay|shooting script|colou?ring book|pop up|calendar",
}
_KIND = re.compile("|".join(rf"\b(?P<{kind}>{pattern})\b" for kind, pattern in _KINDS.items()))
_EMPTY_SUBTITLE = re.compile(
    r"(?:\w+ ){0,4}(?:novel|mystery|thriller|edition|ed|tie in)|novel (?:of|about) .*"
    r"|memoir|stories|roman|romanzo|novela|biography|autobiography|true story|play|poems|essays"
)
_GERMAN_GENRE = re.compile(r"\. (?:Roman|Erzählungen|Sonderausgabe)\.?$")
_SERIES_WORDS = frozenset(
    [
        "adventure",
        "adventures",
        "book",
        "books",
        "chronicle",
        "chronicles",
        "cycle",
        "mysteries",
        "mystery",
        "novel",
        "novels",
        "quartet",
        "saga",
        "sequence",
        "ser",
        "serie",
        "series",
        "thriller",
        "thrillers",
        "trilogy",
    ]
)


@dataclass(frozen=True, slots=True)
class Mention:
    """A name beside a title, which may be a series."""

    name: str
    key: str
    position: float | None
    certain: bool = False
    """It was given as a series, or written `(Series, #3)`."""
    given: bool = False

    @property
    def sounds_like_a_series(self) -> bool:
        return not _SERIES_WORDS.isdisjoint(set(words(self.name)) - {"book", "books"})


@dataclass(frozen=True, slots=True)
class Title:
    """`stem`, `subtitle` and `marks` are keys: equal for all spellings, and not for showing."""

    stem: str
    subtitle: str
    marks: str
    """Volume numbers, and whether this is a set, a guide or an adaptation. Editions agree."""
    mentions: tuple[Mention, ...]
    position: float | None
    """A place in a series that goes unnamed, as in "(Book 2)"."""

    @property
    def key(self) -> str:
        return f"{self.stem}{self.subtitle.replace(' ', '')}|{self.marks}"

    @property
    def number(self) -> float | None:
        """Which of several books of this very title it would be, as in "Saga (Saga, #2)"."""
        return next((m.position for m in self.mentions if m.key == self.stem), self.position)


def parse_title(title: str) -> Title:
    text = title if title.isascii() else unicodedata.normalize("NFKC", title)
    mentions: list[Mention] = []
    marks: set[str] = set()
    position = None
    # A bracket that opens a title is part of it: "(Un)arranged Marriage".
    if asides := _BRACKET.findall(text, 1):
        text = text[0] + _BRACKET.sub(" ", text[1:])
    for aside in asides:
        mention, aside_marks = _read_aside(aside)
        marks.update(aside_marks)
        if mention.key:
            mentions.append(mention)
        position = position if mention.key else mention.position or position

    if numbered := _NUMBERED.search(text, 1):
        text, mention, mark = _read_numbered(text, numbered)
        marks.update(mark)
        mentions += [mention] if mention.key else []
    head, *rest = _SUBTITLE.split(_GERMAN_GENRE.sub("", text).strip())
    stem = _significant(_ARTICLE_LAST.sub("", head))
    parts = [" ".join(_significant(part)) for part in rest]
    marks.update(_kinds(" ".join([*stem, *parts])))
    subtitle = " ".join(part for part in parts if part and not _EMPTY_SUBTITLE.fullmatch(part))
    key = "".join(stem) or "".join(title.split())
    return Title(key, subtitle, " ".join(sorted(marks)), tuple(mentions), position)


def given_series(cell: str, position: float | None) -> Mention | None:
    """A series column's value. It may hold the position too: "Discworld ; 3", "Discworld #3"."""
    mention, _ = _read_aside(cell)
    if not mention.key or (not re.search(r"[#,;]", cell) and not _NUMBERED.search(cell)):
        mention = Mention(cell, series_key(cell), None)
    place = mention.position if position is None else position
    return (
        Mention(mention.name, mention.key, place, certain=True, given=True) if mention.key else None
    )


def series_key(name: str) -> str:
    """Equal for "A Miss Marple Mystery" and "Miss Marple Series"."""
    every = _significant(name)
    return "".join([w for w in every if w not in _SERIES_WORDS and w not in _ARTICLES] or every)


def series_ids(key: str, author_id: str | None) -> tuple[str, str]:
    """The id of this author's own series of that name, and of a series that anyone may add to."""
    return f"{key}|{author_id or ''}", key


@lru_cache(maxsize=1 << 16)
def _read_aside(aside: str) -> tuple[Mention, frozenset[str]]:
    text = _INNER_BRACKET.sub("", aside).strip()
    marks = _kinds(" ".join(words(aside)))
    found = _NUMBERED.search(text) or _TRAILING_NUMBER.search(text)
    if not found:
        return _mention(text, None), frozenset(marks)
    name, after = text[: found.start()], text[found.end() :]
    if not name and (of := _OF_SERIES.match(after)):
        name = after[of.end() :]
    if found["last"]:
        marks.add("set")
    elif not name and _IS_PART.fullmatch(found["label"]):
        marks.add(f"{_value(found):g}")
    if part := re.search(rf"\bpart {_NUMBER}", after, re.I):
        marks.add(f"part{_value(part):g}")
    position = None if found["last"] else _value(found)
    return _mention(name, position, certain=found["label"] == "#"), frozenset(marks)


def _read_numbered(text: str, found: re.Match[str]) -> tuple[str, Mention, set[str]]:
    """Take "Vol. 2" and its like out of a title. Gives the rest, the series and the marks."""
    before, after = text[: found.start()], text[found.end() :]
    position = None if found["last"] else _value(found)
    *title, name = _SUBTITLE.split(before.rstrip(" ,"))
    if title and not name and (of := _OF_SERIES.match(after)):
        # "Eldest: Book Two of Inheritance" has a title of its own, which needs no number.
        return ": ".join(title), _mention(after[of.end() :], position), set()
    mark = f"{_value(found):g}{''.join((found['last'] or '').split())}"
    series = name if found["label"] == "#" and name else [*title, name][0]
    return f"{before.rstrip(' ,:')}: {after}", _mention(series, position), {mark}


def _mention(name: str, position: float | None, certain: bool = False) -> Mention:
    name = " ".join(name.strip(" ,;:.-/").split())
    return Mention(name, series_key(name), position, certain)


def _value(found: re.Match[str]) -> float:
    # Matching without case lets a Turkish dotless i pass for a Roman numeral.
    number = found["n"]
    return float(number if number[0].isdigit() else _NUMERALS["".join(words(number))])


def _kinds(plain: str) -> set[str]:
    return {str(found.lastgroup) for found in _KIND.finditer(plain)}


def _significant(text: str) -> list[str]:
    every = words(text)
    return every[1:] if len(every) > 1 and every[0] in _ARTICLES else every
