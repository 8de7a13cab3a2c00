import csv

import pandas as pd
import pytest

from local_sites import OpenLibrary, local_site
from shelfwise.importing.catalogue import import_catalogue
from shelfwise.openlibrary.enrichment import enrich_catalogue
from shelfwise.settings import Settings


class Workspace:
    """A home, a books file, and a local mock of Open Library."""

    def __init__(self, folder, site, url):
        self.books, self.home = folder / "books.csv", folder / "home"
        self.site, self.url = site, url

    def settings(self, **overrides):
        defaults = {"contact": "shop@example.org", "requests_per_second": 1e6, "backoff_seconds": 0}
        return Settings(home=self.home, openlibrary={"url": self.url, **defaults, **overrides})

    def write_books(self, titles_by_isbn, author="Ann Author"):
        with self.books.open("w", newline="") as file:
            rows = [(isbn, title, author, isbn) for isbn, title in titles_by_isbn.items()]
            csv.writer(file).writerows([("book_id", "title", "authors", "isbn"), *rows])

    def catalogue(self):
        return import_catalogue([str(self.books)], self.settings())[0]

    def enrich(self, dumps=None, **overrides):
        return enrich_catalogue(self.catalogue(), self.settings(**overrides), dumps)

    def links(self):
        return dict(pd.read_parquet(self.home / "openlibrary/links.parquet").to_numpy())

    def tags(self, key):
        tags = pd.read_parquet(self.home / "openlibrary/linked_tags.parquet").set_index("work_key")
        return {kind: list(values) for kind, values in tags.loc[key].items() if len(values)}


@pytest.fixture
def workspace(tmp_path):
    with local_site(site := OpenLibrary()) as url:
        yield Workspace(tmp_path, site, url)


@pytest.fixture(scope="session")
def isbns():
    from stdnum.ean import calc_check_digit

    return [(digits := f"9781{number:08}") + calc_check_digit(digits) for number in range(1, 121)]
