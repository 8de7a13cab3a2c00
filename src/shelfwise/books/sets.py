"""What the title of an omnibus or a box set says of its contents, apart from volume numbers."""

import re
from collections.abc import Container
from dataclasses import dataclass

from shelfwise.books.series_names import name_words
from shelfwise.books.text import words
from shelfwise.books.volumes import NUMBERS, NUMERALS, volume_numbers

_SIZES = {"duology": 2, "trilogy": 3, "quartet": 4, "tetralogy": 4, "quintet": 5}
_SET_WORDS = (
    r"box(?:ed)? ?set|boxed|omnibus|bundle|collection|complete|ultimate|gift set"
    rf"|{'|'.join(_SIZES)}"
    r"|(?:\w+[ -])?(?:book|volume|vol|copy)\.? (?:box(?:ed)? )?(?:set|collection)"
)
_SET_WORD = re.compile(rf"\b(?:{_SET_WORDS})\b", re.I)
_SEVERAL_BOOKS = re.compile(rf"\b(?:{_SET_WORDS}|novels|plays|treasury|in one)\b", re.I)
_EDITION_WORD = re.compile(
    r"\b(?:collector['’]?s|deluxe|edition|great|illustrated|paperback)\b", re.I
)
_NOT_A_SET = re.compile(
    r"\b(?:annual|companion|making of|guide(?! to the)|notes|scrapbook|screenplay)\b", re.I
)
_COMPLETE_WORKS = re.compile(r"(?:the )?complete (?:works|novels)(?: and stories)?(?: of (.*))?")
_BARE_NUMBERS = re.compile(rf"(?<![\w.]){NUMBERS}", re.I)
_SECTION = re.compile(r"[:()\[\]]")
_SEPARATOR = re.compile(r"(\s*(?:(?<!\d)/|/(?!\d)|[;&]|--|,? and |,|\s\s)\s*)", re.I)
_VOLUME = re.compile(r"(?:#|\b(?:book|bk|part|pt|vol)\.? ?)\d+\.?$", re.I)
"""It ends the note of a series, whose name may have separators too."""
_AND_OTHER = re.compile(r"(?:and|&) other\b", re.I)
_MAIN_TITLE_END = re.compile(r"(?<=\S)\s*(?:[:;(\[]|,?\s+or,?\s)")
_MAX_SEGMENTS = 4
"""The most separators, plus one, inside the title of one part."""

# RE2 patterns that select the titles on which `named_set` and `listed_titles` may find something.
SET_WORD = rf"(?i)\b(?:{_SET_WORDS})\b"
LIST_SEPARATOR = r"(?i)[/;&,]|--| and |\s\s[^#]"


@dataclass(frozen=True, slots=True)
class NamedSet:
    """A set such as "The Tides Trilogy", which names a series and none of its books."""

    name: tuple[str, ...]
    """The `name_words` of the title, less the words that make it a set."""
    volumes: tuple[float, ...]
    """Empty if it has the whole series."""


def named_set(title: str) -> NamedSet | None:
    text = without_brackets(title)
    if not _SET_WORD.search(text) or _NOT_A_SET.search(text):
        return None
    name = _EDITION_WORD.sub(" ", _SET_WORD.sub(" ", text))
    if (numbers := _BARE_NUMBERS.search(name)) and numbers["last"]:
        return NamedSet(name_words(name[: numbers.start()]), volume_numbers(numbers))
    tokens = words(text)
    sizes = [_SIZES[word] for word in tokens if word in _SIZES]
    if counted := re.search(r"(\w+) (?:book|copy) ", " ".join(tokens)):
        sizes.append(int(counted[1]) if counted[1].isdecimal() else NUMERALS.get(counted[1], 0))
    volumes = range(1, min(max(sizes, default=0), 100) + 1)
    # In "Tides: The Complete Atlas", the set word belongs to the subtitle.
    if volumes or _SET_WORD.search(text.partition(":")[0]):
        name = name.partition(":")[0]
    return NamedSet(name_words(name), tuple(map(float, volumes)))


def is_complete_works(title: str, author: str) -> bool:
    """Whether the title is "The Complete Works" or "Complete Novels of" this author."""
    found = _COMPLETE_WORKS.fullmatch(" ".join(words(without_brackets(title))))
    return bool(found and (not found[1] or found[1].split()[-1:] == words(author)[-1:]))


def without_brackets(title: str) -> str:
    return title[:1] + title[1:].partition("(")[0]


def title_key(title: str) -> str:
    tokens = words(title)
    return "".join(tokens[1:] if tokens[1:] and tokens[0] in ("the", "a", "an") else tokens)


def main_title_key(title: str) -> str:
    """The `title_key` of the title without its subtitle and brackets."""
    return title_key(_MAIN_TITLE_END.split(title, maxsplit=1)[0])


def listed_titles(title: str, known: Container[str]) -> list[str]:
    """The keys, among `known`, of the books that a title lists, as "Ebb / Flood" does.

    A comma or "and" is common in any title, so it needs two known titles, or a word such as
    "Omnibus". Otherwise "Tides and Times" would contain "Tides".
    """
    found = []
    for section in _SECTION.split(title):
        if len(pieces := _SEPARATOR.split(section.strip())) == 1 or _VOLUME.search(section):
            continue
        keys = _longest_matches(pieces, known)
        is_list = "/" in section or _AND_OTHER.search(section) or _SEVERAL_BOOKS.search(title)
        # "Ebb (Ebb, Flood and Neap)" names the series that it begins.
        if keys and (len(set(keys)) > 1 or is_list) and main_title_key(title) not in keys:
            found += keys
    return [] if found and _NOT_A_SET.search(title) else found


def _longest_matches(pieces: list[str], known: Container[str]) -> list[str]:
    """`pieces` alternates text and separators. A known title may itself have separators."""
    keys, start = [], 0
    while start < len(pieces):
        last = min(start + 2 * _MAX_SEGMENTS - 1, len(pieces) - 2 * (start == 0))
        for end in range(last, start, -2):
            text = "".join(pieces[start:end])
            if (key := title_key(text)) in known and not _SET_WORD.search(text):
                keys.append(key)
                start = end - 1
                break
        start += 2
    return keys
