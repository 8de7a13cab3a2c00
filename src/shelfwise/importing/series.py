"""Which names beside titles are series, and which are imprints, formats and other asides."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from statistics import median

from shelfwise.books.names import publisher_words
from shelfwise.books.text import words
from shelfwise.books.titles import Mention, Title, series_ids
from shelfwise.settings.sections import SourceSettings

_ABOUT_THE_EDITION = re.compile(
    r"\b(?:classics?|editions?|ed|library|paperbacks?|hardcover|large print|reprint|(?:un)?abridged"
    r"|audio|cassettes?|cd|illustrated|revised|tie in|book club|press|thrift|level|step|stage"
    r"|colecci\w+|collection|biblioth?e\w+|taschenb\w+|poche|folio|lernmaterialien|boxed|set"
    r"|harlequin|silhouette|penguin|puffin|signet|zebra|avon|bantam|oprahs?|shakespeare$"
    r"|graphic novel|pelican|oxford|arden|folger|reissue|essentials|display|promo)\b"
    r"|^(?:an? )?(?:novel|mystery|books?|series|serial|stories|fiction|roman|r|tm|\w|\d+)$"
)
_FEW_AUTHORS = 3
_TELLING_LETTERS = 8


@dataclass(frozen=True, slots=True)
class EditionMention:
    """One edition's mention of a possible series."""

    work_id: str
    author_id: str | None
    publisher: str | None
    mention: Mention


@dataclass(frozen=True, slots=True)
class Place:
    series: str
    series_id: str
    position: float | None


def find_series(mentions: Iterable[EditionMention], settings: SourceSettings) -> dict[str, Place]:
    """The place of each work that is in a series."""
    by_name: defaultdict[str, list[EditionMention]] = defaultdict(list)
    prefixes: defaultdict[str, list[EditionMention]] = defaultdict(list)
    for found in mentions:
        (prefixes if found.mention.prefix else by_name)[found.mention.key].append(found)
    best: dict[str, tuple[tuple[bool, bool, int], Place]] = {}
    for key, all_seen in by_name.items():
        if not (seen := _in_a_series(all_seen, by_name.keys(), settings)):
            continue
        # "Goosebumps: The Haunted Mask" belongs to a series that other titles have shown.
        authors = {s.author_id for s in seen}
        seen += [s for s in prefixes.get(key, ()) if s.author_id in authors]
        namesakes = _are_namesakes(seen)
        names = Counter(s.mention.name for s in seen)
        by_work = defaultdict(list)
        for found in seen:
            by_work[found.work_id].append(found)
        for work_id, own in by_work.items():
            positions = Counter(s.mention.position for s in own if s.mention.position is not None)
            position = positions.most_common(1)[0][0] if positions else None
            merit = (any(s.mention.certain for s in own), position is not None, len(by_work))
            if work_id not in best or merit > best[work_id][0]:
                series_id = series_ids(key, own[0].author_id)[0 if namesakes else 1]
                best[work_id] = merit, Place(max(names, key=names.__getitem__), series_id, position)
    return {work_id: place for work_id, (_, place) in best.items()}


def named_after_series(
    places: Mapping[str, Place], works: Iterable[tuple[str, str | None, Title]]
) -> dict[str, Place]:
    """More places, for works (id, author, title) whose titles begin with their author's series.

    "Harry Potter and the Goblet of Fire" is one of that series. "Dune" is the first of its own,
    if there is a second and no first.
    """
    works = list(works)
    of_author: defaultdict[str | None, dict[str, Place]] = defaultdict(dict)
    for work_id, author_id, _ in works:
        if author_id and (place := places.get(work_id)):
            of_author[author_id][place.series_id.partition("|")[0]] = place
    taken = {(place.series_id, place.position) for place in places.values()}
    found = {}
    for work_id, author_id, title in works:
        own = places.get(work_id)
        for key, place in of_author.get(author_id, {}).items():
            if own and (own.position is not None or own.series_id != place.series_id):
                continue
            vacant = (place.series_id, 2) in taken and (place.series_id, 1) not in taken
            if vacant and title.key == f"{key}|":
                found[work_id] = replace(place, position=1.0)
            elif not own and len(key) >= _TELLING_LETTERS and title.stem.startswith(key):
                found[work_id] = replace(place, position=None)
    return found


def _in_a_series(
    seen: list[EditionMention], keys: Set[str], settings: SourceSettings
) -> list[EditionMention]:
    """The sightings of one name that do mean a series."""
    authors = Counter({s.work_id: s.author_id for s in seen}.values())
    leader, written = authors.most_common(1)[0]
    share = written / authors.total()
    one_author = share >= settings.series_author_share
    shared = not one_author and len(authors) > _FEW_AUTHORS
    positions = [s.mention.position for s in seen if s.mention.position is not None]
    given = [s for s in seen if s.mention.given]
    if 2 * sum(_is_imprint(s, keys, shared) for s in seen) > len(seen):
        # "(The Invisible Library, #2)" only sounds like an imprint.
        certain = [s for s in seen if s.mention.certain]
        return certain if 2 * len(certain) > len(seen) and not shared else given
    if positions and median(positions) > settings.longest_shared_series:
        return seen if one_author and written > 2 else given
    if shared and 5 * len(positions) >= len(seen):
        return seen
    # Otherwise the name is a series only for authors who number it, or use it again and again.
    owners = {s.author_id for s in seen if s.mention.certain or s.mention.position is not None}
    habitual = written > _FEW_AUTHORS and 2 * share >= settings.series_author_share
    if habitual or (one_author and (written > 1 or seen[0].mention.sounds_like_a_series)):
        owners.add(leader)
    return [s for s in seen if s.author_id in owners]


def _is_imprint(found: EditionMention, keys: Set[str], shared: bool) -> bool:
    name = words(found.mention.name)
    house = publisher_words(found.publisher or "")
    # A publisher named in full after a series, as "Star Trek" is, says nothing against it.
    after_publisher = len(house) == 1 and house[0] in name[:2] and (shared or len(name) < 4)
    # "Blaze" is known elsewhere as "Harlequin Blaze".
    shortened = shared and bool(house) and "".join(house) + found.mention.key in keys
    return after_publisher or shortened or bool(_ABOUT_THE_EDITION.search(" ".join(name)))


def _are_namesakes(seen: Sequence[EditionMention]) -> bool:
    """Whether these are several authors' series of one name: then their numbers collide."""
    authors = defaultdict(set)
    for found in seen:
        if found.mention.position is not None:
            authors[found.mention.position].add(found.author_id)
    collisions = sum(len(several) > 1 for several in authors.values())
    return len(authors.get(1, ())) > 1 and (len(authors) < 10 or 2 * collisions > len(authors))
