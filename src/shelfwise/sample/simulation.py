"""Simulated readers, who prefer a few genres, return to authors, and read series in order."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from shelfwise.arrays import Array
from shelfwise.books import TAG_KINDS

FIRST_DAY = datetime(2023, 1, 1, tzinfo=UTC)
DAYS = 3 * 365
UNRATED_SHARE = 0.2
MIN_PAPERBACK_POPULARITY = 4
COUNTRIES = ("australia", "canada", "germany", "india", "ireland", "united kingdom", "usa")

Row = dict[str, object]


@dataclass(frozen=True)
class SampleWork:
    title: str
    authors: tuple[str, ...]
    year: int
    pages: int
    publisher: str
    popularity: int
    """From 1 (least popular) to 5."""
    series: str
    position: int
    """From 1 within a series; 0 for a book that stands alone."""
    tags: dict[str, tuple[str, ...]]

    @property
    def genre(self) -> str:
        return self.tags["subjects"][0]

    @property
    def book_ids(self) -> list[str]:
        """Such as `the-hobbit`. The most popular works have a paperback too."""
        letters = unicodedata.normalize("NFKD", self.title).encode("ascii", "ignore").decode()
        slug = "-".join(re.findall(r"\w+", letters.lower().replace("'", "")))
        return (
            [slug, f"{slug}-paperback"] if self.popularity >= MIN_PAPERBACK_POPULARITY else [slug]
        )


def _read_works() -> Iterator[SampleWork]:
    """A row with no author is the next in a series: its empty cells are the first volume's."""
    with Path(__file__).with_name("titles.psv").open(encoding="utf-8", newline="") as file:
        for cells in csv.DictReader(file, delimiter="|", restval=""):
            if cells["authors"]:
                first_volume, position = cells, 0
            position += 1
            row = {column: cell or first_volume[column] for column, cell in cells.items()}
            yield SampleWork(
                title=row["title"],
                authors=tuple(row["authors"].split(";")),
                year=int(row["year"]),
                pages=int(row["pages"]),
                publisher=row["publisher"],
                popularity=int(row["popularity"]),
                series=row["series"],
                position=position if row["series"] else 0,
                tags={kind: tuple(filter(None, row[kind].split(";"))) for kind in TAG_KINDS},
            )


@dataclass(frozen=True)
class WorkArrays:
    """Arrays indexed by work."""

    subjects: Array
    """Shape (works, subjects), with L2-normalised rows. A work's genre has double weight."""
    authors: Array
    """An integer code of the first author."""
    popularity: Array
    positions: Array
    mean_ratings: Array


def simulate(reader_count: int, seed: int) -> dict[str, list[Row]]:
    """The rows of the books, ratings and readers tables."""
    works, rng = list(_read_works()), np.random.default_rng(seed)
    arrays = _work_arrays(works, rng)
    reader_rows: list[Row] = []
    events: list[Row] = []
    for number in range(1, reader_count + 1):
        reader_id = f"sim-{number}"
        favourites = rng.choice(len(works), rng.integers(1, 4))
        young = works[favourites[0]].genre == "Young adult"
        age = int(np.clip(rng.normal(21 if young else 42, 5 if young else 13), 13, 85))
        reader_rows.append({"reader_id": reader_id, "age": age, "location": rng.choice(COUNTRIES)})
        history = list(_simulate_history(arrays, favourites, rng))
        days = np.sort(rng.uniform(rng.uniform(0, DAYS * 0.8), DAYS, len(history)))
        events += [
            {
                "reader_id": reader_id,
                "book_id": rng.choice(works[row].book_ids),
                "rating": None if rng.random() < UNRATED_SHARE else stars,
                "timestamp": (FIRST_DAY + timedelta(days=day)).isoformat(timespec="seconds"),
            }
            for (row, stars), day in zip(history, days, strict=True)
        ]
    books = list(_editions(works, arrays.mean_ratings, rng))
    return {"books": books, "ratings": events, "readers": reader_rows}


def _work_arrays(works: Sequence[SampleWork], rng: np.random.Generator) -> WorkArrays:
    names = sorted({subject for work in works for subject in work.tags["subjects"]})
    counts = [[(name in w.tags["subjects"]) + (name == w.genre) for name in names] for w in works]
    subjects = np.array(counts, float)
    subjects /= np.linalg.norm(subjects, axis=1, keepdims=True)
    authors = np.unique([work.authors[0] for work in works], return_inverse=True)[1]
    positions = np.array([work.position for work in works])
    # Real averages rise with length and in sequels, which only those who liked the first go on to.
    mean_ratings = (
        3.9
        + rng.normal(0, 0.14, authors.max() + 1)[authors]
        + subjects @ rng.normal(0, 0.12, len(names))
        + 0.12 * np.log([work.pages / 350 for work in works])
        + 0.12 * (positions > 1)
        + rng.normal(0, 0.06, len(works))
    )
    popularity = np.array([work.popularity for work in works])
    return WorkArrays(subjects, authors, popularity, positions, mean_ratings)


def _simulate_history(
    arrays: WorkArrays, favourites: Array, rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """One reader's (work row, stars) in reading order, biased to works like `favourites`."""
    similarity = (arrays.subjects @ arrays.subjects[favourites].T).max(axis=1)
    author_bias = rng.normal(0, 0.35, arrays.authors.max() + 1)[arrays.authors]
    expected_rating = (
        arrays.mean_ratings + 1.1 * (similarity - 0.55) + author_bias + rng.normal(0, 0.3)
    )
    propensity = np.exp(5.0 * similarity + 0.6 * arrays.popularity)
    eligible = arrays.positions <= 1
    for _ in range(int(np.clip(rng.lognormal(2.7, 0.6), 3, 80))):
        weights = propensity * eligible
        row = int(rng.choice(len(weights), p=weights / weights.sum()))
        stars = int(np.clip(round(expected_rating[row] + rng.normal(0, 0.55)), 1, 5))
        yield row, stars
        eligible[row] = False
        propensity[arrays.authors == arrays.authors[row]] *= (0.1, 0.3, 0.8, 1.6, 2.2)[stars - 1]
        sequel = row + 1
        if sequel < len(propensity) and arrays.positions[sequel] > 1:
            eligible[sequel] = True
            propensity[sequel] = propensity[row] * (6 if stars >= 4 else 1)


def _editions(
    works: Sequence[SampleWork], mean_ratings: Array, rng: np.random.Generator
) -> Iterator[Row]:
    """Rows with no work id, which import infers. The counts are of a larger population."""
    for work, mean_rating in zip(works, mean_ratings, strict=True):
        count = 400 * 3.0**work.popularity * rng.lognormal(0, 0.4) / max(work.position, 1) ** 0.6
        for is_paperback, book_id in enumerate(work.book_ids):
            ratings_count = count * (0.4 if is_paperback else 1.0)
            yield {
                "book_id": book_id,
                "title": work.title,
                "authors": "; ".join(work.authors),
                "publisher": work.publisher,
                "year": work.year + is_paperback,
                "pages": work.pages,
                "language": "en",
                "format": "paperback" if is_paperback else "hardcover",
                "series": work.series,
                "series_position": work.position or None,
                **{kind: "; ".join(tags) for kind, tags in work.tags.items()},
                "average_rating": round(float(mean_rating), 2),
                "ratings_count": round(ratings_count),
                "text_reviews_count": round(ratings_count * rng.lognormal(-3.1, 0.35)),
            }
