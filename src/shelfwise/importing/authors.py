"""Which spellings of a name are one author."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

from shelfwise.books.names import author_key, author_key_without_initials, signature


def author_ids(
    bylines: Sequence[Sequence[str]], work_ids: Sequence[str], earlier: Mapping[str, str]
) -> dict[str, str]:
    """The id of each name in the books' bylines. `earlier` has the ids of names' keys so far."""
    books = Counter(chain.from_iterable(bylines))
    keys = {name: author_key(name) for name in books}
    shortened = _without_initials(books, keys)
    ids = {name: shortened.get(key, key) for name, key in keys.items()}
    usual = _usual_spellings(bylines, work_ids, ids)
    ids = {name: usual.get(found, found) for name, found in ids.items()}
    # A new spelling of a known author takes that author's id.
    inherited = {ids[name]: earlier[key] for name, key in keys.items() if key in earlier}
    return {
        name: earlier.get(key) or inherited.get(ids[name], ids[name]) for name, key in keys.items()
    }


def _without_initials(books: Counter[str], keys: Mapping[str, str]) -> dict[str, str]:
    """Plain "Iain Banks" is whichever "Iain M. Banks" has most of the books with an initial."""
    namesakes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, count in books.items():
        if (short := author_key_without_initials(name)) != keys[name]:
            namesakes[short][keys[name]] += count
    return {
        key: short
        for short, counts in namesakes.items()
        for key, count in counts.items()
        if 2 * count > counts.total()
    }


def _usual_spellings(
    bylines: Sequence[Sequence[str]], work_ids: Sequence[str], ids: Mapping[str, str]
) -> dict[str, str]:
    """Editions of one work show that "Patricia Daniels Cornwell" is "Patricia Cornwell"."""
    editions = Counter(work_ids)
    books = Counter(ids[byline[0]] for byline in bylines if byline)
    spellings = defaultdict(set)
    for byline, work_id in zip(bylines, work_ids, strict=True):
        if byline and editions[work_id] > 1:
            spellings[work_id, signature(byline[0])].add(ids[byline[0]])

    def standing(author_id: str) -> tuple[int, str]:
        return books[author_id], author_id

    usual: dict[str, str] = {}
    for several in spellings.values():
        for author_id in several if len(several) > 1 else ():
            usual[author_id] = max([*several, usual.get(author_id, author_id)], key=standing)
    # Each leads to one of higher standing, so going down from the top settles every chain.
    for author_id in sorted(usual, key=standing, reverse=True):
        usual[author_id] = usual[usual[author_id]]
    return usual
