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


def make_books(size, seed=0):
    """Even-numbered authors are rated higher, and so is poetry. Every third author is popular."""
    random = np.random.default_rng(seed)
    author = random.integers(0, size // 6, size)
    poetry = random.random(size) < 0.3
    counts = np.exp(random.normal(3 + 3 * (author % 3 == 0), 1.2)).astype(int) + 1
    true_rating = 3.5 + 0.5 * (author % 2 == 0) + 0.3 * poetry + random.normal(0, 0.1, size)
    return pd.DataFrame(
        {
            "book_id": [f"b{n}" for n in range(size)],
            "title": [f"Tale {word_for(n)}" for n in range(size)],
            "authors": [f"Ann {word_for(n)}" for n in author],
            "publisher": [f"House {word_for(n)}" for n in random.integers(0, 12, size)],
            "year": random.integers(1950, 2020, size),
            "pages": random.integers(80, 900, size),
            "language": "en",
            "subjects": [
                f"{'Poetry' if p else 'Prose'}; Theme {n % 9}" for n, p in enumerate(poetry)
            ],
            "average_rating": (true_rating + random.normal(0, 0.6 / counts**0.5))
            .clip(1, 5)
            .round(2),
            "ratings_count": counts,
            "text_reviews_count": counts // 10,
        }
    )


def word_for(number):
    """A word for each number, so that import sees no volume numbers and no misspelt names."""
    return "".join("bkdmlrstvn"[int(digit)] + "a" for digit in f"{number:04}").title()


def make_ratings(books):
    """Out of ten. Odd readers give two points more, and each has a favourite author."""
    random = np.random.default_rng(1)
    pool = books[books.authors.isin(books.authors.unique()[:25])]
    rows = []
    for reader in range(160):
        favourite = pool.authors.iloc[reader % len(pool)]
        for book in pool.sample(50, random_state=reader).itertuples():
            score = 4 + 2 * (reader % 2) + 3 * (book.authors == favourite) + random.normal(0, 0.6)
            rows.append((f"r{reader}", book.book_id, int(np.clip(round(score), 1, 10))))
    return pd.DataFrame(rows, columns=["reader_id", "book_id", "rating"])


@pytest.fixture(scope="session")
def planted_books():
    return make_books(1800)


@pytest.fixture(scope="session")
def planted_ratings(planted_books):
    return make_ratings(planted_books)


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
def planted_snapshot(build_ratings, planted_books, planted_ratings):
    """Its catalogue has the first 1,200 of `planted_books`. The others serve as new books."""
    known = planted_books[:1200].assign(isbn=["9780000000002", *[None] * 1199])
    ratings = planted_ratings[planted_ratings.book_id.isin(known.book_id)]
    with open_snapshot(build_ratings(known, ratings)) as snapshot:
        yield snapshot


@pytest.fixture(scope="session")
def predict():
    """The API's handler, without HTTP."""
    from route_calls import call

    def predict(snapshot, books, **options):
        if isinstance(books, pd.DataFrame):
            books = books.drop(columns="average_rating", errors="ignore").to_dict("records")
        return call("predict", snapshot, books=books, **options)["predictions"]

    return predict
