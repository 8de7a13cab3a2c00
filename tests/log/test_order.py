"""Feedback is merged by event time, both in requests and in builds."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from running import build, site_client
from shelfwise.store.snapshot import open_snapshot

BOOKS = [{"book_id": name, "title": name.title()} for name in ("emma", "dune", "ulysses")]
RATINGS = [{"reader_id": "r1", "book_id": "emma", "rating": 2, "timestamp": "2022-01-01"}]


def post(client, *events):
    response = client.post("/v1/feedback", json={"events": events}).json()
    assert response["accepted"] == len(events), response


def event(reader, date=None, book="dune", **fields):
    return {"reader_id": reader, "book_id": book, "timestamp": date and f"{date}T00:00", **fields}


def histories(settings, *readers):
    """Each reader's history as the models receive it: (book id, rating, time) for each work."""
    with open_snapshot(settings) as snapshot:
        book_of = {snapshot.index.works_of([b["book_id"]])[0]: b["book_id"] for b in BOOKS}
        return [
            [
                (book_of[work], None if rating != rating else rating, time)
                for work, rating, time in zip(
                    reader.works, reader.ratings, reader.times, strict=True
                )
            ]
            for reader in snapshot.histories(readers)
        ]


def ratings(settings, *readers):
    return [[rating for _, rating, _ in history] for history in histories(settings, *readers)]


def test_a_retry_undoes_neither_a_later_rating_nor_a_removal(build_home):
    settings = build_home(BOOKS, RATINGS)
    sequences = {
        "changed": [("2025-01-01", 5, False), ("2025-06-01", 1, False), ("2025-01-01", 5, False)],
        "removed": [("2025-01-01", 5, False), (None, None, True), ("2025-01-01", 5, False)],
        "kept": [("2025-06-01", 4, False), ("2025-01-01", None, True)],
    }
    with site_client(settings) as client:
        for reader, steps in sequences.items():
            post(client, event(reader, "2020-01-01", "emma"))
            for date, rating, remove in steps:
                post(client, event(reader, date, rating=rating, remove=remove))
    expected = [[None, 1], [None], [None, 4]]
    assert ratings(settings, *sequences) == expected
    build(settings, train=False)
    assert ratings(settings, *sequences) == expected


def test_an_old_rating_never_replaces_the_sources_later_one(build_home):
    settings = build_home(BOOKS, RATINGS)
    with site_client(settings) as client:
        post(client, event("r1", "2019-01-01", "emma", rating=1))
        post(client, event("r1", None, "emma"))
    assert ratings(settings, "r1") == [[2]]
    build(settings, train=False)
    assert ratings(settings, "r1") == [[2]]


def test_undated_events_apply_in_the_order_of_their_batch(build_home):
    settings = build_home(BOOKS, RATINGS)
    with site_client(settings) as client:
        post(client, event("a", rating=1), event("a", remove=True), event("a", rating=4))
    assert ratings(settings, "a") == [[4]]


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_and_repeated_feedback_always_gives_the_same_history(build_home, seed):
    rng, readers = random.Random(seed), [f"r{n}" for n in range(12)]
    settings = build_home(BOOKS, [RATINGS[0] | {"reader_id": reader} for reader in readers])
    feedback = [
        {"date": f"202{rng.randrange(5)}-01-01", "book": rng.choice(BOOKS)["book_id"]}
        | rng.choice([{}, {"remove": True}, *({"rating": stars} for stars in range(1, 6))])
        for _ in range(15)
    ]
    repeated = {reader: feedback + rng.choices(feedback, k=10) for reader in readers}
    arrivals = {
        reader: rng.sample(reader_events, len(reader_events))
        for reader, reader_events in repeated.items()
    }
    for part in (slice(12), slice(12, None)):  # A build runs halfway through.
        with site_client(settings) as client:
            for reader, reader_events in arrivals.items():
                for fields in reader_events[part]:
                    post(client, event(reader, **fields))
        before = histories(settings, *readers)
        build(settings, train=False)
        assert histories(settings, *readers) == before
    assert before[0]
    assert all(history == before[0] for history in before)


def test_the_log_holds_a_readers_distinct_books_and_not_every_entry(build_home):
    def rows():
        with closing(sqlite3.connect(settings.home / "feedback.db")) as db:
            return db.execute("SELECT count(*) FROM shelfwise_feedback").fetchone()[0]

    settings, start = build_home(BOOKS, RATINGS), datetime(2024, 1, 1, tzinfo=UTC)
    events = [
        event("busy", book=BOOKS[n % 3]["book_id"], rating=1 + n % 5)
        | {"timestamp": (start + timedelta(hours=n)).isoformat()}
        for n in range(3000)
    ]
    with site_client(settings) as client:
        for first in range(0, len(events), 100):
            post(client, *events[first : first + 100])
    assert rows() == 3

    # Superseded rows, as concurrent writers or an older Shelfwise leave them.
    with closing(sqlite3.connect(settings.home / "feedback.db")) as db, db:
        insert = "INSERT INTO shelfwise_feedback (reader_id, book_id, time, remove) VALUES "
        db.executemany(insert + "('busy', 'dune', ?, 0)", zip(range(1000)))
    build(settings, train=False)
    assert (rows(), ratings(settings, "busy")) == (3, [[3, 4, 5]])
