"""Rebuilding a home: updated values, the quality gate, pruning and rollback."""

import json

import pandas as pd
import pytest

import shelfwise
from running import build, redis_keys, site_client
from shelfwise.errors import InputError, NoReleaseError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.home.release import Manifest, Metric
from shelfwise.pipeline.gate import gate_failures
from shelfwise.pipeline.publish import roll_back
from shelfwise.settings import Settings
from shelfwise.settings.sections import ReleaseSettings
from shelfwise.store.redis_client import RedisClient
from shelfwise.store.snapshot import open_snapshot

BOOKS = [
    {"book_id": "900", "title": "Emma", "authors": "Jane Austen", "year": 1850, "pages": 474},
    {"book_id": "7", "title": "Emma", "authors": "Jane Austen", "year": 1996, "pages": 400},
    {"book_id": "42", "title": "Persuasion", "authors": "Jane Austen", "year": 1850, "pages": 249},
    {"book_id": "8", "title": "Dracula", "authors": "Bram Stoker", "year": 1897, "pages": 418},
]


def rating_row(reader, book, rating):
    return {"reader_id": reader, "book_id": book, "rating": rating, "timestamp": "2004-05-06"}


RATINGS = [
    rating_row("r1", "900", 5),
    rating_row("r1", "42", 4),
    rating_row("r2", "42", 2),
    rating_row("r2", "8", 1),
]


def online_value(settings, view, key, feature):
    with open_snapshot(settings) as snapshot:
        return snapshot.values(view, [key])[0][feature]


def test_old_events_and_old_books_are_materialized_under_the_right_ids(build_home):
    settings = build_home(BOOKS, RATINGS)
    assert [online_value(settings, "book", key, "pages") for key in ("7", "42", "900")] == [
        400,
        249,
        474,
    ]
    assert online_value(settings, "reader", "r2", "book_ids") == ["42", "8"]


def test_a_corrected_rating_is_served_and_a_rollback_reverts_it(build_home):
    build_home(BOOKS, RATINGS)
    settings = build_home(BOOKS, [rating_row("r1", "900", 2), *RATINGS[1:]], train=False)
    assert online_value(settings, "reader", "r1", "mean_rating") == 3

    roll_back(settings)

    assert online_value(settings, "reader", "r1", "mean_rating") == 4.5
    with pytest.raises(InputError, match="No release before"):
        roll_back(settings)


def test_a_removed_book_is_in_no_response_but_still_counts_as_read(build_home):
    build_home(BOOKS, RATINGS)
    settings = build_home([BOOKS[1], BOOKS[2]], RATINGS)
    with site_client(settings) as client:
        for_r1 = client.post("/v1/recommendations", json={"reader_id": "r1"}).json()
        for_anyone = client.post("/v1/recommendations", json={"reader_id": "new"}).json()
        result = client.get("/v1/search", params={"q": "dracula"}).json()
        predicted = client.post("/v1/ratings/predict", json={"books": [{"book_id": "8"}]}).json()
    assert for_r1["items"] == result["items"] == []
    assert sorted(item["book_id"] for item in for_anyone["items"]) == ["42", "7"]
    assert "error" in predicted.get("predictions", [predicted])[0]
    [emma] = [item["work_id"] for item in for_anyone["items"] if item["book_id"] == "7"]
    assert online_value(settings, "work", emma, "explicit_events") == 1


def test_two_releases_are_kept_and_only_our_own_keys_are_dropped(build_home, redis_url):
    client = RedisClient(redis_url).redis_py
    settings = build_home(BOOKS, RATINGS)
    first, store = Home(settings.home).current(), shelfwise.feature_store(settings)
    client.set("a neighbour's key", "safe")

    build(settings, train=False)
    assert redis_keys(redis_url, f"*{first.project}")
    build(settings, train=False)

    assert len(Home(settings.home).releases()) == 2
    assert redis_keys(redis_url, f"*{first.project}") == []
    assert client.get("a neighbour's key") == b"safe"
    with pytest.raises(NoReleaseError, match="was pruned"):
        store.get_online_features(["book:pages"], [{"book_id": "7"}])


