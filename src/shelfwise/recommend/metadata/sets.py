"""The works that each omnibus or box set contains, from its title and its series."""

import re
from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

from shelfwise.books import sets
from shelfwise.books.text import words
from shelfwise.books.titles import parse_title, series_words
from shelfwise.recommend.metadata.patterns import matching_rows
from shelfwise.recommend.metadata.series import SeriesMemberships
from shelfwise.sparse import CsrMatrix

_MAX_COMPLETE_WORKS = 300
"""An author with more works has them in many editions that import did not join."""

Parts = dict[int, set[int]]
"""By set, the rows of the works in it."""


def set_overlaps(works: pd.DataFrame, series: SeriesMemberships) -> CsrMatrix:
    """A works-by-works matrix of the pairs where one contains the other, or both contain a book.

    It adds the sets that it finds to `series`, with the volume numbers of their parts.
    """
    parts = _parts_by_title(works)
    for work in matching_rows(works.title, sets.SET_WORD):
        if work not in parts and (named := sets.named_set(series.titles[work])):
            series.add_named_set(work, named)
    series.add_sets_titled_as_series()
    for work, own in _parts_by_series(series, parts).items():
        parts[work] = own | parts.get(work, set())
    # A box may hold an omnibus.
    parts = {w: own.union(*(parts.get(p, ()) for p in own)) - {w} for w, own in parts.items()}
    pairs = [(work, part) for work, own in parts.items() for part in own]
    # A volume that the catalogue lacks gets a column too, so that two sets can share it.
    size, columns = len(works), dict[tuple[int, float], int]()
    for work, code in series.sets.items():
        for number in series.numbers[work][code]:
            pairs.append((work, columns.setdefault((code, number), size + len(columns))))
    pairs += [(work, group[0]) for group in _repeated_volumes(series) for work in group[1:]]
    _number_by_parts(series, parts)
    shape, entries = (size, size + len(columns)), np.array(pairs, np.int64).reshape(-1, 2).T
    has = sparse.csr_array((np.ones(len(pairs)), tuple(entries)), shape) + sparse.eye_array(*shape)
    overlaps = sparse.csr_array(has @ has.T)
    overlaps.setdiag(0)
    overlaps.eliminate_zeros()
    return CsrMatrix.of(overlaps)


def _parts_by_title(works: pd.DataFrame) -> Parts:
    """Of the sets whose titles list books by their author, or say that they have them all."""
    by_author = works.groupby("author_id", sort=False).indices
    titles, authors = works.title.tolist(), works.author_id.tolist()

    @cache
    def by_title(author: str) -> dict[str, list[int]]:
        """A work with a subtitle counts only if no other work has its main title."""
        plain, subtitled = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for work in by_author[author].tolist():
            has_subtitle = ":" in sets.without_brackets(titles[work])
            (subtitled if has_subtitle else plain)[sets.main_title_key(titles[work])].append(work)
        return {key: rows for key, rows in subtitled.items() if len(rows) == 1} | plain

    parts = {}
    for work in matching_rows(works.title, sets.LIST_SEPARATOR):
        if (author := authors[work]) and len(by_author[author]) > 1:
            known = by_title(author)
            parts[work] = {
                part for key in sets.listed_titles(titles[work], known) for part in known[key]
            }
    for work in matching_rows(works.title, "(?i)complete"):
        own = by_author.get(authors[work], ())
        if 0 < len(own) <= _MAX_COMPLETE_WORKS and sets.is_complete_works(
            titles[work], works.authors.iat[work][0]
        ):
            parts[work] = set(own.tolist())
    return {work: others for work, own in parts.items() if (others := own - {work})}


def _parts_by_series(series: SeriesMemberships, by_title: Parts) -> Parts:
    members = defaultdict[int, dict[int, tuple[float, ...]]](dict)
    for work in series.numbers.keys() - series.sets.keys() - by_title.keys():
        for code, numbers in series.numbers[work].items():
            members[code][work] = numbers
    parts: Parts = {work: set() for work in series.sets}
    for work, main in series.sets.items():
        for code, wanted in series.numbers[work].items():
            if wanted:
                # The three books of a trilogy need no numbers.
                has_all = len(members[code]) <= len(wanted)
                parts[work] |= {
                    w for w, n in members[code].items() if (n[0] in wanted if n else has_all)
                }
            elif code == main:
                # Beside a full set of numbers, an unnumbered book is a prequel or a companion.
                is_numbered = {(1,), (2,), (3,)} <= set(members[code].values())
                parts[work] |= {w for w, n in members[code].items() if n or not is_numbered}
    return parts


def _repeated_volumes(series: SeriesMemberships) -> list[list[int]]:
    """Groups of works that are one volume, under titles too unlike for import to join them.

    They have one series, one number and one first word, and none is a guide or a part of another.
    """
    by_number, groups = defaultdict(list), defaultdict(list)
    for work, entries in series.numbers.items():
        for code, numbers in entries.items():
            if numbers and work not in series.sets:
                by_number[code, numbers].append(work)
    for volume, works in by_number.items():
        for work in works if len(works) > 1 else ():
            title = series.titles[work]
            first_word = series_words(words(title))[:1]
            kinds = re.sub(r"\b[\d.]+", "", parse_title(title).qualifiers).strip()
            groups[volume, *first_word, kinds].append(work)
    return list(groups.values())


def _number_by_parts(series: SeriesMemberships, parts: Parts) -> None:
    """Give each set the volume numbers of its parts, unless its title states them."""
    for work, own in parts.items():
        gathered = defaultdict[int, set[float]](set)
        for part in sorted(own - parts.keys()):
            for code, numbers in series.numbers.get(part, {}).items():
                gathered[code].update(numbers)
        for code, found in gathered.items():
            is_stated = work in series.sets and series.numbers[work].get(code)
            if not is_stated and (found or code not in series.numbers[work]):
                series.numbers[work][code] = tuple(sorted(found))
