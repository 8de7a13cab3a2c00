"""The feedback log on the databases that several machines would share."""

import signal

import psutil
import pytest

from databases import running_mariadb, running_postgresql
from running import eventually, site_client
from shelfwise.feedback.entries import Entry
from shelfwise.feedback.log import FeedbackLog
from shelfwise.settings import Settings


@pytest.fixture(scope="module", params=[running_mariadb, running_postgresql])
def database(request):
    with request.param() as database:
        yield database


@pytest.fixture
def settings(database, sample_settings):
    url = database.url.render_as_string(hide_password=False)
    return Settings(
        home=sample_settings.home, redis_url=sample_settings.redis_url, database_url=url
    )


def test_ids_are_kept_exactly_and_erased_one_at_a_time(settings):
    entries = [Entry(name, "本", 4.5, 1.7e9 + 0.25, False) for name in ("ann", "Ann", "ann ", "🙂")]
    with FeedbackLog(settings) as log:
        log.append(entries)
        assert log.about(["ann"]) == ({}, entries[:1])

        log.erase("ann")

        erasures, left = log.about([entry.reader_id for entry in entries])
    assert (list(erasures), left) == (["ann"], entries[1:])


def test_the_service_is_unready_while_the_database_is_silent(settings, database):
    def post():
        return client.post("/v1/feedback", json={"events": [{"reader_id": "r", "book_id": "dune"}]})

    def tell(number):
        server = psutil.Process(database.process.pid)
        for process in [server, *server.children()]:
            process.send_signal(number)

    with site_client(settings) as client:
        assert post().json()["accepted"] == 1
        tell(signal.SIGSTOP)
        try:
            eventually(lambda: client.get("/readyz").status_code == 503, seconds=30)
            assert post().json()["error"]["code"] == "store_unavailable"
        finally:
            tell(signal.SIGCONT)
        eventually(lambda: post().status_code == 200)
