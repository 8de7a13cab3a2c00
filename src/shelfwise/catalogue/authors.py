"""Suggesting the catalogue's author for a name that is spelt almost like theirs."""

from collections import Counter
from typing import TYPE_CHECKING

from shelfwise.arrays import NO_ROW, Texts
from shelfwise.books.names import author_key, author_key_without_initials
from shelfwise.spelling import Dictionary
from shelfwise.storage import load, save

if TYPE_CHECKING:
    from pathlib import Path

    from shelfwise.catalogue.tables import Catalogue

_FOLDER = "identities/authors"


class AuthorSpellings:
    """A dictionary of the keys of works' first authors, and the name to show for each."""

    def __init__(self, release: Path) -> None:
        folder = release / _FOLDER
        self._dictionary, self._names = Dictionary(folder), load(Texts, folder / "names")

    @staticmethod
    def write(release: Path, catalogue: Catalogue) -> None:
        works: Counter[str] = Counter()
        names: dict[str, str] = {}
        first_authors = Counter(authors[0] for authors in catalogue.works.authors if authors)
        for name, count in first_authors.most_common():
            for key in dict.fromkeys([author_key(name), author_key_without_initials(name)]):
                works[key] += count
                names.setdefault(key, name)
        Dictionary.write(release / _FOLDER, works)
        save(Texts.of(names.values()), release / _FOLDER / "names")

    def nearest(self, name: str) -> str | None:
        """Of authors who are equally near, the one with the most works."""
        key = author_key(name)
        keys = [
            key,
            *(suggestion.word for suggestion in self._dictionary.suggestions(key, edits=1)),
        ]
        return next((self._names[r] for r in map(self._dictionary.row, keys) if r != NO_ROW), None)
