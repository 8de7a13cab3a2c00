"""Every series of each work with its volume numbers. The works table has only the main series."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array
from shelfwise.books import sets
from shelfwise.books.series_names import is_spelling, name_words
from shelfwise.books.titles import SeriesMention, parse_series_cell, parse_title, series_ids
from shelfwise.catalogue.tables import Catalogue
from shelfwise.recommend.items import Volumes
from shelfwise.recommend.metadata.patterns import matching_rows
from shelfwise.sparse import CsrMatrix

# Text that may have a range, a list of numbers or a second series.
_SEVERAL_NUMBERS = (
    r"(?i)#.*#|\d ?[-–&,+] ?#?\d|\b(?:books|bks|vols|volumes|parts)\b|\d (?:and|to|through) \d"
)
_AS_SUBTITLE = re.compile(r"^An? (.+) (?:Novel|Mystery|Thriller)$", re.I)
_SHARED_WORLD_AUTHORS = 12
"""A series with this many authors is a shared world such as Star Trek, read in any order."""


class SeriesMemberships:
    """Works are rows. A series has its code in `main_series`, or a further one."""

    def __init__(self, catalogue: Catalogue, book_works: Array, main_series: Array) -> None:
        works = catalogue.works
        self.titles: list[str] = works.title.tolist()
        self.authors: list[str | None] = works.author_id.tolist()
        self.names: list[str] = []
        self.numbers: defaultdict[int, dict[int, tuple[float, ...]]] = defaultdict(dict)
        """By work, then by series: no number if it is unknown, and several for a set."""
        self.sets: dict[int, int] = {}
        """From a set to its series. One with no numbers has the whole series."""
        self._codes: dict[str, int] = {}
        self._by_author: defaultdict[str | None, set[int]] = defaultdict(set)
        rows = np.flatnonzero(main_series != NO_ROW)
        columns = works[["series_id", "series", "series_position"]].to_numpy()[rows]
        for work, (series_id, name, position) in zip(rows.tolist(), columns, strict=True):
            code = self._code(series_id, name or "", self.authors[work])
            self.numbers[work][code] = () if math.isnan(position) else (position,)
        self._add_columns_and_titles(catalogue, book_works)

    def _code(self, series_id: str, name: str, author: str | None) -> int:
        if series_id not in self._codes:
            self._codes[series_id] = len(self.names)
            self.names.append(_AS_SUBTITLE.sub(r"\1", name))
        self._by_author[author].add(self._codes[series_id])
        return self._codes[series_id]

    def _add_columns_and_titles(self, catalogue: Catalogue, book_works: Array) -> None:
        cells, positions = catalogue.listings.series, catalogue.listings.series_position
        for book in matching_rows(cells, _SEVERAL_NUMBERS):
            position = None if math.isnan(positions.iat[book]) else positions.iat[book]
            self._add(int(book_works[book]), parse_series_cell(cells.iat[book], position))
        with_column = set(book_works[cells.notna()].tolist())
        for book in matching_rows(catalogue.books.title, _SEVERAL_NUMBERS):
            work, title = int(book_works[book]), parse_title(catalogue.books.title.iat[book])
            # A series column takes precedence, but cannot give the range of a set.
            self._add(work, (m for m in title.mentions if m.volumes or work not in with_column))
            if title.volumes:
                name = name_words(sets.without_brackets(self.titles[work]))
                self.add_named_set(work, sets.NamedSet(name, title.volumes))

    def _add(self, work: int, mentions: Iterable[SeriesMention]) -> None:
        """Record ranges and further series. Only the form `(Series, #3)` makes a new series."""
        for mention in mentions:
            if not (mention.volumes or (mention.explicit and mention.is_numbered)):
                continue
            if (code := self._find(work, mention)) is None:
                if not (mention.explicit and work in self.numbers):
                    continue
                series_id = series_ids(mention.key, self.authors[work])[0]
                code = self._code(series_id, mention.name, self.authors[work])
            if mention.position is None:
                self.numbers[work][code] = mention.volumes
                self.sets.setdefault(work, code)
            else:
                self.numbers[work].setdefault(code, (mention.position,))

    def _find(self, work: int, mention: SeriesMention) -> int | None:
        """The series of the work's author that has this name, or the work's own if spelt alike."""
        for series_id in series_ids(mention.key, self.authors[work]):
            if (code := self._codes.get(series_id)) in self._by_author[self.authors[work]]:
                return code
        own = self.numbers.get(work, ())
        return next((code for code in own if is_spelling(self.names[code], mention.name)), None)

    def add_named_set(self, work: int, named: sets.NamedSet) -> None:
        """Record a set that has no number yet, if its name is that of a series of its author."""
        if any(self.numbers.get(work, {}).values()) or not (author := self.authors[work]):
            return
        names = {code: name_words(self.names[code]) for code in self._by_author[author]}
        codes = [code for code, name in names.items() if name == named.name]
        if not codes and named.volumes:  # "Ada Quill's Tides Trilogy", "Ada Quill Three and Four"
            is_author = "".join(named.name) == author
            codes = [code for code, name in names.items() if is_author or {*name} <= {*named.name}]
        if len(codes) == 1:
            self.numbers[work][codes[0]] = named.volumes
            self.sets[work] = codes[0]

    def add_sets_titled_as_series(self) -> None:
        """A book named "Tides" has that whole series, if the first volume has another title."""
        firsts = defaultdict(list)
        for work, entries in self.numbers.items():
            for code in (code for code, numbers in entries.items() if numbers == (1,)):
                firsts[self.authors[work], code].append(self._title_key(work))
        by_name = defaultdict[str | None, dict[str, int]](dict)
        for (author, code), titles in firsts.items():
            name = sets.title_key(self.names[code])
            if author and 2 * sum(title.startswith(name) for title in titles) < len(titles):
                by_name[author][name] = code
        for work, author in enumerate(self.authors):
            if author in by_name and not any(self.numbers.get(work, {}).values()):
                found = by_name[author].get(self._title_key(work))
                if found is not None:
                    self.numbers[work][found], self.sets[work] = (), found

    def _title_key(self, work: int) -> str:
        return sets.title_key(sets.without_brackets(self.titles[work]))

    def volumes(self) -> Volumes:
        authors = Counter(code for own in self._by_author.values() for code in own)
        rows = [
            (work, code, min(numbers, default=np.nan), max(numbers, default=np.nan))
            if authors[code] < _SHARED_WORLD_AUTHORS
            else (work, code, np.nan, np.nan)
            for work in sorted(self.numbers)
            for code, numbers in self.numbers[work].items()
        ]
        table = np.array(rows).reshape(-1, 4).T
        (works, codes), (first, last) = table[:2].astype("i4", "C"), table[2:].astype("f4", "C")
        offsets = works.searchsorted(np.arange(len(self.titles) + 1))
        shape = len(self.titles), len(self.names)
        matrix = sparse.csr_array((np.ones(len(rows)), codes, offsets), shape)
        return Volumes(CsrMatrix.of(matrix), works, first, last)
