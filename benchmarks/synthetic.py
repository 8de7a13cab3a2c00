"""A seeded catalogue with the size and skew of Book-Crossing, times a scale factor.

    python benchmarks/synthetic.py FOLDER [--scale 10] [--seed 0]

Every name, title, ISBN and reader is synthetic. Unlike Book-Crossing it also has tags.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from shelfwise.arrays import Array

# Book-Crossing's counts, which the scale multiplies.
BOOKS, WORKS, AUTHORS, PUBLISHERS = 271_000, 235_000, 130_000, 17_000
READERS, ACTIVE_READERS, EVENTS = 279_000, 100_000, 1_150_000
RATED_SHARE, TAGGED_SHARE, SERIES_SHARE = 0.38, 0.4, 0.2
GENRES = 150
_SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aeiou"]

Random = np.random.Generator


def write(folder: Path, scale: float = 1, seed: int = 0) -> Path:
    """books.csv, readers.csv and ratings.csv, in the plain format."""
    rng = np.random.default_rng(seed)
    works = _works(rng, scale)
    books = _editions(rng, works, scale)
    ages = rng.normal(36, 13, int(READERS * scale)).clip(10, 90).round()
    tables = {
        "books": books.drop(columns=["work", "popularity"]),
        "readers": pd.DataFrame({"reader_id": range(len(ages)), "age": ages}),
        "ratings": _events(rng, works, books, scale),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in tables.items():
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pyarrow.csv.write_csv(table, folder / f"{name}.csv")
    return folder


def _zipf(size: float, exponent: float, offset: float) -> Array:
    """Zipf-Mandelbrot probabilities by rank. About the first `offset` are nearly equal."""
    weights = (np.arange(int(size), dtype=float) + offset) ** -exponent
    return weights / weights.sum()


def _draw(rng: Random, weights: Array, count: int) -> Array:
    return rng.choice(len(weights), count, p=weights)


def _words(numbers: Array) -> pd.Series:
    """A different word for each number; higher numbers have longer words."""
    distinct, inverse = np.unique(numbers, return_inverse=True)

    def spell(number: int) -> str:
        rest, last = divmod(number, len(_SYLLABLES))
        return _SYLLABLES[last] + (spell(rest) if rest else "")

    words = [spell(number + len(_SYLLABLES)).capitalize() for number in distinct.tolist()]
    return pd.Series(np.array(words, object)[inverse])


def _works(rng: Random, scale: float) -> pd.DataFrame:
    size, author_count = int(WORKS * scale), int(AUTHORS * scale)
    author = np.sort(_draw(rng, _zipf(author_count, 0.75, 40 * scale), size))

    def by_author(values: Array) -> Array:
        return values[author]

    genre = by_author(_draw(rng, _zipf(GENRES, 1, 5), author_count))
    # Heaps' law: the vocabulary grows with the square root of the text's length.
    vocabulary = _zipf(80_000 * scale**0.5, 1.05, 3)
    title = _words(_draw(rng, vocabulary, size))
    for share in (0.95, 0.75, 0.5, 0.3):
        title += (" " + _words(_draw(rng, vocabulary, size))).where(rng.random(size) < share, "")

    # Each author's works are split into groups of eight, some of which are series.
    position = (np.arange(size) - author.searchsorted(author)) % 8
    series = np.arange(size) - position
    in_series = (rng.random(size) < SERIES_SHARE)[series] & (np.bincount(series)[series] > 1)
    volume = pd.Series(position + 1).astype(str)
    title += (" (" + _words(series) + " Saga, #" + volume + ")").where(in_series, "")

    subjects = "genre " + _words(genre)
    for _ in range(3):
        subjects += "; " + _words(genre + GENRES * _draw(rng, _zipf(300 * scale**0.5, 1, 2), size))
    # Prolific authors are more popular, and later volumes of a series are less so.
    popularity_score = rng.normal(size=size) + by_author(rng.normal(size=author_count))
    popularity_score += 0.3 * np.log(np.bincount(author)[author]) - 0.1 * in_series * position
    return pd.DataFrame(
        {
            "title": title,
            "authors": _words(author % 3001) + " " + _words(author),
            "subjects": subjects.where(rng.random(size) < TAGGED_SHARE),
            "author": author,
            "genre": genre,
            "publisher": by_author(_draw(rng, _zipf(PUBLISHERS * scale, 1.2, 8), author_count)),
            "year": (2004 - by_author(rng.exponential(9, author_count)) - position).astype(int),
            "quality": by_author(rng.normal(0, 0.4, author_count)) + rng.normal(0, 0.4, size),
            "popularity": _zipf(size, 0.9, 6)[(-popularity_score).argsort().argsort()],
        }
    )


def _editions(rng: Random, works: pd.DataFrame, scale: float) -> pd.DataFrame:
    """One edition of every work, plus reprints of popular works by other publishers."""
    size, weights = int(BOOKS * scale), works.popularity.to_numpy() ** 0.6
    work = np.append(works.index, _draw(rng, weights / weights.sum(), size - len(works)))
    books, reprint = works.iloc[work].reset_index(drop=True), np.arange(size) >= len(works)
    publisher = np.where(reprint, rng.permutation(books.publisher), books.publisher)
    # A publisher's ISBNs are consecutive.
    isbn_prefix = 978 * 10**9 + publisher.argsort(kind="stable").argsort() * (2 * 10**8 // size)
    check_digit = (
        -sum(isbn_prefix // 10**place % 10 * (1 if place % 2 else 3) for place in range(12)) % 10
    )
    return books[["title", "authors", "subjects", "popularity"]].assign(
        book_id=np.arange(size),
        isbn=(10 * isbn_prefix + check_digit).astype(str),
        publisher=_words(publisher) + " Press",
        year=np.minimum(books.year + reprint * rng.integers(1, 6, size), 2004),
        work=work,
    )


def _events(rng: Random, works: pd.DataFrame, books: pd.DataFrame, scale: float) -> pd.DataFrame:
    """Log-normal reader activity, with a bias to a reader's first genre and previous author."""
    active, size = int(ACTIVE_READERS * scale), int(EVENTS * scale)
    activity = rng.lognormal(0, 2.2, active).clip(max=10_000)
    extra_events = _draw(rng, activity / activity.sum(), size - active)
    reader = np.sort(np.append(np.arange(active), extra_events))
    work = books.work.to_numpy()
    popularity = books.popularity.to_numpy() / np.bincount(work)[work]
    genre, author = works.genre.to_numpy()[work], works.author.to_numpy()[work]

    def sample_same_group(groups: Array, anchors: Array) -> Array:
        """For each book in `anchors`, a book of the same group, sampled by popularity."""
        order = groups.argsort(kind="stable")
        totals, ends = np.bincount(groups, popularity), np.cumsum(popularity[order])
        drawn = np.cumsum(totals)[groups[anchors]] - rng.random(size) * totals[groups[anchors]]
        return order[ends.searchsorted(drawn).clip(max=len(order) - 1)]

    book = _draw(rng, popularity / popularity.sum(), size)
    first = reader.searchsorted(reader)
    book = np.where(rng.random(size) < 0.5, sample_same_group(genre, book[first]), book)
    previous = np.maximum(np.arange(size) - 1, first)
    book = np.where(rng.random(size) < 0.2, sample_same_group(author, book[previous]), book)

    stars = 7.6 + rng.normal(0, 1, active)[reader] + works.quality.to_numpy()[work[book]]
    stars = (stars + rng.normal(0, 1.4, size)).round().clip(1, 10)
    events = {
        "reader_id": rng.permutation(int(READERS * scale))[reader],
        "book_id": book,
        "rating": np.where(rng.random(size) < RATED_SHARE, stars, np.nan),
    }
    return pd.DataFrame(events).drop_duplicates(["reader_id", "book_id"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    write(**vars(parser.parse_args()))
