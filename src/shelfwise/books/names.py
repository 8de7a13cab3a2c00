"""Parsing of author and publisher names, and keys that are equal for their spelling variants."""

import re
from functools import lru_cache
from typing import Literal

from shelfwise.books.text import clean_text, is_blank, words

CommaUse = Literal["either", "between names", "within names"]
"""Where a source puts commas. "either" allows `Austen, Jane` and `Jane Austen, Tony Tanner`."""

_PUNCTUATED = re.compile(r"[,;/|；、(\[&]| and ")
_BETWEEN_NAMES = re.compile(r"\s*[;/|；、]\s*")
_AND = re.compile(r",?\s+(?:and|&)\s+")
_BRACKETED = re.compile(r"\s*[(\[][^()\[\]]*[)\]]")
_LIFE_DATES = re.compile(r"(?:(?:b|d|ca|fl)\. ?|approximately |active )?-?\d{3,4}\??(?:\W.*)?")
_ROLE = re.compile(r"(?i)(?:joint )?(?:author|editor|illustrator|translator|compiler|eds?)\.?")
_SUFFIXES = frozenset({"jr", "sr", "ii", "iii", "iv", "phd", "md", "esq", "inc", "ltd"})
_HONORIFICS = frozenset({"dr", "sir", "dame", "mrs", "rev", "prof", "comp", "editor", "edt"})
_DEGREE = re.compile(r"(?i)(?<=[ ,])(?:ph\. ?d|m\. ?d)\b\.?|^ph\. ?d\b\.?")
_PARTICLES = frozenset(
    {"da", "de", "del", "della", "der", "di", "du", "la", "le", "st", "van", "von"}
)
_SURNAME_PREFIXES = _PARTICLES | {"mac", "mc", "o"}
_PLACEHOLDERS = frozenset(
    {"anon", "anonymous", "authorunknown", "noauthor", "notapplicable", "notavail", "notavailable"}
    | {"notabook", "sn", "unknown", "unknownauthor", "various", "variousauthors", "etal"}
)
_PUBLISHER_STOP_WORD = re.compile(
    r"and|books?|co|company|corp(oration)?|editions?|editorial|gmbh|group|grp|inc(orporated)?"
    r"|limited|llc|ltd|market|mass|mm|pap|paperbacks?|pr|press|publ?|pubns|publications?|sons|tb"
    r"|publish(ers?|ing)|the|trade|trd|uk|usa?|verlag|издательство"
)
_ABBREVIATIONS = {"univ": "university", "amer": "american", "intl": "international"}


def split_authors(cell: str, commas: CommaUse = "either") -> tuple[str, ...]:
    """The distinct names in a cell, given name first, without placeholders such as "Unknown"."""
    if is_blank(cell := clean_text(cell)):
        return ()
    if not _PUNCTUATED.search(cell):
        return (" ".join(cell.split()),) if author_key(cell) else ()
    names = [
        " ".join(name.split())
        for part in _BETWEEN_NAMES.split(_BRACKETED.sub("", cell))
        for piece in _split_at_and(part)
        for name in _split_at_commas(piece, commas)
    ]
    by_key = {author_key(name): name for name in reversed(names)}
    return tuple(by_key[key] for key in dict.fromkeys(map(author_key, names)) if key)


def _split_at_and(text: str) -> list[str]:
    """Only between full names: "Better Homes and Gardens" is one author."""
    pieces = _AND.split(text)
    return pieces if all(" " in piece for piece in pieces) else [text]


def _split_at_commas(text: str, commas: CommaUse) -> list[str]:
    if "," not in text:
        return [text]
    pieces = [piece.strip() for piece in text.split(",") if piece.strip()]
    name_pieces = [p for p in pieces if not (_LIFE_DATES.fullmatch(p) or _ROLE.fullmatch(p))]
    suffixes = [p for p in name_pieces[1:] if _is_suffix(p)]
    parts = [p for p in name_pieces if p not in suffixes]
    if commas == "within names" or len(parts) < 2:
        return [" ".join(name_pieces)]
    pairs = list(zip(parts[::2], parts[1::2], strict=False))
    if commas == "either" and len(parts) % 2 == 0:
        is_library_heading = len(parts) == 2 and len(name_pieces) < len(pieces)
        if is_library_heading or all(_is_inverted(*pair) for pair in pairs):
            names = [f"{_without_full_stop(given)} {surname}" for surname, given in pairs]
            return [*names[:-1], " ".join([names[-1], *suffixes])]
    return parts


def _is_suffix(text: str) -> bool:
    """A bare "M. D." may be somebody's initials, but "M.D." is a degree."""
    return text.lower().replace(".", "") in _SUFFIXES | _HONORIFICS


def _is_inverted(surname: str, given: str) -> bool:
    """Whether the text around a comma reads as "Surname, Given" rather than as two full names."""
    surnames = [word for word in surname.split() if word.lower().rstrip(".") not in _PARTICLES]
    last = (words(given) or [""])[-1]
    return len(surnames) < 2 or " " not in given or len(last) == 1 or last in _PARTICLES


def _without_full_stop(given: str) -> str:
    """Catalogue records end a name with a full stop; an initial keeps its own."""
    return re.sub(r"(?<=\w\w)\.$", "", given)


@lru_cache(maxsize=1 << 18)
def _name_words(name: str) -> tuple[str, ...]:
    tokens = words(_DEGREE.sub("", name))
    significant = [word for word in tokens if word not in _SUFFIXES and word not in _HONORIFICS]
    return () if "".join(tokens) in _PLACEHOLDERS else tuple(significant or tokens)


def author_key(name: str) -> str:
    """Equal for "J.R.R. Tolkien" and "JRR TOLKIEN". Empty for a placeholder such as "Unknown"."""
    return "".join(_name_words(name))


def author_key_without_initials(name: str) -> str:
    """Equal for "Iain M. Banks" and "Iain Banks". "J. R. R. Tolkien" keeps its initials."""
    parts = _name_words(name)
    if len(parts) < 3 or len(parts[0]) == 1:
        return "".join(parts)
    return "".join([parts[0], *(word for word in parts[1:-1] if len(word) > 1), parts[-1]])


def initial_and_surname(name: str) -> str:
    """A coarse key, such as "u leguin", for comparing the authors of books with one title."""
    parts = _name_words(name)
    if len(parts) < 2:
        return "".join(parts)
    start = len(parts) - 1
    while start > 1 and parts[start - 1] in _SURNAME_PREFIXES:
        start -= 1
    return f"{parts[0][0]} {''.join(parts[start:])}"


@lru_cache(maxsize=1 << 16)
def publisher_words(name: str) -> tuple[str, ...]:
    """The name's words without stop words such as "Press", unless it has no others."""
    tokens = [_ABBREVIATIONS.get(word, word) for word in words(_BRACKETED.sub("", name) or name)]
    if "".join(tokens) in _PLACEHOLDERS:
        return ()
    return tuple([word for word in tokens if not _PUBLISHER_STOP_WORD.fullmatch(word)] or tokens)


def publisher_key(name: str) -> str | None:
    """Equal for "St. Martin's Press" and "St Martins Pr"."""
    return "".join(publisher_words(name)) or None
