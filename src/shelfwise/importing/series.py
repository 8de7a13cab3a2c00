"""Series detection: which names in titles are series, and which are imprints or formats."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median, mode
from string import digits

from shelfwise.books.names import publisher_words
from shelfwise.books.series_names import is_short_form, name_words
from shelfwise.books.text import words
from shelfwise.books.titles import ParsedTitle, SeriesMention, series_ids, series_key
from shelfwise.settings.sections import SourceSettings

_IMPRINT_OR_FORMAT = re.compile(
    r"\b(?:classics?|editions?|ed|library|paperbacks?|hardcover|large print|reprint|(?:un)?abridged"
    r"|audio|cassettes?|cd|illustrated|revised|tie in|book club|press|thrift|level|step|stage"
    r"|colecci\w+|collection|biblioth?e\w+|taschenb\w+|poche|folio|lernmaterialien|boxed|set"
    r"|harlequin|silhouette|penguin|puffin|signet|zebra|avon|bantam|oprahs?|shakespeare$"
    r"|(?:novels|books|stories|volumes) in (?:1|one)|graphic novel|pelican|oxford|arden|folger"
    r"|reissue|essentials|display|promo|beginner books?|i can read|bright and early|look look)\b"
    r"|^(?:an? )?(?:novel|mystery|books?|series|serial|stories|fiction|roman|r|tm|\w|\d+)$"
)
_MANY = 4  # authors of one series, or works of one author
_LINE_AUTHORS = 15
_YEAR = 1800  # Numbers from here on date the issues of an annual.
_MIN_PREFIX_LENGTH = 8


@dataclass(frozen=True, slots=True)
class EditionMention:
    """One edition's mention of a possible series."""

    work_id: str
    author_id: str | None
    publisher: str | None
    mention: SeriesMention
    is_first: bool
    """No other series is named before it."""


@dataclass(frozen=True, slots=True)
class SeriesEntry:
    series: str
    series_id: str
    position: float | None
    key: str
    """That of the spelling which this work uses."""


def find_series(
    all_mentions: Iterable[EditionMention], settings: SourceSettings
) -> dict[str, SeriesEntry]:
    """By work id, the main series of each work that is in one.

    Of several series, that is the explicit one, then the numbered one, then the one that most
    works name first.
    """
    by_key: defaultdict[str, list[EditionMention]] = defaultdict(list)
    prefixes: defaultdict[str, list[EditionMention]] = defaultdict(list)
    for m in all_mentions:
        (prefixes if m.mention.is_prefix else by_key)[m.mention.key].append(m)
    by_series: defaultdict[str, list[EditionMention]] = defaultdict(list)
    for key, candidates in by_key.items():
        if not (mentions := _series_mentions(candidates, prefixes, by_key, settings)):
            continue
        # "Goosebumps: The Haunted Mask" counts only if other titles establish the series.
        authors = {m.author_id for m in mentions}
        mentions += [m for m in prefixes.get(key, ()) if m.author_id in authors]
        per_author = _are_separate_series(mentions)
        for m in mentions:
            by_series[series_ids(key, m.author_id)[0 if per_author else 1]].append(m)
    _merge_spellings(by_series)
    best: dict[str, tuple[tuple[bool, bool, int], SeriesEntry]] = {}
    for series_id, mentions in by_series.items():
        name, by_work = _name(mentions), defaultdict(list)
        for m in mentions:
            by_work[m.work_id].append(m.mention)
        size = len({m.work_id for m in mentions if m.is_first})
        for work_id, group in by_work.items():
            positions = [m.position for m in group if m.position is not None]
            # "Tides, Vol. 2 (Tides, #4-6)" is a set, and not volume 2.
            is_set = any(m.volumes for m in group)
            priority = (any(m.explicit for m in group), is_set or bool(positions), size)
            if work_id not in best or priority > best[work_id][0]:
                position = mode(positions) if positions and not is_set else None
                best[work_id] = priority, SeriesEntry(name, series_id, position, group[0].key)
    return {work_id: entry for work_id, (_, entry) in best.items()}


def _name(mentions: Iterable[EditionMention]) -> str:
    return mode(m.mention.name for m in mentions)


def _merge_spellings(by_series: dict[str, list[EditionMention]]) -> None:
    """Merge the series of one main author that are spellings of each other into the largest."""
    by_author = defaultdict(list)
    for series_id in sorted(by_series, key=lambda key: (-len(by_series[key]), key)):
        if author_id := mode(m.author_id for m in by_series[series_id]):
            by_author[author_id].append(series_id)
    for author_id, ids in by_author.items():
        names = [_name(by_series[series_id]) for series_id in ids]
        for larger, smaller in combinations(ids, 2):
            if larger not in by_series or smaller not in by_series:
                continue
            if _are_spellings(by_series[larger], by_series[smaller], names, author_id):
                by_series[larger] += by_series.pop(smaller)


