"""The feedback log on the databases that several machines would share."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import sqlalchemy as sa

from databases import execute
from running import build, command, eventually, site_client
from shelfwise.home.folder import Home
from shelfwise.log.entries import Entry
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.settings import Settings

BOOKS = [{"book_id": "dune", "title": "Dune"}]


def on_servers(*servers):
    return pytest.mark.parametrize("log_database", servers, indirect=True)


@pytest.fixture
def settings_for(sample_settings):
    def settings_for(url):
        text = url if isinstance(url, str) else url.render_as_string(hide_password=False)
        return Settings(
            home=sample_settings.home, redis_url=sample_settings.redis_url, database_url=text
        )

    return settings_for


def post(client, reader="r"):
    return client.post("/v1/feedback", json={"events": [{"reader_id": reader, "book_id": "dune"}]})


def doctor_line(settings):
    [line] = (s for s in command(settings, "doctor").stdout.splitlines() if "feedback log:" in s)
    return line


@on_servers("mariadb", "mysql", "postgresql", "pgbouncer")
def test_ids_are_kept_exactly_and_erased_one_at_a_time(log_database, settings_for):
    entries = [Entry(name, "本", 4.5, 1.7e9 + 0.25, False) for name in ("ann", "Ann", "ánn", "🙂")]
    with FeedbackLog(settings_for(log_database.url)) as log:
        log.append(entries, (1, 5))
        assert log.erasures_and_entries(["ann"], (1, 5)) == ({}, entries[:1])

        log.erase("ann")

        erasures, remaining = log.erasures_and_entries(
            [entry.reader_id for entry in entries], (1, 5)
        )
    assert (list(erasures), set(remaining)) == (["ann"], set(entries[1:]))


@on_servers("mysql", "pgbouncer")
def test_feedback_erasure_and_builds_work_on_a_managed_server(log_database, build_home):
    settings = build_home(BOOKS, database_url=log_database.text, admin_key="admin")
    with site_client(settings) as client, ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda n: post(client, f"r{n % 2}").status_code, range(60))
        assert set(statuses) == {200}
        client.delete(
            "/v1/readers/r1", headers={"authorization": "Bearer admin"}
        ).raise_for_status()
    assert build(settings, train=False).catalogue().events.reader_id.tolist() == ["r0"]


@on_servers("mariadb", "postgresql")
def test_the_service_is_unready_while_the_database_is_unresponsive(log_database, settings_for):
    def signal_server(signal_number):
        server = psutil.Process(log_database.process.pid)
        for process in [server, *server.children()]:
            process.send_signal(signal_number)

    with site_client(settings_for(log_database.url)) as client:
        assert post(client).json()["accepted"] == 1
        signal_server(signal.SIGSTOP)
        try:
            eventually(lambda: client.get("/readyz").status_code == 503, seconds=30)
            assert post(client).json()["error"]["code"] == "store_unavailable"
        finally:
            signal_server(signal.SIGCONT)
        eventually(lambda: post(client).status_code == 200)


@on_servers("postgresql")
def test_a_slow_statement_fails_a_request_and_not_a_build(log_database, build_home):
    overrides = {"serving": {"timeout_seconds": 1}, "database_url": log_database.text}
    settings = build_home(BOOKS, **overrides)
    locker = log_database.engine.execution_options(isolation_level="READ COMMITTED")
    with site_client(settings) as client, locker.connect() as lock:
        post(client)
        lock.execute(sa.text("LOCK TABLE shelfwise_feedback"))
        assert post(client).status_code == 503
        (timer := threading.Timer(3, lock.rollback)).start()
        try:
            assert len(build(settings, train=False).catalogue().events) == 1
        finally:
            timer.join()


@pytest.mark.slow
@on_servers("postgresql")
def test_three_million_entries_are_built_and_expired(log_database, build_home):
    books = [{"book_id": f"b{n}", "title": f"Title {n}"} for n in range(100)]
    build_home(books, database_url=log_database.text)
    execute(
        log_database.engine,
        """INSERT INTO shelfwise_feedback (reader_id, book_id, time, remove)
           SELECT 'r' || n / 100, 'b' || mod(n, 100), 1e9, false
           FROM generate_series(1, 3000000) n""",
        "UPDATE shelfwise_feedback SET time = extract(epoch FROM now()) WHERE book_id = 'b1'",
    )
    overrides = {"database_url": log_database.text, "releases": {"retention_days": 30}}
    settings = build_home(books, train=False, **overrides)
    assert len(Home(settings.home).current().catalogue().events) == 30_000
    with log_database.engine.connect() as db:
        assert db.scalar(sa.text("SELECT count(*) FROM shelfwise_feedback")) == 30_000


def test_a_search_path_in_the_url_is_used(postgresql, settings_for):
    execute(postgresql.engine, "CREATE SCHEMA own")
    url = postgresql.url.set(drivername="postgres", query={"options": "-c search_path=own"})
    assert doctor_line(settings_for(url)).startswith("ok")
    assert sa.inspect(postgresql.engine).has_table("shelfwise_feedback", "own")


@on_servers("mysql")
@pytest.mark.parametrize(
    "options", [{"ssl-mode": "REQUIRED"}, {"ssl-mode": "DISABLED"}, {"ssl_disabled": "true"}]
)
def test_mysql_is_reached_with_tls_and_without(log_database, settings_for, options):
    execute(log_database.engine, "FLUSH PRIVILEGES")  # so that the login is not a cached one
    assert doctor_line(settings_for(log_database.url.set(query=options))).startswith("ok")


@on_servers("mariadb")
def test_required_tls_is_never_dropped(log_database, settings_for):
    url = log_database.url.set(query={"ssl-mode": "REQUIRED"})
    assert "SSL is required" in doctor_line(settings_for(url))


@on_servers("mysql", "postgresql")
def test_a_wrong_password_and_a_missing_database_have_distinct_messages(log_database, settings_for):
    denied = doctor_line(settings_for(log_database.url.set(password="hush-hush")))
    assert "denied" in denied or "password authentication failed" in denied
    assert "hush" not in denied
    assert "nowhere" in doctor_line(settings_for(log_database.url.set(database="nowhere")))
    assert "no_such" in doctor_line(settings_for(log_database.url.set(query={"no_such": "1"})))
