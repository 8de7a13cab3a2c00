"""A catalogue with planted effects, built once with the rating models alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from shelfwise.training import train_ratings

from shelfwise.api import programs
from shelfwise.pipeline.build import build_release
from shelfwise.settings import Settings
from shelfwise.store.snapshot import open_snapshot


def planted_books(size, seed=0):
    """Even-numbered authors are rated higher, and so is poetry. Every third author sells."""
    random = np.random.default_rng(seed)
    author = random.integers(0, size // 6, size)
    poetry = random.random(size) < 0.3
    counts = np.exp(random.normal(3 + 3 * (author % 3 == 0), 1.2)).astype(int) + 1
    merit = 3.5 + 0.5 * (author % 2 == 0) + 0.3 * poetry + random.normal(0, 0.1, size)
    return pd.DataFrame(
        {
            "book_id": [f"b{n}" for n in range(size)],
            "title": [f"Tale {spelt(n)}" for n in range(size)],
            "authors": [f"Ann {spelt(n)}" for n in author],
            "publisher": [f"House {spelt(n)}" for n in random.integers(0, 12, size)],
            "year": random.integers(1950, 2020, size),
            "pages": random.integers(80, 900, size),
            "language": "en",
            "subjects": [
                f"{'Poetry' if p else 'Prose'}; Theme {n % 9}" for n, p in enumerate(poetry)
            ],
            "average_rating": (merit + random.normal(0, 0.6 / counts**0.5)).clip(1, 5).round(2),
            "ratings_count": counts,
            "text_reviews_count": counts // 10,
        }
    )


def spelt(number):
    """A word for each number, so that import sees no volume numbers and no misspelt names."""
    return "".join("bkdmlrstvn"[int(digit)] + "a" for digit in f"{number:04}").title()


def planted_ratings(books):
    """Out of ten. Odd readers give two points more, and each has an author whom they love."""
    random = np.random.default_rng(1)
    shelf = books[books.authors.isin(books.authors.unique()[:25])]
    rows = []
    for reader in range(160):
        loved = shelf.authors.iloc[reader % len(shelf)]
        for book in shelf.sample(50, random_state=reader).itertuples():
            stars = 4 + 2 * (reader % 2) + 3 * (book.authors == loved) + random.normal(0, 0.6)
            rows.append((f"r{reader}", book.book_id, int(np.clip(round(stars), 1, 10))))
    return pd.DataFrame(rows, columns=["reader_id", "book_id", "rating"])


@pytest.fixture(scope="session")
def shelf():
    return planted_books(1800)


@pytest.fixture(scope="session")
def stars(shelf):
    return planted_ratings(shelf)


@pytest.fixture(scope="session")
def build_ratings(tmp_path_factory, redis_url):
    def build_ratings(books, events=None, *, home=None, train=True, **overrides):
        source = tmp_path_factory.mktemp("source")
        pd.DataFrame(books).to_csv(source / "books.csv", index=False)
        if events is not None:
            pd.DataFrame(events).to_csv(source / "ratings.csv", index=False)
        home = home or tmp_path_factory.mktemp("home")
        settings = Settings(home=home, redis_url=redis_url, **overrides)
        only_ratings = replace(programs(), training={"ratings": train_ratings})
        build_release(settings, only_ratings, [str(source)], train, force=True)
        return settings

    return build_ratings


@pytest.fixture(scope="session")
def planted(build_ratings, shelf, stars):
    """A snapshot in which the first 1,200 books of `shelf` are known and the others are new."""
    known = shelf[:1200].assign(isbn=["9780000000002", *[None] * 1199])
    with open_snapshot(build_ratings(known, stars[stars.book_id.isin(known.book_id)])) as snapshot:
        yield snapshot


@pytest.fixture(scope="session")
def ask():
    """The API's handler, without HTTP."""
    from shelfwise.services.ratings import PredictRequest, predict

    def ask(snapshot, books, **options):
        if isinstance(books, pd.DataFrame):
            books = books.drop(columns="average_rating", errors="ignore").to_dict("records")
        return predict(snapshot, PredictRequest(books=books, **options))["predictions"]

    return ask