def _are_spellings(
    one: Sequence[EditionMention], other: Sequence[EditionMention], names: list[str], author_id: str
) -> bool:
    """`names` has those of all the author's series."""
    short, full = sorted((_name(one), _name(other)), key=lambda name: len(name_words(name)))
    if name_words(short, author_id) == name_words(full, author_id):
        return True
    if not is_short_form(short, full):
        return False
    first, second = (
        {(m.work_id, m.mention.position) for m in mentions if m.mention.position is not None}
        for mentions in (one, other)
    )
    # They collide if a work has another number in each, or a number another work.
    for side in (0, 1):
        if {entry[side] for entry in first - second} & {entry[side] for entry in second - first}:
            return False
    if first & second:
        return True
    # "Valdemar" is in the names of several series, and so is a spelling of none.
    is_ambiguous = sum({*name_words(short)} < {*name_words(name)} for name in names) > 1
    # Without numbers to compare, "Nell Marsh at School" may be only a part of "Nell Marsh".
    are_numbered = all(any(m.mention.is_numbered for m in group) for group in (one, other))
    return not is_ambiguous and (are_numbered or name_words(short)[-1] == name_words(full)[-1])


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
            by_author[author_id][entry.key] = entry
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
    mentions: list[EditionMention],
    prefixes: Mapping[str, Sequence[EditionMention]],
    keys: Container[str],
    settings: SourceSettings,
) -> list[EditionMention]:
    """Those mentions of one name that refer to a series.

    `prefixes` has the titles that begin with each name, and `keys` every mentioned name.
    """
    authors = Counter({m.work_id: m.author_id for m in mentions}.values())
    top_author, top_count = authors.most_common(1)[0]
    share = top_count / authors.total()
    one_author = share >= settings.series_author_share
    many_authors = not one_author and len(authors) >= _MANY
    positions = [m.mention.position for m in mentions if m.mention.position is not None]
    from_column = [m for m in mentions if m.mention.from_column]
    is_long = bool(positions) and median(positions) > settings.longest_shared_series
    if 2 * sum(_is_imprint(m, keys, many_authors) for m in mentions) > len(mentions):
        # "(The Invisible Library, #2)" is a series despite the word "Library".
        explicit = [m for m in mentions if m.mention.explicit]
        is_series = 2 * len(explicit) > len(mentions) and not (many_authors or is_long)
        return explicit if is_series else from_column
    if is_long:
        return (
            mentions if one_author and top_count > 2 and median(positions) < _YEAR else from_column
        )
    if _has_authors_of_a_line(authors) and not _begins_titles(
        mentions[0].mention, authors, prefixes
    ):
        return from_column
    if many_authors and 5 * len(positions) >= len(mentions):
        return mentions
    # Otherwise the name is a series only for authors who number it, or use it repeatedly.
    accepted = {m.author_id for m in mentions if m.mention.explicit or m.mention.is_numbered}
    used_repeatedly = top_count >= _MANY and 2 * share >= settings.series_author_share
    if used_repeatedly or (one_author and (top_count > 1 or mentions[0].mention.has_series_word)):
        accepted.add(top_author)
    return [m for m in mentions if m.author_id in accepted]


def _has_authors_of_a_line(authors: Counter[str | None]) -> bool:
    """From works by author: whether the authors are very many, or nearly as many as the works."""
    if max(authors.values()) > authors.total() / 3:
        return False
    return len(authors) >= _LINE_AUTHORS or len(authors) >= max(2 * _MANY, 0.8 * authors.total())


def _begins_titles(
    mention: SeriesMention,
    authors: Counter[str | None],
    prefixes: Mapping[str, Sequence[EditionMention]],
) -> bool:
    """Whether its authors begin titles with the name or its first two words, as in "Star Trek: ".

    Those of a shared series do, and those of a publisher's line do not.
    """
    keys = {mention.key, series_key(" ".join(mention.name.split()[:2]))}
    with_prefix = {m.author_id for key in keys for m in prefixes.get(key, ())} & authors.keys()
    return len(with_prefix) > max(1, len(authors) / 10)


def _is_imprint(m: EditionMention, keys: Container[str], many_authors: bool) -> bool:
    # A reissue of an author's books: "(Ada Quill 2004)", "(Ada Quill, No 12)".
    if m.mention.key.rstrip(digits) == m.author_id:
        return not (m.mention.explicit or m.mention.has_series_word)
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
