"""Parsing of a title into keys that identify its work, and mentions of possible series.

One title cannot show whether "(Loveswept)" is a series or an imprint, so it only yields a
`SeriesMention`. `shelfwise.importing.series` decides from the mentions of the whole catalogue.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from shelfwise.books.names import initial_and_surname
from shelfwise.books.text import words
from shelfwise.books.volumes import NUMBERS, first_number, volume_numbers

_PART_WORDS = r"vol(?:ume)?s?|part|pt|tome|tomo|band|bd|teil|том|часть"
# "No One" and "V.I." are not numbers.
_BEFORE_DIGITS = r"(?:v|no|nr)(?=\.?\s*\d)"
_LABEL = (
    rf"(?P<label>#|\b(?:{_PART_WORDS}|{_BEFORE_DIGITS}|books?|bks?|episode|libro|livre|книга)\b\.?)"
)

_NUMBERED = re.compile(rf"{_LABEL}\s*#?{NUMBERS}", re.I)
_TRAILING_NUMBER = re.compile(
    r"(?P<label>^|[,;]|(?<=[^\d\s])(?<! in)(?<! [Tt]o) (?!19\d\d|20\d\d))"
    r"\s*(?P<n>\d{1,4})(?P<last>)\.?$"
)
_PART_LABEL = re.compile(rf"(?:{_PART_WORDS}|v)\.?", re.I)

# Libraries put the author before a series: "Quill, Ada, 1947- Tides, bk. 3".
_AUTHOR_HEADING = re.compile(
    r"^[\w'-]+, (?!Vol|No|Bk|Pt)[A-Z][\w ]+(?:\.|\.?, \d{4}-\d*\.?) (?=[A-Z])"
)
# Between the series of one bracket: "(Death, #1; Discworld, #4)".
_NEXT_SERIES = re.compile(r"(#[\d.-]+)(?:[;,] *|  )(?=[^\W\d][^#;]*#\d)")
_OF_SERIES = re.compile(r"\s*(?:of|in)\s+(?=\D)", re.I)
_BRACKET = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)(?:[)\]]|$)")
_INNER_BRACKET = re.compile(r"\s*\([^()]*\)?")
_SUBTITLE_SEPARATOR = re.compile(r"(?::| ;| -+ |--|—)\s*")
_ALTERNATIVE_TITLE = re.compile(r"(?:[:;,] +[Oo]r\b| [Oo]r,)[^:]*")
_SHARP_OR_PLUSPLUS = re.compile(r"(?<=\b[CFJ])(?:\+\+|#)", re.I)
_ARTICLE_LAST = re.compile(r", ?(?:the|an?)\s*$", re.I)
_ARTICLES = frozenset({"the", "a", "an"})

# Derivative books, which share a work's title but are separate works.
_DERIVATIVE_KINDS = {
    "set": r"box(?:ed)? ?set|boxed|omnibus|(?:book|volume|vol) set|books in (?:1|one)|bundle",
    "guide": r"study guides?|cliffs? ?notes|spark ?notes|(?:york|monarch|max|book) ?notes"
    r"|(?:readers?|teachers?|reading) (?:guide|companion)|summary (?:of|and)|workbook",
    "adaptation": r"graphic novel|screenplay|shooting script|colou?ring book|pop up|calendar"
    r"|stage play|dramati[sz]ation",
}
_ANY_KIND = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _DERIVATIVE_KINDS.items())
_DERIVATIVE = re.compile(rf"\b(?:{_ANY_KIND})\b")

# Subtitles that vary between editions of one work, and are ignored.
_GENERIC_SUBTITLE = re.compile(
    r"(?:\w+ ){0,4}(?:novel|mystery|thriller|ed|tie in)|novel (?:of|about) .*|\D*\bedition\b\D*"
    r"|\w+ anniversary edition.*"
    r"|memoir|stories|roman|romanzo|novela|biography|autobiography|true story|play|poems|essays"
)
_TRAILING_NOTE = re.compile(
    r"(?:\. (?:Roman|Erzählungen|Sonderausgabe)| Board Book| Large Print)\.?$"
)
_DESCRIPTIVE_SUBTITLE = re.compile(
    r"(?!.*(?:guide|companion|journal))(?:an?|with|the (?:\w+ )?(?:story|life|account) of) ", re.I
)

# Words that mark a name as a series. They vary between its spellings, so its key omits them.
_SERIES_WORD = re.compile(
    r"adventures?|chronicles?|cycle|myster(?:y|ies)|novels?|quartet|saga|sequence|ser(?:ies?)?"
    r"|thrillers?|trilogy"
)
_SERIES_CUE = re.compile(rf"\b(?:tales of|{_SERIES_WORD.pattern})\b", re.I)
_SERIES_STOP_WORDS = _ARTICLES | {"book", "books", "of"}
_SERIES_SUBTITLE = re.compile(r"an? (?:\S+ ){1,5}(?:mystery|novel|thriller|adventure)", re.I)


@dataclass(frozen=True, slots=True)
class SeriesMention:
    """A name, in a title or a series column, that may be a series."""

    name: str
    key: str
    position: float | None
    explicit: bool = False
    """It comes from a series column, or is written `(Series, #3)`."""
    from_column: bool = False
    """It comes from a series column, which takes precedence over titles."""
    is_prefix: bool = False
    """It is only the text before a subtitle, which is usually the main title."""
    volumes: tuple[float, ...] = ()
    """The volumes of a set, as in "#1-3". A set has no `position`."""

    @property
    def is_numbered(self) -> bool:
        return self.position is not None or bool(self.volumes)

    @property
    def has_series_word(self) -> bool:
        return any(map(_SERIES_WORD.fullmatch, words(self.name)))


@dataclass(frozen=True, slots=True)
class ParsedTitle:
    """`main`, `subtitle` and `qualifiers` are normalised keys, not text for display."""

    main: str
    subtitle: str
    qualifiers: str
    """Volume numbers, "set", "guide" and "adaptation". Editions of one work have the same."""
    mentions: tuple[SeriesMention, ...]
    position: float | None
    """The position in an unnamed series, as in "(Book 2)"."""
    descriptive: bool
    """The subtitle describes the book ("A Life") rather than naming one part of a series."""
    volumes: tuple[float, ...] = ()
    """The volumes of an unnamed series that a set has, as in "(Books 1-3)"."""

    @property
    def key(self) -> str:
        return f"{self.main}{self.subtitle.replace(' ', '')}|{self.qualifiers}"

    @property
    def volume(self) -> float | None:
        """The volume number among books with this main title, as in "Saga (Saga, #2)"."""
        positions = (m.position for m in self.mentions if m.key == self.main and not m.is_prefix)
        return next(positions, self.position)


def with_signs_spelt(text: str) -> str:
    """With "C#" as "Csharp" and "C++" as "Cplusplus", which differ without their punctuation."""
    if "+" not in text and "#" not in text:
        return text
    return _SHARP_OR_PLUSPLUS.sub(lambda sign: "sharp" if sign[0] == "#" else "plusplus", text)


def parse_title(title: str) -> ParsedTitle:
    text = title if title.isascii() else unicodedata.normalize("NFKC", title)
    text = with_signs_spelt(text)
    mentions: list[SeriesMention] = []
    qualifiers: set[str] = set()
    position: float | None = None
    volumes: tuple[float, ...] = ()
    # A bracket that opens a title is part of it: "(Un)arranged Marriage".
    if notes := _BRACKET.findall(text, 1):
        text = text[0] + _BRACKET.sub(" ", text[1:])
    for note in chain.from_iterable(map(_split_series, notes)):
        mention, note_qualifiers = _parse_bracketed(note)
        qualifiers.update(note_qualifiers)
        if mention.key:
            mentions.append(mention)
        else:
            position, volumes = mention.position or position, mention.volumes or volumes

    numbered = _NUMBERED.search(text, 1)
    # "The No. 1 Ladies' Detective Agency" is not volume 1 of a series named "The".
    if numbered and text[: numbered.start()].strip().lower() not in _ARTICLES:
        text, mention, qualifier = _parse_numbered(text, numbered)
        qualifiers.update(qualifier)
        mentions += [mention] if mention.key else []
    text = _ALTERNATIVE_TITLE.sub("", _TRAILING_NOTE.sub("", text)).strip() or text
    head, *rest = _SUBTITLE_SEPARATOR.split(text)
    main_words = _words_without_article(_ARTICLE_LAST.sub("", head))
    key = "".join(main_words) or "".join(title.split())
    parts = [" ".join(_words_without_article(part)) for part in rest]
    qualifiers.update(_derivative_kinds(" ".join([*main_words, *parts])))
    # Some catalogues repeat the title as a subtitle.
    distinct = (part for part in dict.fromkeys(parts) if part and part != " ".join(main_words))
    subtitle = " ".join(part for part in distinct if not _GENERIC_SUBTITLE.fullmatch(part))
    descriptive = bool(rest and _DESCRIPTIVE_SUBTITLE.match(rest[0]))
    if rest and _SERIES_SUBTITLE.fullmatch(rest[-1]):
        mentions.append(_mention(rest[-1].split(maxsplit=1)[1], None))
    elif subtitle and not descriptive:
        mentions.append(SeriesMention(head.strip(), _series_key(main_words), None, is_prefix=True))
    return ParsedTitle(
        key, subtitle, " ".join(sorted(qualifiers)), tuple(mentions), position, descriptive, volumes
    )


@lru_cache(maxsize=1)
def parse_titles(titles: frozenset[str]) -> Mapping[str, ParsedTitle]:
    """A catalogue's titles. The last result is cached, because two stages of a build need it."""
    return {title: parse_title(title) for title in titles}