def test_a_sharply_smaller_build_is_refused_and_leaves_no_trace(build_home):
    books = [{"book_id": f"b{n}", "title": f"Title {n}", "pages": 100} for n in range(150)]
    settings = build_home(books)
    current = Home(settings.home).current_name()

    with pytest.raises(ShelfwiseError, match="books fell from 150 to 1"):
        build_home([books[0] | {"pages": 999}], train=False, force=False)

    assert Home(settings.home).current_name() == current
    build_home(books, train=False, force=False)
    assert set(pd.read_parquet(Home(settings.home).current().history / "book").pages) == {100}


def test_a_failed_import_changes_nothing(build_home):
    settings = build_home(BOOKS, RATINGS)
    before = {path: path.stat().st_size for path in settings.home.rglob("*")}
    with pytest.raises(InputError):
        build_home([{"colour": "red"}])
    assert {path: path.stat().st_size for path in settings.home.rglob("*")} == before


def test_a_second_writer_is_refused(sample_settings):
    with Home(sample_settings.home).write_lock(), pytest.raises(ShelfwiseError, match="Another"):
        build(sample_settings)


def test_a_home_of_a_newer_format_is_refused(tmp_path):
    (tmp_path / "home.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ShelfwiseError, match=r"format 99.*Upgrade"):
        Home(tmp_path).current()


def test_a_release_records_no_secret(sample_settings, redis_url):
    assert redis_url not in (Home(sample_settings.home).current().path / "release.json").read_text()


def manifest(books=1000, pages=1000, rmse=1.0, error=0.001):
    return Manifest(
        *("name", None, 0.0, "", [], [], Settings().model_dump()),
        rows={"books": books, "events": 0, "ratings": 0},
        rating_scale=None,
        coverage={"book:pages": pages},
        metrics={"rmse": Metric(rmse, error, higher_is_better=False)},
    )


@pytest.mark.parametrize(
    ("current", "new", "message"),
    [
        (manifest(), manifest(books=790), "books fell"),
        (manifest(), manifest(books=810), None),
        (manifest(books=120), manifest(books=30), None),
        (manifest(), manifest(pages=300), "book:pages fell"),
        (manifest(), manifest(rmse=1.06), "rmse went"),
        (manifest(), manifest(rmse=1.04), None),
        (manifest(), manifest(rmse=1.2, error=0.1), None),
        (manifest(), manifest(rmse=0.5), None),
    ],
)
def test_only_a_significant_regression_fails_the_gate(current, new, message):
    failures = gate_failures(new, current, ReleaseSettings())
    assert [message in text for text in failures] == ([True] if message else [])


@pytest.mark.parametrize("train", [True, False])
def test_a_build_that_loses_a_whole_model_is_refused(build_home, train):
    books = [{"book_id": f"b{n}", "title": f"Title {n}"} for n in range(10)]
    ratings = [rating_row(f"r{r}", f"b{b}", 1 + (r + b) % 5) for r in range(30) for b in range(10)]
    build_home(books, ratings)
    unrated, no_row_limit = [row | {"rating": ""} for row in ratings], {"max_row_loss": 1}
    with pytest.raises(ShelfwiseError, match=r"not enough for these models.*reader_rating"):
        build_home(books, unrated, train=train, force=False, releases=no_row_limit)


def test_a_book_id_with_a_new_title_and_author_is_a_new_work(build_home):
    def work_and_reasons(book_id):
        with site_client(settings) as client:
            [result] = client.post("/v1/rerank", json={"book_ids": [book_id]}).json()["items"]
            items = client.post("/v1/similar", json={"book_id": book_id}).json()["items"]
        return result["work_id"], " ".join(item["reason"] for item in items)

    ratings = [rating_row(f"r{n}", book, 5) for n in range(5) for book in ("42", "8")]
    # Readers of other books, without whom the five would share theirs by chance.
    ratings += [rating_row(f"s{n}", book["book_id"], 5) for n in range(25) for book in BOOKS[:2]]
    settings = build_home(BOOKS, ratings)
    (work, reasons), (persuasion_work, _) = work_and_reasons("8"), work_and_reasons("42")
    assert "readers of Dracula also read this" in reasons

    other = {"book_id": "8", "title": "Bread for Beginners", "authors": "Ada Quill"}
    typo = BOOKS[2] | {"authors": "J. Austin"}
    build_home([*BOOKS[:2], typo, other], ratings[::2], train=False)

    new_work, reasons = work_and_reasons("8")
    assert new_work != work
    assert "also read" not in reasons
    assert work_and_reasons("42")[0] == persuasion_work
