"""What a title says about its work and its series.

One title cannot show whether "(Loveswept)" is a series or a publisher's line. It only offers
a `Mention`; `shelfwise.importing.series` weighs the mentions of a whole catalogue.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from shelfwise.books.names import signature
from shelfwise.books.text import words

# Numbers: "#3", "Book Three", "Vol. III". With a `last`, a range, as in "#1-3".
_SPELLED = "one two three four five six seven eight nine ten eleven twelve"
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx"
_NUMERALS = {word: n for run in (_SPELLED, _ROMAN) for n, word in enumerate(run.split(), 1)}
_NUMBER = rf"(?P<n>\d{{1,4}}(?:\.\d+)?|{'|'.join(_NUMERALS)})(?P<last> ?[-–&] ?#?\d+)?(?![\w'])"
_PART = r"vol(?:ume)?s?|part|pt|tome|tomo|band|bd|teil|том|часть"
# "No One" and "V.I." are no numbers.
_BEFORE_DIGITS = r"(?:v|no|nr)(?=\.?\s*\d)"
_LABEL = rf"(?P<label>#|\b(?:{_PART}|{_BEFORE_DIGITS}|books?|bk|episode|libro|livre|книга)\b\.?)"

_NUMBERED = re.compile(rf"{_LABEL}\s*#?{_NUMBER}", re.I)
_TRAILING_NUMBER = re.compile(
    r"(?P<label>^|[,;]|(?<=[^\d\s]) (?!19\d\d|20\d\d))\s*(?P<n>\d{1,4})(?P<last>)\.?$"
)
_IS_PART = re.compile(rf"(?:{_PART}|v)\.?", re.I)

# Libraries put the author before a series: "Quill, Ada, 1947- Tides, bk. 3".
_AUTHOR_HEADING = re.compile(
    r"^[\w'-]+, (?!Vol|No|Bk|Pt)[A-Z][\w ]+(?:\.|\.?, \d{4}-\d*\.?) (?=[A-Z])"
)
_OF_SERIES = re.compile(r"\s*(?:of|in)\s+(?=\D)", re.I)
_BRACKET = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)(?:[)\]]|$)")
_INNER_BRACKET = re.compile(r"\s*\([^()]*\)?")
_SUBTITLE = re.compile(r"(?::| ;| -+ |--|—)\s*")
_SECOND_TITLE = re.compile(r"(?:[:;,] +[Oo]r\b| [Oo]r,)[^:]*")
_SIGNS_IN_NAMES = re.compile(r"(?<=\b[CFJ])(?:\+\+|#)")
_ARTICLE_LAST = re.compile(r", ?(?:the|an?)\s*$", re.I)
_ARTICLES = frozenset({"the", "a", "an"})

# Books that share a title with a work and are something else.
_KINDS = {
    "set": r"box(?:ed)? ?set|boxed|omnibus|(?:book|volume|vol) set|books in (?:1|one)|bundle",
    "guide": r"study guides?|cliffs? ?notes|spark ?notes|(?:york|monarch|max|book) ?notes"
    r"|(?:readers?|teachers?|reading) (?:guide|companion)|summary (?:of|and)|workbook",
    "adaptation": r"graphic novel|screenplay|shooting script|colou?ring book|pop up|calendar"
    r"|stage play|dramati[sz]ation",
}
_ANY_KIND = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items())
_KIND = re.compile(rf"\b(?:{_ANY_KIND})\b")

# Subtitles that one edition has and the next leaves out.
_EMPTY_SUBTITLE = re.compile(
    r"(?:\w+ ){0,4}(?:novel|mystery|thriller|ed|tie in)|novel (?:of|about) .*|\D*\bedition\b\D*"
    r"|\w+ anniversary edition.*"
    r"|memoir|stories|roman|romanzo|novela|biography|autobiography|true story|play|poems|essays"
)
_TRAILING_NOTE = re.compile(
    r"(?:\. (?:Roman|Erzählungen|Sonderausgabe)| Board Book| Large Print)\.?$"
)
_DESCRIBES = re.compile(
    r"(?!.*(?:guide|companion|journal))(?:an?|with|the (?:\w+ )?(?:story|life|account) of) ", re.I
)

# Words that show a name to be a series', and that its spellings differ in.
_SERIES_WORD = re.compile(
    r"adventures?|chronicles?|cycle|myster(?:y|ies)|novels?|quartet|saga|sequence|ser(?:ies?)?"
    r"|thrillers?|trilogy"
)
_SERIES_CUE = re.compile(rf"\b(?:tales of|{_SERIES_WORD.pattern})\b", re.I)
_FILLERS = _ARTICLES | {"book", "books", "of"}
_NAMES_A_SERIES = re.compile(r"an? (?:\S+ ){1,5}(?:mystery|novel|thriller|adventure)", re.I)


@dataclass(frozen=True, slots=True)
class Mention:
    """A name beside a title, which may be a series."""

    name: str
    key: str
    position: float | None
    certain: bool = False
    """It is given, or written `(Series, #3)`."""
    given: bool = False
    """It comes from a series column, which nothing overrules."""
    prefix: bool = False
    """It is what stands before a colon, and so most likely just the title."""

    @property
    def sounds_like_a_series(self) -> bool:
        return any(map(_SERIES_WORD.fullmatch, words(self.name)))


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
    descriptive: bool
    """The subtitle says what the book is like ("A Life"), not which of several it is."""

    @property
    def key(self) -> str:
        return f"{self.stem}{self.subtitle.replace(' ', '')}|{self.marks}"

    @property
    def number(self) -> float | None:
        """Which of several books of this very title it would be, as in "Saga (Saga, #2)"."""
        own = (m.position for m in self.mentions if m.key == self.stem and not m.prefix)
        return next(own, self.position)


def parse_title(title: str) -> Title:
    text = title if title.isascii() else unicodedata.normalize("NFKC", title)
    if "+" in text or "#" in text:
        text = _SIGNS_IN_NAMES.sub(lambda sign: "sharp" if sign[0] == "#" else "plusplus", text)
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

    numbered = _NUMBERED.search(text, 1)
    # "The No. 1 Ladies' Detective Agency" is not the first of "The".
    if numbered and text[: numbered.start()].strip().lower() not in _ARTICLES:
        text, mention, mark = _read_numbered(text, numbered)
        marks.update(mark)
        mentions += [mention] if mention.key else []
    text = _SECOND_TITLE.sub("", _TRAILING_NOTE.sub("", text)).strip() or text
    head, *rest = _SUBTITLE.split(text)
    stem = _significant(_ARTICLE_LAST.sub("", head))
    key = "".join(stem) or "".join(title.split())
    parts = [" ".join(_significant(part)) for part in rest]
    marks.update(_kinds(" ".join([*stem, *parts])))
    # Some catalogues say the title twice.
    telling = (part for part in dict.fromkeys(parts) if part and part != " ".join(stem))
    subtitle = " ".join(part for part in telling if not _EMPTY_SUBTITLE.fullmatch(part))
    descriptive = bool(rest and _DESCRIBES.match(rest[0]))
    if rest and _NAMES_A_SERIES.fullmatch(rest[-1]):
        mentions.append(_mention(rest[-1].split(maxsplit=1)[1], None))
    elif subtitle and not descriptive:
        mentions.append(Mention(head.strip(), _series_key(stem), None, prefix=True))
    return Title(key, subtitle, " ".join(sorted(marks)), tuple(mentions), position, descriptive)


@lru_cache(maxsize=1)
def parse_titles(titles: frozenset[str]) -> Mapping[str, Title]:
    """A catalogue's titles. Two stages of a build ask for them, so the last answer is kept."""
    return {title: parse_title(title) for title in titles}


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
    return _series_key(_significant(name))