def parse_series_cell(cell: str, position: float | None) -> tuple[SeriesMention, ...]:
    """A series column's value: "Discworld", "Discworld ; 3" or "Discworld #4; Death #1".

    `position` is that in the first series.
    """
    mentions = []
    for part in _split_series(cell):
        mention, _ = _parse_bracketed(part)
        if not mention.key or (not re.search(r"[#,;]", part) and not _NUMBERED.search(part)):
            mention = SeriesMention(part, series_key(part), None)
        if position is not None:
            mention, position = replace(mention, position=position, volumes=()), None
        mentions += [replace(mention, explicit=True, from_column=True)] if mention.key else []
    return tuple(mentions)


def _split_series(text: str) -> list[str]:
    return _NEXT_SERIES.sub("\\1\0", text).split("\0") if text.count("#") > 1 else [text]


def series_key(name: str) -> str:
    """Equal for "A Miss Marple Mystery" and "Miss Marple Series"."""
    return _series_key(_words_without_article(name))


def series_words(tokens: list[str]) -> list[str]:
    """The words that identify a series: not "the", "series" or "trilogy"."""
    significant = [w for w in tokens if not (w in _SERIES_STOP_WORDS or _SERIES_WORD.fullmatch(w))]
    return significant or tokens


def _series_key(tokens: list[str]) -> str:
    return "".join(series_words(tokens))


