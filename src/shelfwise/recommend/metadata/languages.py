"""A language for every book, where the source states none."""

import unicodedata
from collections import Counter

import pandas as pd

_BY_ISBN_GROUP = {
    "en": "9780|9781|9798",
    "fr": "9782|97910",
    "de": "9783",
    "ja": "9784",
    "ru": "9785",
    "zh": "9787|978957|978986",
    "es": "97884|978607|978950|978956|978958|978968|978970|978987",
    "it": "97888|97912",
    "pt": "97885|97865|978972|978989",
    "nl": "97890|97894",
    "sv": "97891",
    "da": "97887",
    "no": "97882",
    "pl": "97883",
    "ko": "97889|97911",
}
_NO_SINGLE_LANGUAGE = ("mul", "und", "zxx")
_LATIN = "LATIN"


def inferred_languages(books: pd.DataFrame) -> pd.Series:
    """The stated language, or else the commonest among the books that are most like it.

    Those are the books with its title's script, if that is not Latin; else its ISBN's registration
    group decides; and failing that, all books in Latin script.
    """
    languages = books.language.mask(books.language.isin(_NO_SINGLE_LANGUAGE))
    scripts = pd.Series(list(map(_script, books.title)), books.index)
    groups = books.isbn[languages.isna() & (scripts == _LATIN)].dropna().str[:6]
    by_group = {
        group: language
        for language, prefixes in _BY_ISBN_GROUP.items()
        for group in groups.unique()
        if group.startswith(tuple(prefixes.split("|")))
    }
    languages = languages.where(languages.notna(), groups.map(by_group.get))
    commonest = dict(pd.DataFrame({0: scripts, 1: languages}).value_counts().index[::-1])
    return languages.where(languages.notna(), scripts.map(lambda name: commonest.get(name, name)))


def _script(title: str) -> str:
    """The first word of the Unicode name of most of its letters, such as "ARABIC"."""
    if title.isascii():
        return _LATIN
    names = (
        unicodedata.name(letter, _LATIN) for letter in title.partition("(")[0] if letter.isalpha()
    )
    counts = Counter(name.split()[0] for name in names)
    return max(counts, key=counts.__getitem__, default=_LATIN)
