"""A home that commit c2ea9fb wrote (see make_format_1.sh) opens whole. Its sources are gone."""

import json
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa

import shelfwise
from databases import execute
from format_1 import contents, unpack
from running import build, command, redis_keys, site_client, write_rows
from shelfwise.errors import MigrationNeededError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.pipeline import migration
from shelfwise.sample import write_sample
from shelfwise.settings import Settings
from shelfwise.store.snapshot import open_snapshot

NEWCOMER = {"emma": 2, "dune": 5, "the-hobbit": 4}


def history_of(settings, reader_id):
    with open_snapshot(settings) as snapshot:
        if (reader := snapshot.history(reader_id)) is None:
            return None
        books = [*NEWCOMER, "appended", "not-yet-listed"]
        rated = dict(zip(reader.works, reader.ratings, strict=True))
        return {
            b: rated[w]
            for b, w in zip(books, snapshot.index.works_of(books), strict=True)
            if w in rated
        }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("original")).home


@pytest.fixture(scope="module")
def migrated(tmp_path_factory, redis_url):
    settings = unpack(tmp_path_factory.mktemp("migrated"), redis_url=redis_url)
    done = command(settings, "migrate")
    assert done.exit_code == 0, done.exception
    return settings


@pytest.fixture
def own(migrated, tmp_path):
    """A migrated home that a test may change."""
    shutil.copytree(migrated.home, tmp_path / "home", symlinks=True)
    return migrated.model_copy(update={"home": tmp_path / "home"})


@pytest.mark.parametrize(
    "words", [["releases"], ["rollback"], ["serve"], ["recommend", "--all"], ["erase", "sim-1"]]
)
def test_other_commands_name_the_migration(tmp_path, words):
    assert "shelfwise migrate" in str(command(unpack(tmp_path), *words).exception)


def test_tables_ids_and_history_arrive_whole(original, migrated):
    def rows(folder, columns=None):
        frame = pd.read_parquet(folder, columns=columns)
        if "reader_id" in frame:
            frame["reader_id"] = frame.reader_id.str.strip()
        return set(frame.to_json(orient="records", lines=True, date_unit="us").splitlines())

    releases = Home(migrated.home).releases()
    assert [r.name for r in releases] == sorted(
        (f.name for f in original.glob("releases/*")), reverse=True
    )
    for release in releases:
        old = original / "releases" / release.name
        for table in ("books", "works", "events", "readers"):
            before = old / f"catalogue/{table}.parquet"
            lost = rows(before) - rows(release.tables / before.name, list(pd.read_parquet(before)))
            assert all('"padded"' in row for row in lost)  # who is served from the log
        for view in (old / "history").iterdir():
            assert rows(view) <= rows(release.history / view.name, list(pd.read_parquet(view)))

    past = pd.DataFrame({"book_id": ["dune"], "timestamp": ["2025-06-01"]})
    assert shelfwise.historical_features(past, "work_loans", migrated).work_loans__loans[0] > 0
    assert "nothing to migrate" in command(migrated, "migrate").stderr
    assert command(migrated, "doctor").exit_code == 0


def test_feedback_and_erasures_are_served_before_and_after_a_rollback(own):
    for appended in (5, None):
        assert history_of(own, "newcomer") == NEWCOMER
        assert history_of(own, "padded") == {"dune": 3}
        assert history_of(own, "sim-7") is history_of(own, "sim-9") is None
        assert history_of(own, "sim-1").get("appended") == appended
        with site_client(own) as client:
            listed = client.post("/v1/recommendations", json={"reader_id": "sim-1"}).json()
            rated = client.post("/v1/ratings/predict", json={"books": [{"book_id": "dune"}]}).json()
            assert client.get("/v1/search?q=the hobit").json()["did_you_mean"] == "the hobbit"
        assert (len(listed["items"]), listed["fallback"]) == (10, None)
        assert 1 < rated["predictions"][0]["predicted_rating"] < 5
        command(own, "rollback")


