"""Author name disambiguation: one id for all spellings of a name."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

from shelfwise.books.names import author_key, author_key_without_initials, initial_and_surname


def author_ids(
    author_lists: Sequence[Sequence[str]], work_ids: Sequence[str], previous: Mapping[str, str]
) -> dict[str, str]:
    """The id of each name. The sequences are parallel; `previous` has the last build's ids."""
    book_counts = Counter(chain.from_iterable(author_lists))
    keys = {name: author_key(name) for name in book_counts}
    shortened = _short_keys(book_counts, keys)
    ids = {name: shortened.get(key, key) for name, key in keys.items()}
    canonical = _canonical_ids(author_lists, work_ids, ids)
    ids = {name: canonical.get(author_id, author_id) for name, author_id in ids.items()}
    # A new spelling of a known author takes that author's id.
    by_key = {author_key(name): author_id for name, author_id in previous.items()}
    inherited = {ids[name]: by_key[key] for name, key in keys.items() if key in by_key}
    return {
        name: by_key.get(key) or inherited.get(ids[name], ids[name]) for name, key in keys.items()
    }


def _short_keys(book_counts: Counter[str], keys: Mapping[str, str]) -> dict[str, str]:
    """Maps "Iain M. Banks" to "Iain Banks" if M. is in most of that name's books with initials."""
    by_short_key: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, count in book_counts.items():
        if (short := author_key_without_initials(name)) != keys[name]:
            by_short_key[short][keys[name]] += count
    return {
        key: short
        for short, counts in by_short_key.items()
        for key, count in counts.items()
        if 2 * count > counts.total()
    }


def _canonical_ids(
    author_lists: Sequence[Sequence[str]], work_ids: Sequence[str], ids: Mapping[str, str]
) -> dict[str, str]:
    """Maps each id to its most frequent variant, such as "Patricia Cornwell".

    Two ids are variants if they share an initial and surname, and are first authors of one work.
    """
    editions = Counter(work_ids)
    book_counts = Counter(ids[authors[0]] for authors in author_lists if authors)
    spellings = defaultdict(set)
    for authors, work_id in zip(author_lists, work_ids, strict=True):
        if authors and editions[work_id] > 1:
            spellings[work_id, initial_and_surname(authors[0])].add(ids[authors[0]])

    def frequency(author_id: str) -> tuple[int, str]:
        return book_counts[author_id], author_id

    canonical: dict[str, str] = {}
    for variants in spellings.values():
        for author_id in variants if len(variants) > 1 else ():
            so_far = canonical.get(author_id, author_id)
            canonical[author_id] = max(*variants, so_far, key=frequency)
    # Each id maps to a more frequent one, so one pass in descending order resolves every chain.
    for author_id in sorted(canonical, key=frequency, reverse=True):
        canonical[author_id] = canonical[canonical[author_id]]
    return canonical
