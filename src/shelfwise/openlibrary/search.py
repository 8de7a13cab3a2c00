"""Top-ups through the search API, many ISBNs to a request."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache as memoised

from shelfwise.errors import InputError
from shelfwise.openlibrary.cache import Cache
from shelfwise.openlibrary.client import Client
from shelfwise.openlibrary.records import Book, Record, Work, bare_key, follow, isbns, texts
from shelfwise.progress import counting
from shelfwise.settings.sections import OpenLibrarySettings


def search_all(books: Mapping[str, Book], cache: Cache, settings: OpenLibrarySettings) -> None:
    """Look up `books`, by ISBN-13, saving each batch as it is answered."""
    if len(books) > settings.max_api_isbns:
        raise InputError(
            f"{len(books):,} ISBNs are new. More than {settings.max_api_isbns:,} is bulk use, "
            "which Open Library's API does not allow. Download its monthly editions, works and "
            "redirects dumps, and run `shelfwise enrich --dumps FOLDER`."
        )
    client, wanted, size = Client(settings), list(books), settings.isbns_per_request
    with counting("Asking Open Library", len(wanted)) as advance:
        for start in range(0, len(wanted), size):
            batch = {isbn: books[isbn] for isbn in wanted[start : start + size]}
            _search_batch(batch, client, cache)
            advance(len(batch))


def _search_batch(books: Mapping[str, Book], client: Client, cache: Cache) -> None:
    # Of two works that claim an ISBN, the one with more editions wins, then the lower key.
    docs = sorted(client.search(books), key=lambda doc: (-doc.get("edition_count", 0), doc["key"]))
    claims: dict[str, list[Record]] = defaultdict(list)
    doubtful = set()
    for doc in docs:
        key, listed = bare_key(doc["key"]), isbns(doc.get("isbn"))
        for isbn in listed & books.keys():
            claims[isbn].append(doc)
        doubtful |= cache.keys_of(listed) - {key}
        if not doc.get("title"):
            doubtful.add(key)
    for rivals in claims.values():
        if len(rivals) > 1:
            doubtful |= {bare_key(doc["key"]) for doc in rivals}

    merged = _merged(doubtful, client)
    found = {isbn: _first_match(book, claims[isbn], merged) for isbn, book in books.items()}
    cache.save(found, {key: work for key, work in merged.items() if work})


def _merged(keys: set[str], client: Client) -> dict[str, Work | None]:
    """For those of `keys` that are works no longer, the work that each became, if any.

    Searches do not mention merges, and a record for every work would be a request for every book.
    So only keys that show a merge's traces are asked for: no title, or an ISBN shared with another.
    """
    record = memoised(client.work)

    def merged_into(key: str) -> str | None:
        found = record(key)
        return bare_key(found["location"]) if found and "location" in found else None

    merged: dict[str, Work | None] = {}
    for key in sorted(key for key in keys if key.endswith("W")):
        last = follow(key, merged_into)
        found = record(last) if last else None
        if not found or found["type"] != {"key": "/type/work"}:
            merged[key] = None
        elif last != key:
            merged[key] = Work.of_record(found)
    return merged


def _first_match(book: Book, docs: list[Record], merged: Mapping[str, Work | None]) -> Work | None:
    for doc in docs:
        work = merged.get(bare_key(doc["key"]), Work.of_search(doc))
        if work and book.resembles(work.title, texts(doc.get("author_name"))):
            return work
    return None