def test_the_next_nightly_build_has_the_main_source_and_what_was_appended(own, tmp_path):
    manifest = own.home / "current/release.json"
    assert json.loads(manifest.read_text())["sources"] == ["/tmp/shop/books"]
    source = write_sample(tmp_path / "books", readers=400)
    manifest.write_text(manifest.read_text().replace("/tmp/shop/books", str(source)))
    write_rows(source / "more-books.csv", [{"book_id": "not-yet-listed", "title": "At Last"}])
    before = Home(own.home).current().catalogue().books.set_index("book_id")

    after = build(own, train=False).catalogue().books.set_index("book_id").loc[before.index]

    columns = ["work_id", "author_ids", "removed"]
    assert after[columns].equals(before[columns])
    assert history_of(own, "sim-1")["appended"] == 5
    assert history_of(own, "newcomer") == NEWCOMER | {"not-yet-listed": 4}
    assert history_of(own, "sim-7") is history_of(own, "sim-9") is None


def test_a_failed_migration_changes_nothing(tmp_path):
    settings = unpack(tmp_path)
    (min(settings.home.glob("releases/*")) / "catalogue/events.parquet").write_bytes(b"cut")
    before = contents(settings.home)
    with pytest.raises(ShelfwiseError, match="The home is unchanged"):
        build(settings)
    assert contents(settings.home) == before


@pytest.mark.slow
def test_build_finishes_a_migration_that_was_killed_and_clears_the_old_keys(
    tmp_path, own_redis, monkeypatch
):
    def killed(*_):
        raise KeyboardInterrupt

    settings = unpack(tmp_path, redis_url=own_redis.url)
    home_id = json.loads((settings.home / "home.json").read_text())["id"]
    own_redis.client.sadd(f"shelfwise_{home_id}:projects", "old_project")
    own_redis.client.set("filled:old_project", 1)
    # The registry names the folder in which the home was built, and that was this one.
    (settings.home / "current/registry.db").write_text(f"{settings.home}/current/history")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(migration, "_install_staged_releases", killed)
        build(settings)
    shutil.rmtree(settings.home / "releases")  # the furthest that moving in can have come
    with pytest.raises(MigrationNeededError):
        Home(settings.home).current()

    more = write_rows(tmp_path / "more.csv", [{"book_id": "dune", "available": "no"}])
    build(settings, [more], train=False, append=True)

    assert history_of(settings, "newcomer") == NEWCOMER
    assert redis_keys(own_redis.url, "*old_project") == []


@pytest.mark.parametrize(
    "log_database", ["postgresql", "pgbouncer", "mysql", "mariadb"], indirect=True
)
def test_a_log_in_a_database_server_arrives_whole(log_database, original, own):
    is_mysql = log_database.engine.name == "mysql"
    text = sa.VARBINARY(1020) if is_mysql else sa.String(255)
    schema = sa.MetaData()
    sa.Table(
        "shelfwise_feedback",
        schema,
        sa.Column("position", sa.BigInteger, primary_key=True),
        sa.Column("reader_id", text, nullable=False, index=True),
        sa.Column("book_id", text, nullable=False),
        sa.Column("rating", sa.Double),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("remove", sa.Boolean, nullable=False),
    )
    sa.Table(
        "shelfwise_erasures",
        schema,
        sa.Column("digest", sa.String(64), nullable=False, index=True),
        sa.Column("time", sa.Double, nullable=False),
    )
    is_strict = log_database.requires_primary_keys
    if is_strict:  # Format 1 could not create its tables otherwise.
        execute(log_database.engine, "SET GLOBAL sql_require_primary_key = OFF")
    try:
        schema.create_all(log_database.engine)
        with (
            closing(sqlite3.connect(original / "feedback.db")) as old,
            log_database.engine.begin() as db,
        ):
            for table in schema.sorted_tables:
                for row in old.execute(f"SELECT * FROM {table.name}"):
                    binary = is_mysql and table.name == "shelfwise_feedback"
                    cells = [c.encode() if binary and isinstance(c, str) else c for c in row]
                    db.execute(table.insert().values(cells))
        settings = Settings(**dict(own) | {"database_url": log_database.text})
        with pytest.raises(MigrationNeededError):
            history_of(settings, "newcomer")

        assert command(settings, "migrate").exit_code == 0
    finally:
        if is_strict:
            execute(log_database.engine, "SET GLOBAL sql_require_primary_key = ON")

    assert history_of(settings, "newcomer") == NEWCOMER
    assert history_of(settings, "padded") == {"dune": 3}
    with FeedbackLog(settings) as log:
        assert log.erasures(["sim-1", "sim-7", "sim-9"]).keys() == {"sim-7", "sim-9"}
        assert [entry.rating for entry in log.entries(["padded"], (1, 10))] == [6]
