import json
import time

import pandas as pd
import pytest
from typer.testing import CliRunner

from local_sites import Answer
from shelfwise.books.isbn import isbn13
from shelfwise.cli import app
from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.openlibrary.cache import open_cache
from shelfwise.openlibrary.client import Client, OpenLibraryError


def doc(key, title, *isbns, **fields):
    return {"key": f"/works/{key}", "title": title, "isbn": list(isbns), **fields}


def work(key, title, **fields):
    return {
        f"/works/{key}": {
            "key": f"/works/{key}",
            "type": {"key": "/type/work"},
            "title": title,
            **fields,
        }
    }


def redirect(key, target):
    return {f"/works/{key}": {"type": {"key": "/type/redirect"}, "location": f"/works/{target}"}}


@pytest.fixture
def stocked(shop, isbns):
    """Five books, each with a work of its own."""
    shop.stock(dict.fromkeys(isbns[:5], "Tides"))
    shop.site.docs = [doc(f"OL{n}W", "Tides", isbn) for n, isbn in enumerate(isbns[:5])]
    return shop


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    return waits


def test_the_command_gives_the_next_import_its_works_and_tags(shop, isbns, monkeypatch):
    shop.stock({isbns[0]: "The Salt Road", isbns[1]: "La route du sel", isbns[2]: "Unheard Of"})
    tags = {"subject": ["Trade"], "person": ["Marco Polo"], "place": ["Mali"], "time": ["1300s"]}
    shop.site.docs = [doc("OL1W", "Salt Road", *isbns[:2], author_name=["A. Author"], **tags)]
    monkeypatch.setenv("SHELFWISE_HOME", str(shop.home))
    monkeypatch.setenv("SHELFWISE_OPENLIBRARY__URL", shop.url)

    result = CliRunner().invoke(app, ["enrich", str(shop.books), "--contact", "me@example.org"])

    assert "ISBNs: 3. Looked up: 3. Found: 2." in result.output
    [request] = shop.site.requests
    assert request.user_agent.startswith("Shelfwise/")
    assert request.user_agent.endswith("(me@example.org)")
    assert shop.tags("OL1W") == {
        "subjects": ["Trade"], "people": ["Marco Polo"], "places": ["Mali"], "times": ["1300s"]
    }  # fmt: skip
    works = shop.catalogue().works
    assert sorted(map(len, works.people)) == [0, 1]


def test_later_runs_ask_only_for_new_isbns_until_a_miss_expires(stocked, isbns):
    del stocked.site.docs[4]
    stocked.enrich()
    stocked.stock(dict.fromkeys(isbns[:6], "Tides"))
    stocked.site.requests.clear()
    stocked.enrich()
    assert stocked.site.asked == [isbns[5]]
    assert stocked.enrich().looked_up == 0
    assert stocked.enrich(retry_unknown_after_days=0).looked_up == 2


def test_the_wait_after_a_miss_doubles_from_one_day(stocked, monkeypatch):
    del stocked.site.docs[4]
    start, asked = time.time(), []
    for day in range(10):
        monkeypatch.setattr(time, "time", lambda day=day: start + day * 86_400)
        asked += [day] * bool(stocked.enrich().looked_up)
    assert asked == [0, 1, 2, 4, 8]


def test_an_isbn_that_names_another_book_is_not_linked(shop, isbns):
    shop.stock({isbns[0]: "The Salt Road"})
    shop.site.docs = [doc("OL1W", "The Tax Code", isbns[0], author_name=["Bo Other"])]
    assert shop.enrich().found == 0


