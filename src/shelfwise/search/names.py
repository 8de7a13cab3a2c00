"""The words by which an edition is known: its title, series and authors, normalised."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

from shelfwise.books.names import initial_and_surname
from shelfwise.books.text import words
from shelfwise.books.titles import with_signs_spelt

ARTICLES = frozenset({"the", "a", "an"})
STOP_WORDS = ARTICLES | {"of", "and"}
"""A query need not have these where a title has them, nor the other way round."""
AUTHOR_SEPARATOR = " | "

# A bracket that opens a title is part of it.
_NOTE = re.compile(r"(?<=.)[(\[]([^)\]]*)[)\]]?")
_SUBTITLE = re.compile(r"(?<=.)(?:[:;]| -+ |--|—|[, ] +or\b| [Oo]r,)")
_HYPHENATED = re.compile(r"\w+(?:-\w+)+")


def search_words(text: str) -> list[str]:
    """Where a script has no spaces, each character is a word."""
    return words(with_signs_spelt(text), split_unspaced=True)


def key_of(name: Sequence[str]) -> str:
    """A whole name as one term, without spaces or a leading article."""
    return "".join(name[1:] if len(name) > 1 and name[0] in ARTICLES else name)


class Names(NamedTuple):
    """Each field is words with spaces between them."""

    title: str
    subtitle: str
    series: str
    byline: str
    """The authors, between which is AUTHOR_SEPARATOR."""
    initials: str
    """Other ways to write parts of their names, such as "jrr" and "leguin"."""
    notes: str
    """What the title has in brackets, and its hyphenated words as one."""
    volume: str
    """Its number in the series."""

    @classmethod
    def of(cls, title: str, authors: Sequence[str], series: str, volume: str) -> Self:
        notes = _NOTE.findall(title)
        main, *subtitle = _SUBTITLE.split(_NOTE.sub(" ", title) if notes else title, maxsplit=1)
        if "-" in title:
            notes += [compound.replace("-", "") for compound in _HYPHENATED.findall(title)]
        byline, initials = _author_words(tuple(authors))
        return cls(
            _spaced(main),
            _spaced("".join(subtitle)),
            _spaced(series),
            byline,
            initials,
            _spaced(" ".join(notes)),
            volume,
        )

    @classmethod
    def decode(cls, text: str) -> Self:
        return cls._make(text.split("\t"))

    def encode(self) -> str:
        return "\t".join(self)

    def keys(self) -> set[str]:
        """Its whole names without spaces, each with and without a leading article."""
        names = (self.title, f"{self.title} {self.subtitle}", self.series)
        split = [name.split() for name in (*names, *self.byline.split(AUTHOR_SEPARATOR))]
        return {key for name in split if name for key in ("".join(name), key_of(name))}


def _spaced(text: str) -> str:
    return " ".join(search_words(text)) if text else ""


@lru_cache(maxsize=1 << 16)
def _author_words(authors: tuple[str, ...]) -> tuple[str, str]:
    """The `byline` and `initials` of `Names`."""
    names, joined = [search_words(author) for author in authors], []
    for author, name in zip(authors, names, strict=True):
        if len(name) > 2 and name[0].isascii():
            joined += ["".join(word[0] for word in name[:-1])]
            joined += ["".join(word for word in name if len(word) == 1)]
            joined += initial_and_surname(author).split()[1:]
    return AUTHOR_SEPARATOR.join(map(" ".join, names)), " ".join(dict.fromkeys(joined))
