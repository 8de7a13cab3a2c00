"""Which of a catalogue's ISBNs are looked up, and where."""

from dataclasses import dataclass
from pathlib import Path

from shelfwise.catalogue.tables import Catalogue
from shelfwise.openlibrary.cache import open_cache
from shelfwise.openlibrary.dumps import read_dumps
from shelfwise.openlibrary.records import Book
from shelfwise.openlibrary.search import search_all
from shelfwise.settings import Settings


@dataclass(frozen=True)
class Enrichment:
    """Counts of distinct ISBNs."""

    isbns: int
    looked_up: int
    found: int


def enrich_catalogue(
    catalogue: Catalogue, settings: Settings, dumps: Path | None = None
) -> Enrichment:
    """Find works and tags for the ISBNs that have none yet. The next import picks them up."""
    listed = catalogue.books[catalogue.books.isbn.notna() & ~catalogue.books.removed]
    books = {book.isbn: Book(book.title, tuple(book.authors)) for book in listed.itertuples()}
    links = catalogue.links
    settled = set(links.isbn[links.work_key.isin(catalogue.linked_tags.work_key)])

    with open_cache(settings.home) as cache:
        settled |= cache.links().keys()
        if not dumps:
            settled |= cache.unknown_within(settings.openlibrary.retry_unknown_after_days)
        new = {isbn: book for isbn, book in books.items() if isbn not in settled}
        if dumps:
            read_dumps(new, cache, dumps)
        elif new:
            search_all(new, cache, settings.openlibrary)
        return Enrichment(len(books), len(new), len(new.keys() & cache.links().keys()))