def test_an_answer_longer_than_a_page_is_read_to_its_end(shop, isbns):
    shop.stock(dict.fromkeys(isbns[:60], "Tides"))
    shop.site.docs = [doc(f"OL{n}M", "Tides", isbns[n // 2]) for n in range(120)]
    assert shop.enrich(isbns_per_request=60).found == 60
    assert len(shop.site.requests) == 2


@pytest.mark.parametrize(
    "fault",
    [
        Answer(200, {}),
        Answer(200, b"<html>Internal error</html>"),
        Answer(200, b'{"docs": [', {"Content-Length": 99}),
        Answer(502, b"<html>Bad gateway</html>"),
        Answer(200, {"numFound": 0, "numFoundExact": False, "docs": []}),
        Answer(200, {"numFound": 2, "docs": []}),
    ],
)
def test_a_failed_answer_is_retried_and_never_cached_as_a_miss(stocked, fault):
    stocked.site.faults = dict.fromkeys(range(1, 5), fault)
    with pytest.raises(OpenLibraryError, match="failed 3 times"):
        stocked.enrich(attempts=3)
    assert len(stocked.site.requests) == 3
    assert stocked.enrich(attempts=3).found == 5


def test_429_backs_off_for_longer_each_time_or_for_as_long_as_told(stocked, waits):
    busy = Answer(429, {"status": 429, "message": "Use the dumps"})
    stocked.site.faults = {1: busy, 2: busy, 3: Answer(429, {}, {"Retry-After": 120})}
    assert stocked.enrich(backoff_seconds=2).found == 5
    first, second, told = [wait for wait in waits if wait > 0.1]
    assert 2 <= first <= 3 < 4 <= second <= 5
    assert told == 120


def test_requests_are_a_second_apart(stocked, waits, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: sum(waits))
    stocked.enrich(requests_per_second=1, isbns_per_request=2)
    assert [request.time for request in stocked.site.requests] == [0, 1, 2]


@pytest.mark.parametrize("status", [403, 404, 422])
def test_a_refusal_stops_the_run_and_keeps_its_progress(stocked, isbns, status):
    stocked.site.faults = {2: Answer(status, b"<html>No</html>")}
    with pytest.raises(OpenLibraryError, match="is kept"):
        stocked.enrich(isbns_per_request=2)
    assert len(stocked.site.requests) == 2
    assert list(stocked.links()) == isbns[:2]
    assert stocked.enrich().looked_up == 3


def test_ctrl_c_keeps_its_progress(stocked, isbns, monkeypatch):
    search = Client.search

    def interrupted(client, batch):
        if isbns[4] in batch:
            raise KeyboardInterrupt
        return search(client, batch)

    monkeypatch.setattr(Client, "search", interrupted)
    with pytest.raises(KeyboardInterrupt):
        stocked.enrich(isbns_per_request=2)
    assert list(stocked.links()) == isbns[:4]


def test_a_merged_work_is_followed_through_its_chain(shop, isbns):
    shop.stock({isbns[0]: "Tides"})
    shop.site.docs = [doc("OL1W", None, isbns[0])]
    last = work("OL3W", "Tides", subjects=[{"type": "/type/text", "value": "Sea"}])
    shop.site.records = redirect("OL1W", "OL2W") | redirect("OL2W", "OL3W") | last
    shop.enrich()
    assert shop.links() == {isbns[0]: "OL3W"}
    assert shop.tags("OL3W") == {"subjects": ["Sea"]}


def test_a_work_merged_since_the_last_run_takes_its_isbns_along(shop, isbns):
    shop.stock({isbns[0]: "Tides"})
    shop.site.docs = [doc("OL1W", "Tides", isbns[0])]
    shop.enrich()
    shop.stock(dict.fromkeys(isbns[:2], "Tides"))
    shop.site.docs = [doc("OL2W", "Tides", f"978-{isbns[0][3:]}", isbns[1])]
    shop.site.records = redirect("OL1W", "OL2W") | work("OL2W", "Tides")
    shop.enrich()
    assert shop.links() == dict.fromkeys(isbns[:2], "OL2W")


@pytest.mark.parametrize(
    "rival", [redirect("OL1W", "OL1W"), {"/works/OL1W": {"type": {"key": "/type/delete"}}}, {}]
)
def test_a_circular_deleted_or_missing_rival_loses(shop, isbns, rival):
    shop.stock({isbns[0]: "Tides"})
    shop.site.docs = [doc(key, "Tides", isbns[0]) for key in ("OL1W", "OL2W")]
    shop.site.records = rival | work("OL2W", "Tides")
    shop.enrich()
    assert shop.links() == {isbns[0]: "OL2W"}


@pytest.mark.parametrize(
    ("changes", "advice"), [({"contact": None}, "--contact"), ({"max_api_isbns": 4}, "--dumps")]
)
def test_nothing_is_asked_anonymously_or_in_bulk(stocked, changes, advice):
    with pytest.raises(InputError, match=advice):
        stocked.enrich(**changes)
    assert not stocked.site.requests


def test_a_second_run_at_once_is_refused(stocked):
    with open_cache(stocked.home), pytest.raises(ShelfwiseError, match="Another"):
        stocked.enrich()


def test_a_recorded_answer_is_understood(shop, real_data):
    answer = json.loads((real_data / "openlibrary/search.json").read_text())
    recorded = answer["docs"][0]
    shop.stock({recorded["isbn"][0]: recorded["title"]})
    shop.site.faults = {1: Answer(200, answer)}
    assert shop.enrich().found == 1
    assert shop.tags(recorded["key"].removeprefix("/works/"))["subjects"] == recorded["subject"]


def test_the_goodreads_isbns_take_at_most_500_requests(shop, real_data):
    shop.books = real_data / "goodreads/books.csv"
    books = shop.catalogue().books.dropna(subset="isbn")
    links = pd.read_csv(real_data / "goodreads/works.csv", dtype=str).dropna()
    known = books.merge(links.assign(isbn=links.isbn.map(isbn13)))
    for key, editions in known.groupby("work"):
        first = editions.iloc[0]
        shop.site.docs.append(
            doc(key, first.title, *editions.isbn, author_name=list(first.authors))
        )

    result = shop.enrich()

    print(result, f"in {len(shop.site.requests)} requests")
    assert result.looked_up > 11_000
    assert result.found > 0.98 * known.isbn.nunique() > 10_000
    assert len(shop.site.requests) <= 500
