"""Readers with tastes: they keep to a few genres, return to authors, and follow series in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from shelfwise.arrays import Array
from shelfwise.sample.titles import Title

FIRST_DAY = datetime(2023, 1, 1, tzinfo=UTC)
DAYS = 3 * 365
UNRATED_SHARE = 0.2
COUNTRIES = ("australia", "canada", "germany", "india", "ireland", "united kingdom", "usa")

Row = dict[str, object]


@dataclass(frozen=True)
class World:
    readers: list[Row]
    events: list[Row]
    totals: dict[str, Row]
    """By book id: the average and counts of a wider public than the listed readers."""


@dataclass(frozen=True)
class TitleArrays:
    """The titles as arrays."""

    subjects: Array
    """Titles by subjects, in rows of length 1. A title's genre counts double."""
    authors: Array
    fame: Array
    positions: Array
    quality: Array
    """The mean rating that each title would get from everybody."""


def simulate(titles: Sequence[Title], readers: int, random: np.random.Generator) -> World:
    arrays = _title_arrays(titles, random)
    people: list[Row] = []
    events: list[Row] = []
    for number in range(1, readers + 1):
        reader_id = f"sim-{number}"
        favourites = random.choice(len(titles), random.integers(1, 4))
        young = titles[favourites[0]].genre == "Young adult"
        age = int(np.clip(random.normal(21 if young else 42, 5 if young else 13), 13, 85))
        people.append({"reader_id": reader_id, "age": age, "location": random.choice(COUNTRIES)})
        history = list(_read(arrays, favourites, random))
        days = np.sort(random.uniform(random.uniform(0, DAYS * 0.8), DAYS, len(history)))
        events += [
            {
                "reader_id": reader_id,
                "book_id": random.choice(titles[work].book_ids),
                "rating": None if random.random() < UNRATED_SHARE else stars,
                "timestamp": (FIRST_DAY + timedelta(days=day)).isoformat(timespec="seconds"),
            }
            for (work, stars), day in zip(history, days, strict=True)
        ]
    return World(people, events, dict(_totals(titles, arrays.quality, random)))


def _title_arrays(titles: Sequence[Title], random: np.random.Generator) -> TitleArrays:
    names = sorted({subject for title in titles for subject in title.tags["subjects"]})
    subjects = np.array(
        [[(name in t.tags["subjects"]) + (name == t.genre) for name in names] for t in titles],
        float,
    )
    subjects /= np.linalg.norm(subjects, axis=1, keepdims=True)
    authors = np.unique([title.authors[0] for title in titles], return_inverse=True)[1]
    positions = np.array([title.position for title in titles])
    # Real averages rise with length and in sequels, which only those who liked the first go on to.
    quality = (
        3.9
        + random.normal(0, 0.14, authors.max() + 1)[authors]
        + subjects @ random.normal(0, 0.12, len(names))
        + 0.12 * np.log([title.pages / 350 for title in titles])
        + 0.12 * (positions > 1)
        + random.normal(0, 0.06, len(titles))
    )
    return TitleArrays(subjects, authors, np.array([t.fame for t in titles]), positions, quality)


def _read(
    arrays: TitleArrays, favourites: Array, random: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """One reader's works and stars, in the order read. Their taste is for books like these."""
    taste = (arrays.subjects @ arrays.subjects[favourites].T).max(axis=1)
    fondness = random.normal(0, 0.35, arrays.authors.max() + 1)[arrays.authors]
    liking = arrays.quality + 1.1 * (taste - 0.55) + fondness + random.normal(0, 0.3)
    appeal = np.exp(5.0 * taste + 0.6 * arrays.fame)
    within_reach = arrays.positions <= 1
    for _ in range(int(np.clip(random.lognormal(2.7, 0.6), 3, 80))):
        weights = appeal * within_reach
        work = int(random.choice(len(weights), p=weights / weights.sum()))
        stars = int(np.clip(round(liking[work] + random.normal(0, 0.55)), 1, 5))
        yield work, stars
        within_reach[work] = False
        appeal[arrays.authors == arrays.authors[work]] *= (0.1, 0.3, 0.8, 1.6, 2.2)[stars - 1]
        sequel = work + 1
        if sequel < len(appeal) and arrays.positions[sequel] > 1:
            within_reach[sequel] = True
            appeal[sequel] = appeal[work] * (6 if stars >= 4 else 1)


def _totals(
    titles: Sequence[Title], quality: Array, random: np.random.Generator
) -> Iterator[tuple[str, Row]]:
    for title, average in zip(titles, quality, strict=True):
        public = 400 * 3.0**title.fame * random.lognormal(0, 0.4) / max(title.position, 1) ** 0.6
        for book_id, share in zip(title.book_ids, (1.0, 0.4), strict=False):
            totals: Row = {
                "average_rating": round(float(average), 2),
                "ratings_count": round(public * share),
                "text_reviews_count": round(public * share * random.lognormal(-3.1, 0.35)),
            }
            yield book_id, totals