def _series_key(every: list[str]) -> str:
    return "".join([w for w in every if not (w in _FILLERS or _SERIES_WORD.fullmatch(w))] or every)


def series_ids(key: str, author_id: str | None) -> tuple[str, str]:
    """The id of this author's own series of that name, and of a series that anyone may add to."""
    return f"{key}|{author_id or ''}", key


@lru_cache(maxsize=1 << 16)
def _read_aside(aside: str) -> tuple[Mention, frozenset[str]]:
    text = _AUTHOR_HEADING.sub("", _INNER_BRACKET.sub("", aside).strip())
    marks = _kinds(" ".join(words(aside)))
    found = _NUMBERED.search(text) or _TRAILING_NUMBER.search(text)
    if not found:
        return _mention(text, None), frozenset(marks)
    name, after = text[: found.start()], text[found.end() :]
    if not name and (of := _OF_SERIES.match(after)):
        name = after[of.end() :]
    elif not name and len(words(after)) > 1 and found["label"].lower().startswith("no"):
        return _mention(text, None), frozenset(marks)  # "No. 1 Ladies' Detective Agency"
    if found["last"]:
        marks.add("set")
    elif not name and (_IS_PART.fullmatch(found["label"]) or (text.isdigit() and len(text) < 3)):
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
    if title and not after and found["label"].lower() == "book" and _SERIES_CUE.search(name):
        return ": ".join(title), _mention(name, position), set()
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


def is_another_book(
    title: str, authors: Sequence[str], new_title: str, new_authors: Sequence[str]
) -> bool:
    """Whether a book id was reused. A correction keeps the main title, or one of the authors."""
    if title == new_title or not (authors and new_authors):
        return False
    shares_an_author = not set(map(signature, authors)).isdisjoint(map(signature, new_authors))
    return not shares_an_author and parse_title(title).stem != parse_title(new_title).stem
