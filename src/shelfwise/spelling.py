"""Spelling suggestions from a dictionary: typing errors, and other transliterations of a name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from rapidfuzz.distance import OSA

from shelfwise.arrays import NO_ROW, Array, Lookup, Texts
from shelfwise.fulltext import FullTextIndex, best_of, write_index
from shelfwise.storage import load, save

# Where English, French and German romanisations differ, and British and American spelling.
_SAME_SOUND = {
    **dict.fromkeys(["tsch", "tch", "sch", "ch", "sh", "zh", "kh", "cz"], "x"),
    **dict.fromkeys(["ck", "c", "q"], "k"),
    **dict.fromkeys(["tz", "ts", "z"], "s"),
    **dict.fromkeys(["ou", "oo"], "u"),
    **{"our": "or", "ph": "f", "th": "t", "gh": "g", "x": "ks", "w": "v", "y": "i", "j": "i"},
}
_SPELLINGS = re.compile("|".join(sorted(_SAME_SOUND, key=len, reverse=True)))
_SILENT = re.compile(r"[^a-z]|([a-z])(?=\1)|(?<=[aeou])i(?=e)|(?:(?<=in)|(?<=i))e$")
_MIN_KEY_LETTERS = 4
_MIN_LETTERS, _MIN_LETTERS_TO_WIDEN, _MAX_LETTERS = 3, 9, 40
_MAX_SUGGESTIONS = 8
_SOUND_SCORE = 100.0
"""Above any weight, so that a score tells how its word matched."""


def phonetic_key(word: str) -> str:
    """Equal for "dostoevsky", "dostojewski" and "достоевский". Empty if too short to be useful."""
    if not word.isalpha():
        return ""
    latin = word if word.isascii() else anyascii(word).lower()
    respelt = _SPELLINGS.sub(lambda found: _SAME_SOUND[found[0]], re.sub("ff$", "v", latin))
    key = _SILENT.sub("", respelt)
    return key if len(key) >= _MIN_KEY_LETTERS and 2 * len(key) > len(latin) else ""


class Suggestion(NamedTuple):
    word: str
    frequency: int
    edits: int
    sounds_alike: bool


@dataclass(frozen=True)
class _Entries:
    words: Texts
    rows: Lookup
    frequencies: Array


class Dictionary:
    """Words, without spaces, and how often each occurs."""

    def __init__(self, folder: Path) -> None:
        self._entries = load(_Entries, folder / "entries")
        self._index = FullTextIndex(folder / "index")

    @staticmethod
    def write(folder: Path, frequencies: Mapping[str, int]) -> None:
        counts = np.fromiter(frequencies.values(), np.int32)
        save(_Entries(Texts.of(frequencies), Lookup.of(frequencies), counts), folder / "entries")
        documents = ({"word": word, "sound": phonetic_key(word)} for word in frequencies)
        write_index(folder / "index", {"word": None, "sound": None}, documents, 1 + np.log(counts))

    def row(self, word: str) -> int:
        """The word's position among those written, or NO_ROW."""
        return self._entries.rows.row(word)

    def frequencies(self, words: Sequence[str]) -> list[int]:
        """0 for a word that the dictionary lacks."""
        counts = self._entries.frequencies
        return [0 if row == NO_ROW else int(counts[row]) for row in self._entries.rows.rows(words)]

    def suggestions(self, word: str, edits: int = 2) -> list[Suggestion]:
        """Other words that sound alike, then those one edit away, each the most frequent first.

        If there are none, and the word is long and unknown, the search widens to one edit of its
        phonetic key, and to two of the word. `edits` limits this, since each costs several times
        the one before. A word with a digit has no suggestions.
        """
        if not _MIN_LETTERS <= len(word) <= _MAX_LETTERS or any(map(str.isdigit, word)):
            return []
        index, key = self._index, phonetic_key(word)
        near = [(index.term("sound", key), _SOUND_SCORE)] if key else []
        near += [(index.fuzzy("word", word), 1)] if edits else []
        rows, scores = index.top(best_of(near), _MAX_SUGGESTIONS + 1)
        if edits and not len(rows) and len(word) >= _MIN_LETTERS_TO_WIDEN:
            near = [(index.fuzzy("sound", key), 1)] if key else []
            near += [(index.fuzzy("word", word, 2), 1)] if edits > 1 else []
            rows, scores = index.top(best_of(near), _MAX_SUGGESTIONS)
        words, frequencies = self._entries.words, self._entries.frequencies
        return [
            Suggestion(
                other, int(frequencies[row]), OSA.distance(word, other), score >= _SOUND_SCORE
            )
            for row, score in zip(rows.tolist(), scores.tolist(), strict=True)
            if (other := words[row]) != word
        ]
