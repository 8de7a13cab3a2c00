"""Clustering of editions into works, by union-find over matching rules. Ratings are not used."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, count

from shelfwise.books.titles import ParsedTitle

# More subtitles than this under one title and author are the parts of a series.
_MAX_SUBTITLES = 8
_STOP_WORDS = frozenset(["a", "an", "and", "for", "from", "in", "of", "on", "the", "to", "with"])

TitleKeys = set[tuple[str, str]]
"""The (title key, author) of every edition."""


@dataclass(frozen=True, slots=True)
class Edition:
    book_id: str
    title: ParsedTitle
    author: str
    """The first author's `initial_and_surname`; empty if there is no author."""
    volume: float | None
    """The volume number among books with this main title, if stated."""
    source_work_id: str | None
    """The work id that the source gives, which is always kept."""
    work_key: str | None
    """The key of the Open Library work that has its ISBN."""
    language: str | None
    previous_work_id: str | None


class _UnionFind:
    """Disjoint sets of edition rows. Two sets with different source work ids are never joined."""

    def __init__(self, editions: Sequence[Edition]) -> None:
        self._parents = list(range(len(editions)))
        self.source_ids = [edition.source_work_id for edition in editions]

    def find(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    def union(self, one: int, other: int) -> None:
        one, other, ids = self.find(one), self.find(other), self.source_ids
        if not (ids[one] and ids[other]) or ids[one] == ids[other]:
            self._parents[other] = one
            ids[one] = ids[one] or ids[other]


def work_ids(editions: Sequence[Edition], previous_ids: Iterable[str]) -> list[str]:
    """Each edition's work id. A new work never gets one of `previous_ids`."""
    works = _UnionFind(editions)
    for one, other in _matching_pairs(editions):
        works.union(one, other)
    roots = [works.find(row) for row in range(len(editions))]
    source_ids = {root: work_id for root in roots if (work_id := works.source_ids[root])}
    ids = _assign_ids(editions, roots, source_ids, previous_ids)
    return [ids[root] for root in roots]


def _matching_pairs(editions: Sequence[Edition]) -> Iterator[tuple[int, int]]:
    """Pairs of rows that are editions of one work, from the most reliable rule to the least."""
    for rows in _groups(e.source_work_id for e in editions):
        yield from ((rows[0], row) for row in rows[1:])
    # Open Library files some volumes, sets and study guides under one work.
    by_work_key = _groups(e.work_key and (e.work_key, e.title.qualifiers) for e in editions)
    by_title = _groups(e.author and (e.title.key, e.author) for e in editions)
    for rows in by_work_key + by_title:
        yield from _same_volume_pairs(editions, rows)
    yield from _translation_pairs(editions)
    titles = {(e.title.key, e.author) for e in editions}
    main_titles = (e.author and (e.title.main, e.title.qualifiers, e.author) for e in editions)
    for rows in _groups(main_titles):
        yield from _subtitle_pairs(editions, rows, titles)


def _translation_pairs(editions: Sequence[Edition]) -> Iterator[tuple[int, int]]:
    """Editions in different languages with the same author, series and position."""

    def series_key(edition: Edition) -> Hashable:
        for mention in edition.title.mentions if edition.author and edition.language else ():
            if mention.explicit and mention.position:
                return mention.key, mention.position, edition.author, edition.title.qualifiers
        return None

    for rows in _groups(map(series_key, editions)):
        titles = {(editions[row].language, editions[row].title.main) for row in rows}
        # Two titles in one language show that the series is numbered in more than one way.
        if len(titles) == len({language for language, _ in titles}) > 1:
            yield from ((rows[0], row) for row in rows)


def _groups(keys: Iterable[Hashable]) -> list[list[int]]:
    """The rows of each key that occurs more than once. Empty keys are ignored."""
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        if key:
            rows[key].append(row)
    return [group for group in rows.values() if len(group) > 1]


def _same_volume_pairs(editions: Sequence[Edition], rows: list[int]) -> Iterator[tuple[int, int]]:
    """Pair the rows with equal volume numbers. A row with none counts as the lowest volume."""
    volumes = [editions[row].volume for row in rows]
    lowest = min(filter(None, volumes), default=None)
    first: dict[float | None, int] = {}
    for row, volume in zip(rows, volumes, strict=True):
        yield first.setdefault(volume or lowest, row), row


def _subtitle_pairs(
    editions: Sequence[Edition], rows: list[int], titles: TitleKeys
) -> Iterator[tuple[int, int]]:
    """Among one author's books with one main title, pair those whose subtitles are compatible."""
    by_subtitle = defaultdict(list)
    for row in rows:
        by_subtitle[editions[row].title.subtitle].append(row)
    no_subtitle = by_subtitle.pop("", None)
    if not by_subtitle or _main_title_is_series(editions, rows, list(by_subtitle), titles):
        return
    # Each subtitle maps to the one that represents its cluster.
    clusters = {subtitle: subtitle for subtitle in by_subtitle}
    descriptive = {s for s, group in by_subtitle.items() if editions[group[0]].title.descriptive}
    for one, other in combinations(sorted(by_subtitle), 2):
        if _subtitles_match(one, other, one in descriptive and other in descriptive):
            clusters[other] = clusters[one]
            yield by_subtitle[one][0], by_subtitle[other][0]
    sizes = Counter(clusters[subtitle] for subtitle, group in by_subtitle.items() for _ in group)
    (largest, size), *runner_up = sizes.most_common(2)
    # Editions with no subtitle join a descriptive subtitle, and a clearly largest cluster.
    if no_subtitle and descriptive:
        yield by_subtitle[min(descriptive)][0], no_subtitle[0]
    if no_subtitle and (not runner_up or size > runner_up[0][1]) and (size > 1 or not descriptive):
        yield by_subtitle[largest][0], no_subtitle[0]


def _main_title_is_series(
    editions: Sequence[Edition], rows: list[int], subtitles: list[str], titles: TitleKeys
) -> bool:
    """Whether the main title that these books share is the name of their series."""
    first = editions[rows[0]]
    mentions = [m for row in rows for m in editions[row].title.mentions if not m.is_prefix]
    series_positions = {(m.key, m.position) for m in mentions if m.position}
    # In "The Lord of the Rings: The Two Towers", the subtitle is a book of its own.
    keys = (f"{subtitle.replace(' ', '')}|{first.title.qualifiers}" for subtitle in subtitles)
    return (
        len(subtitles) > _MAX_SUBTITLES
        or len(series_positions) > len({key for key, _ in series_positions})
        or len({editions[row].volume for row in rows} - {None}) > 1
        or (not first.title.qualifiers and any(m.key == first.title.main for m in mentions))
        or any((key, first.author) in titles for key in keys)
    )


def _subtitles_match(one: str, other: str, both_descriptive: bool) -> bool:
    """Whether both are descriptive, or one is a shortening of the other. Numbers must agree."""
    shorter, longer = sorted((set(text.split()) - _STOP_WORDS for text in (one, other)), key=len)
    if any(word.isdigit() or not word.strip("ivx") for word in shorter ^ longer):
        return False
    return both_descriptive or (len(shorter) > 1 and (shorter <= longer or other.startswith(one)))


def _assign_ids(
    editions: Sequence[Edition], roots: list[int], ids: dict[int, str], previous_ids: Iterable[str]
) -> dict[int, str]:
    """Complete `ids`, by root. A previous id goes to the set that has most of its editions."""
    taken = set(ids.values())
    votes = Counter((root, e.previous_work_id) for root, e in zip(roots, editions, strict=True))
    for (root, work_id), _ in votes.most_common():
        if work_id and root not in ids and work_id not in taken:
            ids[root] = work_id
            taken.add(work_id)
    taken.update(previous_ids)
    # Sorting by book id makes the result independent of the order of the rows.
    for book_id, root in sorted(zip((e.book_id for e in editions), roots, strict=True)):
        if root not in ids:
            digests = (hashlib.blake2s(f"{n}:{book_id}".encode(), digest_size=6) for n in count())
            ids[root] = next(new for d in digests if (new := f"w{d.hexdigest()}") not in taken)
            taken.add(ids[root])
    return ids
