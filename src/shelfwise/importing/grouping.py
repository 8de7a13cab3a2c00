"""Which editions are one work. Ratings are never looked at."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, count

from shelfwise.books.titles import Title

# More subtitles than this under one title and author are the parts of a series.
_MOST_SUBTITLES = 8
_SMALL_WORDS = frozenset(["a", "an", "and", "for", "from", "in", "of", "on", "the", "to", "with"])


@dataclass(frozen=True, slots=True)
class Edition:
    book_id: str
    title: Title
    author: str
    """The first author's signature; empty where nobody is named."""
    number: float | None = None
    """Which of several books of this very title it is, if that is said."""
    given: str | None = None
    """The work id that it must have."""
    link: str | None = None
    """Open Library's work."""
    language: str | None = None
    earlier: str | None = None
    """Its work id in the previous catalogue."""


class _Works:
    """Disjoint sets of editions, which never join two works that the source tells apart."""

    def __init__(self, editions: Sequence[Edition]) -> None:
        self._parents = list(range(len(editions)))
        self.given = [edition.given for edition in editions]

    def root(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    def join(self, one: int, other: int) -> None:
        one, other = self.root(one), self.root(other)
        if not (self.given[one] and self.given[other]) or self.given[one] == self.given[other]:
            self._parents[other] = one
            self.given[one] = self.given[one] or self.given[other]


def work_ids(editions: Sequence[Edition], retired: Iterable[str] = ()) -> list[str]:
    """Each edition's work: by the id given, by Open Library's, and by title and author.

    A new work never gets one of the `retired` ids.
    """
    works = _Works(editions)
    for rows in _sharing(edition.given for edition in editions):
        for row in rows[1:]:
            works.join(rows[0], row)
    for one, other in _same_work(editions):
        works.join(one, other)
    roots = [works.root(row) for row in range(len(editions))]
    given_ids = {root: given for root in roots if (given := works.given[root])}
    ids = _named(editions, roots, given_ids, retired)
    return [ids[root] for root in roots]


def _same_work(editions: Sequence[Edition]) -> Iterator[tuple[int, int]]:
    # Open Library files some volumes, sets and study guides under one work.
    linked = (e.link and (e.link, e.title.marks) for e in editions)
    titled = (e.author and (e.title.key, e.author) for e in editions)
    for rows in (*_sharing(linked), *_sharing(titled)):
        yield from _unless_numbered_apart(editions, rows)
    yield from _translations(editions)
    titles = {(e.title.key, e.author): row for row, e in enumerate(editions)}
    for rows in _sharing(e.author and (e.title.stem, e.title.marks, e.author) for e in editions):
        yield from _despite_subtitles(editions, rows, titles)


def _translations(editions: Sequence[Edition]) -> Iterator[tuple[int, int]]:
    """Books in two languages that have one author and one place in a series."""
    places = (
        next(
            (
                (m.key, m.position, e.author, e.title.marks)
                for m in e.title.mentions
                if m.certain and m.position
            ),
            None,
        )
        if e.author and e.language
        else None
        for e in editions
    )
    for rows in _sharing(places):
        titles = {(editions[row].language, editions[row].title.stem) for row in rows}
        # Two titles in one language show that the series is numbered in more than one way.
        if len(titles) == len({language for language, _ in titles}) > 1:
            yield from ((rows[0], row) for row in rows)


def _sharing(keys: Iterable[Hashable]) -> list[list[int]]:
    """The rows of each key that several have. An empty key is nobody's."""
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        if key:
            rows[key].append(row)
    return [several for several in rows.values() if len(several) > 1]


def _unless_numbered_apart(
    editions: Sequence[Edition], rows: list[int]
) -> Iterator[tuple[int, int]]:
    """Editions with no number go with the first volume."""
    numbers = [editions[row].number for row in rows]
    lowest = min(filter(None, numbers), default=None)
    first: dict[float | None, int] = {}
    for row, number in zip(rows, numbers, strict=True):
        yield first.setdefault(number or lowest, row), row


def _despite_subtitles(
    editions: Sequence[Edition], rows: list[int], titles: dict[tuple[str, str], int]
) -> Iterator[tuple[int, int]]:
    """Among one author's books of one main title, join those whose subtitles don't conflict."""
    by_subtitle = defaultdict(list)
    for row in rows:
        by_subtitle[editions[row].title.subtitle].append(row)
    bare = by_subtitle.pop("", None)
    if not by_subtitle or _are_parts(editions, rows, list(by_subtitle), titles):
        return
    families = {subtitle: subtitle for subtitle in by_subtitle}
    describing = {s for s, own in by_subtitle.items() if editions[own[0]].title.descriptive}
    for one, other in combinations(sorted(by_subtitle), 2):
        if _alike(one, other, one in describing and other in describing):
            families[other] = families[one]
            yield by_subtitle[one][0], by_subtitle[other][0]
    sizes = Counter(families[subtitle] for subtitle, own in by_subtitle.items() for _ in own)
    (commonest, size), *others = sizes.most_common(2)
    if bare and describing:
        yield by_subtitle[min(describing)][0], bare[0]
    if bare and (not others or size > others[0][1]) and (size > 1 or not describing):
        yield by_subtitle[commonest][0], bare[0]


def _are_parts(
    editions: Sequence[Edition],
    rows: list[int],
    subtitles: list[str],
    titles: dict[tuple[str, str], int],
) -> bool:
    """Whether the main title that these books share is the name of their series."""
    first = editions[rows[0]]
    mentions = [m for row in rows for m in editions[row].title.mentions if not m.prefix]
    places = {(m.key, m.position) for m in mentions if m.position}
    # In "The Lord of the Rings: The Two Towers", the subtitle is a book of its own.
    as_titles = (f"{subtitle.replace(' ', '')}|{first.title.marks}" for subtitle in subtitles)
    return (
        len(subtitles) > _MOST_SUBTITLES
        or len(places) > len({key for key, _ in places})
        or len({editions[row].number for row in rows} - {None}) > 1
        or (not first.title.marks and any(m.key == first.title.stem for m in mentions))
        or any((key, first.author) in titles for key in as_titles)
    )


def _alike(one: str, other: str, both_describe: bool) -> bool:
    """Both only describe the book, or one is the other shortened. Numbers must agree."""
    shorter, longer = sorted((set(text.split()) - _SMALL_WORDS for text in (one, other)), key=len)
    if any(word.isdigit() or not word.strip("ivx") for word in shorter ^ longer):
        return False
    return both_describe or (len(shorter) > 1 and (shorter <= longer or other.startswith(one)))


def _named(
    editions: Sequence[Edition], roots: list[int], ids: dict[int, str], retired: Iterable[str]
) -> dict[int, str]:
    """An id for every group. An earlier one goes to the group that has most of its editions."""
    taken = set(ids.values())
    claims = Counter((root, e.earlier) for root, e in zip(roots, editions, strict=True))
    for (root, earlier), _ in claims.most_common():
        if earlier and root not in ids and earlier not in taken:
            ids[root] = earlier
            taken.add(earlier)
    taken.update(retired)
    # Going by book id makes the result independent of the order of the rows.
    for book_id, root in sorted(zip((e.book_id for e in editions), roots, strict=True)):
        if root not in ids:
            digests = (hashlib.blake2s(f"{n}:{book_id}".encode(), digest_size=6) for n in count())
            ids[root] = next(new for d in digests if (new := f"w{d.hexdigest()}") not in taken)
            taken.add(ids[root])
    return ids
