"""`shelfwise enrich`: choosing the ISBNs to look up, and searching the API for many at a time."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import InputError
from shelfwise.openlibrary import records
from shelfwise.openlibrary.cache import Cache, open_cache
from shelfwise.openlibrary.client import Client
from shelfwise.openlibrary.dumps import read_dumps
from shelfwise.openlibrary.records import SEARCH_TAGS, Book, Record, Work, bare_key, texts
from shelfwise.progress import progress_bar
from shelfwise.settings import Settings
from shelfwise.settings.sections import OpenLibrarySettings


@dataclass(frozen=True)
class EnrichmentCounts:
    """Counts of distinct ISBNs."""

    isbns: int
    looked_up: int
    found: int


def enrich_catalogue(
    catalogue: Catalogue, settings: Settings, dumps: Path | None = None
) -> EnrichmentCounts:
    """Find works and tags for the ISBNs that have none yet. The next import picks them up."""
    with_isbn = catalogue.books[catalogue.books.isbn.notna() & ~catalogue.books.removed]
    books = {book.isbn: Book(book.title, tuple(book.authors)) for book in with_isbn.itertuples()}
    links = catalogue.links
    resolved = set(links.isbn[links.work_key.isin(catalogue.linked_tags.work_key)])

    with open_cache(settings.home) as cache:
        resolved |= cache.links().keys()
        new = {isbn: book for isbn, book in books.items() if isbn not in resolved}
        if dumps:
            read_dumps(new, cache, dumps)
        elif new := _to_search(new, cache, settings.openlibrary):
            _search_all(new, cache, settings.openlibrary)
        return EnrichmentCounts(len(books), len(new), len(new.keys() & cache.links().keys()))


def _to_search(
    books: dict[str, Book], cache: Cache, settings: OpenLibrarySettings
) -> dict[str, Book]:
    """The books never looked up, then earlier misses that are due, up to the API's limit."""
    misses = cache.misses(settings.retry_unknown_after_days)
    new = [isbn for isbn in books if isbn not in misses]
    due = [isbn for isbn, is_due in misses.items() if is_due and isbn in books]
    return {isbn: books[isbn] for isbn in new + due[: max(settings.max_api_isbns - len(new), 0)]}


def _search_all(books: Mapping[str, Book], cache: Cache, settings: OpenLibrarySettings) -> None:
    """Look up `books`, by ISBN-13, saving the results after each batch."""
    if len(books) > settings.max_api_isbns:
        raise InputError(
            f"{len(books):,} ISBNs are new. More than {settings.max_api_isbns:,} is bulk use, "
            "which Open Library's API does not allow. Download its monthly editions, works and "
            "redirects dumps, and run `shelfwise enrich --dumps FOLDER`."
        )
    client, isbns, size = Client(settings), list(books), settings.isbns_per_request
    with progress_bar("Searching Open Library", len(isbns)) as advance:
        for start in range(0, len(isbns), size):
            batch = {isbn: books[isbn] for isbn in isbns[start : start + size]}
            _search_batch(batch, client, cache)
            advance(len(batch))


def _search_batch(books: Mapping[str, Book], client: Client, cache: Cache) -> None:
    # Of two works that list an ISBN, the one with more editions wins, then the lower key.
    docs = sorted(client.search(books), key=lambda doc: (-doc.get("edition_count", 0), doc["key"]))
    candidates: dict[str, list[Record]] = defaultdict(list)
    possibly_merged = set()
    for doc in docs:
        key, doc_isbns = bare_key(doc["key"]), records.valid_isbns(doc.get("isbn"))
        for isbn in doc_isbns & books.keys():
            candidates[isbn].append(doc)
        possibly_merged |= cache.work_keys_of(doc_isbns) - {key}
        if not doc.get("title"):
            possibly_merged.add(key)
    for isbn_docs in candidates.values():
        if len(isbn_docs) > 1:
            possibly_merged |= {bare_key(doc["key"]) for doc in isbn_docs}

    merged = _resolve_merges(possibly_merged, client)
    found = {isbn: _first_match(book, candidates[isbn], merged) for isbn, book in books.items()}
    cache.save(found, {key: work for key, work in merged.items() if work})


def _resolve_merges(keys: set[str], client: Client) -> dict[str, Work | None]:
    """For each of `keys` that is no longer a work, the work that it was merged into, or None.

    Search results do not show merges, and fetching every work would take one request per book. So
    callers pass only suspect keys: those with no title, or with an ISBN that another work has.
    """
    fetch = functools.cache(client.work)

    def redirect_of(key: str) -> str | None:
        record = fetch(key)
        return bare_key(record["location"]) if record and "location" in record else None

    merged: dict[str, Work | None] = {}
    for key in sorted(key for key in keys if key.endswith("W")):
        final_key = records.follow_redirects(key, redirect_of)
        record = fetch(final_key) if final_key else None
        if not record or record["type"] != {"key": "/type/work"}:
            merged[key] = None
        elif final_key != key:
            merged[key] = Work.of(record)
    return merged


def _first_match(book: Book, docs: list[Record], merged: Mapping[str, Work | None]) -> Work | None:
    for doc in docs:
        work = merged.get(bare_key(doc["key"]), Work.of(doc, SEARCH_TAGS))
        if work and book.resembles(work.title, texts(doc.get("author_name"))):
            return work
    return None
