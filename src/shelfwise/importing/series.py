"""Series detection: which names in titles are series, and which are imprints or formats."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from statistics import median, mode

from shelfwise.books.names import publisher_words
from shelfwise.books.text import words
from shelfwise.books.titles import ParsedTitle, SeriesMention, series_ids
from shelfwise.settings.sections import SourceSettings

_IMPRINT_OR_FORMAT = re.compile(
    r"\b(?:classics?|editions?|ed|library|paperbacks?|hardcover|large print|reprint|(?:un)?abridged"
    r"|audio|cassettes?|cd|illustrated|revised|tie in|book club|press|thrift|level|step|stage"
    r"|colecci\w+|collection|biblioth?e\w+|taschenb\w+|poche|folio|lernmaterialien|boxed|set"
    r"|harlequin|silhouette|penguin|puffin|signet|zebra|avon|bantam|oprahs?|shakespeare$"
    r"|graphic novel|pelican|oxford|arden|folger|reissue|essentials|display|promo)\b"
    r"|^(?:an? )?(?:novel|mystery|books?|series|serial|stories|fiction|roman|r|tm|\w|\d+)$"
)
_MANY = 4  # authors of one series, or works of one author
_MIN_PREFIX_LENGTH = 8


@dataclass(frozen=True, slots=True)
class EditionMention:
    """One edition's mention of a possible series."""

    work_id: str
    author_id: str | None
    publisher: str | None
    mention: SeriesMention


@dataclass(frozen=True, slots=True)
class SeriesEntry:
    series: str
    series_id: str
    position: float | None


def find_series(
    all_mentions: Iterable[EditionMention], settings: SourceSettings
) -> dict[str, SeriesEntry]:
    """By work id, the series of each work that is in one.

    Of several series, a work gets the explicit one, then the numbered one, then the largest.
    """
    by_key: defaultdict[str, list[EditionMention]] = defaultdict(list)
    prefixes: defaultdict[str, list[EditionMention]] = defaultdict(list)
    for m in all_mentions:
        (prefixes if m.mention.is_prefix else by_key)[m.mention.key].append(m)
    best: dict[str, tuple[tuple[bool, bool, int], SeriesEntry]] = {}
    for key, candidates in by_key.items():
        if not (mentions := _series_mentions(candidates, by_key.keys(), settings)):
            continue
        # "Goosebumps: The Haunted Mask" counts only if other titles establish the series.
        authors = {m.author_id for m in mentions}
        mentions += [m for m in prefixes.get(key, ()) if m.author_id in authors]
        per_author = _are_separate_series(mentions)
        name = mode(m.mention.name for m in mentions)
        by_work = defaultdict(list)
        for m in mentions:
            by_work[m.work_id].append(m)
        for work_id, group in by_work.items():
            positions = [m.mention.position for m in group if m.mention.position is not None]
            priority = (any(m.mention.explicit for m in group), bool(positions), len(by_work))
            if work_id not in best or priority > best[work_id][0]:
                series_id = series_ids(key, group[0].author_id)[0 if per_author else 1]
                position = mode(positions) if positions else None
                best[work_id] = priority, SeriesEntry(name, series_id, position)
    return {work_id: entry for work_id, (_, entry) in best.items()}


def series_by_title_prefix(
    entries: Mapping[str, SeriesEntry], works: Sequence[tuple[str, str | None, ParsedTitle]]
) -> dict[str, SeriesEntry]:
    """More entries, for works (id, author, title) whose titles begin with their author's series.

    "Harry Potter and the Goblet of Fire" is one of that series. "Dune" is the first of its own,
    if there is a second and no first.
    """
    by_author: defaultdict[str | None, dict[str, SeriesEntry]] = defaultdict(dict)
    for work_id, author_id, _ in works:
        if author_id and (entry := entries.get(work_id)):
            by_author[author_id][entry.series_id.partition("|")[0]] = entry
    taken = {(entry.series_id, entry.position) for entry in entries.values()}
    added = {}
    for work_id, author_id, title in works:
        current = entries.get(work_id)
        for key, entry in by_author.get(author_id, {}).items():
            if current and (current.position is not None or current.series_id != entry.series_id):
                continue
            first_is_missing = (entry.series_id, 2) in taken and (entry.series_id, 1) not in taken
            if first_is_missing and title.key == f"{key}|":
                added[work_id] = replace(entry, position=1.0)
            elif not current and len(key) >= _MIN_PREFIX_LENGTH and title.main.startswith(key):
                added[work_id] = replace(entry, position=None)
    return added


def _series_mentions(
    mentions: list[EditionMention], keys: Set[str], settings: SourceSettings
) -> list[EditionMention]:
    """Those mentions of one name that refer to a series. `keys` has every mentioned name."""
    authors = Counter({m.work_id: m.author_id for m in mentions}.values())
    top_author, top_count = authors.most_common(1)[0]
    share = top_count / authors.total()
    one_author = share >= settings.series_author_share
    many_authors = not one_author and len(authors) >= _MANY
    positions = [m.mention.position for m in mentions if m.mention.position is not None]
    from_column = [m for m in mentions if m.mention.from_column]
    if 2 * sum(_is_imprint(m, keys, many_authors) for m in mentions) > len(mentions):
        # "(The Invisible Library, #2)" is a series despite the word "Library".
        explicit = [m for m in mentions if m.mention.explicit]
        return explicit if 2 * len(explicit) > len(mentions) and not many_authors else from_column
    if positions and median(positions) > settings.longest_shared_series:
        return mentions if one_author and top_count > 2 else from_column
    if many_authors and 5 * len(positions) >= len(mentions):
        return mentions
    # Otherwise the name is a series only for authors who number it, or use it repeatedly.
    accepted = {
        m.author_id for m in mentions if m.mention.explicit or m.mention.position is not None
    }
    used_repeatedly = top_count >= _MANY and 2 * share >= settings.series_author_share
    if used_repeatedly or (one_author and (top_count > 1 or mentions[0].mention.has_series_word)):
        accepted.add(top_author)
    return [m for m in mentions if m.author_id in accepted]


def _is_imprint(m: EditionMention, keys: Set[str], many_authors: bool) -> bool:
    name, publisher = words(m.mention.name), publisher_words(m.publisher or "")
    # Only one-word publishers count, since one such as "Star Trek" is named after its series.
    if len(publisher) == 1 and publisher[0] in name[:2] and (many_authors or len(name) < 4):
        return True
    # "Blaze" is an imprint if other titles mention "Harlequin Blaze".
    if many_authors and publisher and "".join(publisher) + m.mention.key in keys:
        return True
    return bool(_IMPRINT_OR_FORMAT.search(" ".join(name)))


def _are_separate_series(mentions: Sequence[EditionMention]) -> bool:
    """Whether several authors each have a series of this name, as shown by colliding positions."""
    authors = defaultdict(set)
    for m in mentions:
        if m.mention.position is not None:
            authors[m.mention.position].add(m.author_id)
    collisions = sum(len(ids) > 1 for ids in authors.values())
    return len(authors.get(1, ())) > 1 and (len(authors) < 10 or 2 * collisions > len(authors))
