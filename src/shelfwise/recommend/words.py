"""How text is compared, by the indexes and by the requests that look things up in them."""

import re

from shelfwise.books import names, text, values

# Thai, kana and Chinese characters come without spaces, so each counts as a word.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")


def words(phrase: str) -> list[str]:
    found = text.words(phrase)
    return found if phrase.isascii() else _UNSPACED.sub(r" \1 ", " ".join(found)).split()


def label_key(label: str) -> str:
    """The same for "Science Fiction" and "science-fiction"."""
    return " ".join(text.words(label)) or label


def language_key(language: str) -> str:
    return values.language(language) or language


def author_key(name: str) -> str:
    """The same for "Le Guin, Ursula K." and "Ursula Le Guin"."""
    return names.author_key_without_initials(next(iter(names.split_authors(name)), name))
