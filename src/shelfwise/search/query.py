"""A query's words, each with the other spellings that may stand for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple, Self

from shelfwise.books.volumes import NUMERALS
from shelfwise.search.names import STOP_WORDS, key_of, search_words
from shelfwise.spelling import Dictionary, Suggestion

MAX_WORDS = 32
"""Later words only count towards an exact title, and the query's embedding."""
FILLER_WORDS = frozenset(
    {"by", "about", "author", "written", "book", "books", "novel", "novels", "series", "vol"}
    | {"volume", "edition", "paperback", "hardback", "hardcover", "ebook", "audiobook"}
)
"""Words that people type around names, as in "books by Le Guin"."""

# In the units of the priors.
_VARIANT_COST = 1.0
_EDIT_COST = 3.0
_TRUSTED_FREQUENCY = 20
"""A word this frequent is taken for a mistake only where one edit gives a whole name."""
_USUAL_RATIO = 5
_NUMBERS = NUMERALS | {"hundred": 100, "thousand": 1000}
_ORDINALS = {"first": "1st", "second": "2nd", "third": "3rd", "fourth": "4th", "fifth": "5th"}
_ORDINALS |= {digits: word for word, digits in _ORDINALS.items()}
_LETTERS_FOR_KEY_EDIT, _LETTERS_FOR_TWO_KEY_EDITS = range(3, 100), range(12, 32)
_MIN_TRANSLITERATED_LETTERS = 6
"""Shorter words that sound alike, such as "wine" and "vine", are mostly different words."""


class Reading(Enum):
    VARIANT = auto()
    """The word itself, or another correct way to write it."""
    COMPLETION = auto()
    SOUND = auto()
    """A word that sounds like one that the catalogue lacks."""
    EDIT = auto()


class Spelling(NamedTuple):
    word: str
    cost: float = 0.0
    reading: Reading = Reading.VARIANT

    @property
    def is_correction(self) -> bool:
        return self.reading in (Reading.SOUND, Reading.EDIT)


@dataclass(frozen=True)
class Term:
    word: str
    frequency: int
    """How often the catalogue has the word as it was typed."""
    spellings: list[Spelling]
    """The cheapest first, which is the word itself."""
    usual_spelling: str | None
    """A far more frequent word that sounds alike, as "cozy" is to "cosy"."""
    is_optional: bool
    is_prefix: bool

    @classmethod
    def of(
        cls, word: str, compounds: list[str], dictionary: Dictionary, *, is_prefix: bool
    ) -> Self:
        """A required word. `compounds` are the word joined to each of its neighbours."""
        variants = _variants(word, compounds)
        frequency, *counts = dictionary.frequencies([word, *variants])
        suggestions = dictionary.suggestions(word, edits=2 if frequency < _TRUSTED_FREQUENCY else 0)
        near = [suggestion for suggestion in suggestions if suggestion.word not in variants]
        spellings = [
            Spelling(word),
            *(Spelling(other, _VARIANT_COST) for other in compress(variants, counts)),
            *(_suggested(word, frequency, suggestion) for suggestion in near),
        ]
        spellings.sort(key=lambda spelling: spelling.cost)
        usual = (s.word for s in near if s.sounds_alike and s.frequency > _USUAL_RATIO * frequency)
        return cls(word, frequency, spellings, next(usual, None), False, is_prefix)


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    terms: list[Term]
    joined: str
    """All its words without spaces."""
    key: str
    """The same without a leading article."""
    key_edits: int
    """By how many edits `joined` may differ from a whole name."""

    @classmethod
    def of(cls, text: str, dictionary: Dictionary) -> Self:
        every_word = search_words(text)
        typed = every_word[:MAX_WORDS]
        last = len(every_word) - 1
        optional = [
            word in STOP_WORDS or word in FILLER_WORDS or (is_initial(word) and position < last)
            for position, word in enumerate(typed)
        ]
        compounds = ["", *(first + second for first, second in pairwise(typed)), ""]
        terms = [
            Term(word, dictionary.frequencies([word])[0], [Spelling(word)], None, True, at == last)
            if optional[at] and not all(optional)
            else Term.of(word, compounds[at : at + 2], dictionary, is_prefix=at == last)
            for at, word in enumerate(typed)
        ]
        joined = "".join(every_word)
        is_editable = len(joined) in _LETTERS_FOR_KEY_EDIT and not any(map(str.isdigit, joined))
        return cls(text, terms, joined, key_of(every_word), int(is_editable))

    def corrected(self, spellings: Sequence[Spelling]) -> str:
        """Its words, with those of one spelling for each that are corrections."""
        pairs = zip(self.terms, spellings, strict=True)
        return " ".join(s.word if s.is_correction else term.word for term, s in pairs)

    def widened(self) -> Self | None:
        """With two edits allowed in a whole name, unless the query is too short or too long."""
        is_possible = self.key_edits and len(self.joined) in _LETTERS_FOR_TWO_KEY_EDITS
        return replace(self, key_edits=2) if is_possible else None

    @cached_property
    def key_edit_cost(self) -> float:
        """Of one edit anywhere in the query, which is likeliest in its rarest word."""
        return _edit_cost(min(term.frequency for term in self.terms))


def is_initial(word: str) -> bool:
    return len(word) == 1 and word.islower()


def _edit_cost(frequency: int) -> float:
    """The more often the catalogue has a word, the less likely it is a mistake."""
    return _EDIT_COST + bool(frequency) + 1.5 * math.log1p(frequency)


def _variants(word: str, compounds: list[str]) -> list[str]:
    """The word joined to its neighbours, its plural or singular, and a number's other forms."""
    if number := _NUMBERS.get(word) or (word.isascii() and word.isdigit() and int(word)):
        forms = [str(number), *(form for form, value in _NUMBERS.items() if value == number)]
    elif word in _ORDINALS:
        forms = [_ORDINALS[word]]
    else:
        forms = [word.removesuffix("s"), f"{word}s"] if len(word) > 3 else []
    return [other for other in (*compounds, *forms) if other and other != word]


def _suggested(word: str, frequency: int, suggestion: Suggestion) -> Spelling:
    is_other_script = word.isascii() != suggestion.word.isascii()
    if suggestion.sounds_alike and (len(word) >= _MIN_TRANSLITERATED_LETTERS or is_other_script):
        if frequency:
            return Spelling(suggestion.word, _VARIANT_COST)
        return Spelling(suggestion.word, 2 * _VARIANT_COST, Reading.SOUND)
    cost = _edit_cost(frequency) + _VARIANT_COST * (suggestion.edits - 1)
    return Spelling(suggestion.word, cost, Reading.EDIT)
