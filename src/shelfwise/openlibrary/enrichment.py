"""`shelfwise enrich`: choosing the ISBNs to look up, in the dumps or through the API."""

from dataclasses import dataclass
from pathlib import Path

from shelfwise.catalogue.tables import Catalogue
from shelfwise.openlibrary.cache import Cache, open_cache
from shelfwise.openlibrary.dumps import read_dumps
from shelfwise.openlibrary.records import Book
from shelfwise.openlibrary.search import search_all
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
            search_all(new, cache, settings.openlibrary)
        return EnrichmentCounts(len(books), len(new), len(new.keys() & cache.links().keys()))


def _to_search(
    books: dict[str, Book], cache: Cache, settings: OpenLibrarySettings
) -> dict[str, Book]:
    """The books never looked up, then earlier misses that are due, up to the API's limit."""
    misses = cache.misses(settings.retry_unknown_after_days)
    new = [isbn for isbn in books if isbn not in misses]
    due = [isbn for isbn, is_due in misses.items() if is_due and isbn in books]
    return {isbn: books[isbn] for isbn in new + due[: max(settings.max_api_isbns - len(new), 0)]}