def series_ids(key: str, author_id: str | None) -> tuple[str, str]:
    """The two ids that a series may have: one specific to this author, and one for any author."""
    return f"{key}|{author_id or ''}", key


@lru_cache(maxsize=1 << 16)
def _parse_bracketed(note: str) -> tuple[SeriesMention, frozenset[str]]:
    """The series mention and the qualifiers in a bracketed note. The mention's key may be ""."""
    text = _AUTHOR_HEADING.sub("", _INNER_BRACKET.sub("", note).strip())
    qualifiers = _derivative_kinds(" ".join(words(note)))
    match = _NUMBERED.search(text) or _TRAILING_NUMBER.search(text)
    if not match:
        return _mention(text, None), frozenset(qualifiers)
    name, after = text[: match.start()], text[match.end() :]
    if not name and (of := _OF_SERIES.match(after)):
        name = after[of.end() :]
    elif not name and len(words(after)) > 1 and match["label"].lower().startswith("no"):
        return _mention(text, None), frozenset(qualifiers)  # "No. 1 Ladies' Detective Agency"
    if match["last"]:
        qualifiers.add("set")
    elif not name and (_PART_LABEL.fullmatch(match["label"]) or (text.isdigit() and len(text) < 3)):
        qualifiers.add(f"{first_number(match):g}")
    if part := re.search(rf"\bpart {NUMBERS}", after, re.I):
        qualifiers.add(f"part{first_number(part):g}")
    return _mention(name, match, explicit=match["label"] == "#"), frozenset(qualifiers)


def _parse_numbered(text: str, match: re.Match[str]) -> tuple[str, SeriesMention, set[str]]:
    """Remove a number such as "Vol. 2". Returns the remaining title, series and qualifiers."""
    before, after = text[: match.start()], text[match.end() :]
    *title, name = _SUBTITLE_SEPARATOR.split(before.rstrip(" ,"))
    if title and not name and (of := _OF_SERIES.match(after)):
        # "Eldest: Book Two of Inheritance" has a title of its own, which needs no number.
        return ": ".join(title), _mention(after[of.end() :], match), set()
    if title and not after and match["label"].lower() == "book" and _SERIES_CUE.search(name):
        return ": ".join(title), _mention(name, match), set()
    qualifier = f"{first_number(match):g}{''.join((match['last'] or '').split())}"
    series = name if match["label"] == "#" and name else [*title, name][0]
    return f"{before.rstrip(' ,:')}: {after}", _mention(series, match), {qualifier}


def _mention(name: str, numbers: re.Match[str] | None, explicit: bool = False) -> SeriesMention:
    name = " ".join(name.strip(" ,;:.-/").split())
    volumes = volume_numbers(numbers) if numbers and numbers["last"] else ()
    position = first_number(numbers) if numbers and not volumes else None
    return SeriesMention(name, series_key(name), position, explicit, volumes=volumes)


def _derivative_kinds(text: str) -> set[str]:
    return {str(match.lastgroup) for match in _DERIVATIVE.finditer(text)}


def _words_without_article(text: str) -> list[str]:
    tokens = words(text)
    return tokens[1:] if len(tokens) > 1 and tokens[0] in _ARTICLES else tokens


def is_another_book(
    title: str, authors: Sequence[str], new_title: str, new_authors: Sequence[str]
) -> bool:
    """Whether a book id was reused. A correction keeps the main title, or one of the authors."""
    if title == new_title or not (authors and new_authors):
        return False
    old, new = (set(map(initial_and_surname, names)) for names in (authors, new_authors))
    return old.isdisjoint(new) and parse_title(title).main != parse_title(new_title).main
