import json
import time

import pandas as pd
import pytest
from typer.testing import CliRunner

from local_sites import Response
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
def five_books(workspace, isbns):
    """A workspace with five books, each with its own Open Library work."""
    workspace.write_books(dict.fromkeys(isbns[:5], "Tides"))
    workspace.site.docs = [doc(f"OL{n}W", "Tides", isbn) for n, isbn in enumerate(isbns[:5])]
    return workspace


@pytest.fixture
def sleeps(monkeypatch):
    monkeypatch.setattr(time, "sleep", (sleeps := []).append)
    return sleeps


def test_the_command_gives_the_next_import_its_works_and_tags(workspace, isbns, monkeypatch):
    workspace.write_books(
        {isbns[0]: "The Salt Road", isbns[1]: "La route du sel", isbns[2]: "Unheard Of"}
    )
    tags = {"subject": ["Trade"], "person": ["Marco Polo"], "place": ["Mali"], "time": ["1300s"]}
    workspace.site.docs = [doc("OL1W", "Salt Road", *isbns[:2], author_name=["A. Author"], **tags)]
    monkeypatch.setenv("SHELFWISE_HOME", str(workspace.home))
    monkeypatch.setenv("SHELFWISE_OPENLIBRARY__URL", workspace.url)

    result = CliRunner().invoke(
        app, ["enrich", str(workspace.books), "--contact", "me@example.org"]
    )

    assert "ISBNs: 3. Looked up: 3. Found: 2." in result.output
    [request] = workspace.site.requests
    assert request.user_agent.startswith("Shelfwise/")
    assert request.user_agent.endswith("(me@example.org)")
    assert workspace.tags("OL1W") == {
        "subjects": ["Trade"], "people": ["Marco Polo"], "places": ["Mali"], "times": ["1300s"]
    }  # fmt: skip
    works = workspace.catalogue().works
    assert sorted(map(len, works.people)) == [0, 1]


def test_later_runs_search_only_new_isbns_until_a_miss_expires(five_books, isbns):
    del five_books.site.docs[4]
    five_books.enrich()
    five_books.write_books(dict.fromkeys(isbns[:6], "Tides"))
    five_books.site.requests.clear()
    five_books.enrich()
    assert five_books.site.searched_isbns == [isbns[5]]
    assert five_books.enrich().looked_up == 0
    assert five_books.enrich(retry_unknown_after_days=0).looked_up == 2


def test_the_wait_after_a_miss_doubles_from_one_day(five_books, monkeypatch):
    del five_books.site.docs[4]
    start, lookup_days = time.time(), []
    for day in range(10):
        monkeypatch.setattr(time, "time", lambda day=day: start + day * 86_400)
        lookup_days += [day] * bool(five_books.enrich().looked_up)
    assert lookup_days == [0, 1, 2, 4, 8]


def test_an_isbn_that_names_another_book_is_not_linked(workspace, isbns):
    workspace.write_books({isbns[0]: "The Salt Road"})
    workspace.site.docs = [doc("OL1W", "The Tax Code", isbns[0], author_name=["Bo Other"])]
    assert workspace.enrich().found == 0


def test_an_answer_longer_than_a_page_is_read_to_its_end(workspace, isbns):
    workspace.write_books(dict.fromkeys(isbns[:60], "Tides"))
    workspace.site.docs = [doc(f"OL{n}M", "Tides", isbns[n // 2]) for n in range(120)]
    assert workspace.enrich(isbns_per_request=60).found == 60
    assert len(workspace.site.requests) == 2


@pytest.mark.parametrize(
    "fault",
    [
        Response(200, {}),
        Response(200, b"<html>Internal error</html>"),
        Response(200, b'{"docs": [', {"Content-Length": 99}),
        Response(502, b"<html>Bad gateway</html>"),
        Response(200, {"numFound": 0, "numFoundExact": False, "docs": []}),
        Response(200, {"numFound": 2, "docs": []}),
    ],
)
def test_a_failed_answer_is_retried_and_never_cached_as_a_miss(five_books, fault):
    five_books.site.faults = dict.fromkeys(range(1, 5), fault)
    with pytest.raises(OpenLibraryError, match="failed 3 times"):
        five_books.enrich(attempts=3)
    assert len(five_books.site.requests) == 3
    assert five_books.enrich(attempts=3).found == 5


def test_429_backs_off_exponentially_or_by_retry_after(five_books, sleeps):
    busy = Response(429, {"status": 429, "message": "Use the dumps"})
    five_books.site.faults = {1: busy, 2: busy, 3: Response(429, {}, {"Retry-After": 120})}
    assert five_books.enrich(backoff_seconds=2).found == 5
    first, second, retry_after = [wait for wait in sleeps if wait > 0.1]
    assert 2 <= first <= 3 < 4 <= second <= 5
    assert retry_after == 120


def test_requests_are_a_second_apart(five_books, sleeps, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: sum(sleeps))
    five_books.enrich(requests_per_second=1, isbns_per_request=2)
    assert [request.time for request in five_books.site.requests] == [0, 1, 2]


@pytest.mark.parametrize("status", [403, 404, 422])
def test_a_client_error_stops_the_run_and_keeps_its_progress(five_books, isbns, status):
    five_books.site.faults = {2: Response(status, b"<html>No</html>")}
    with pytest.raises(OpenLibraryError, match="is kept"):
        five_books.enrich(isbns_per_request=2)
    assert len(five_books.site.requests) == 2
    assert list(five_books.links()) == isbns[:2]
    assert five_books.enrich().looked_up == 3


def test_ctrl_c_keeps_its_progress(five_books, isbns, monkeypatch):
    search = Client.search

    def interrupted(client, batch):
        if isbns[4] in batch:
            raise KeyboardInterrupt
        return search(client, batch)

    monkeypatch.setattr(Client, "search", interrupted)
    with pytest.raises(KeyboardInterrupt):
        five_books.enrich(isbns_per_request=2)
    assert list(five_books.links()) == isbns[:4]


def test_a_merged_work_is_followed_through_its_chain(workspace, isbns):
    workspace.write_books({isbns[0]: "Tides"})
    workspace.site.docs = [doc("OL1W", None, isbns[0])]
    last = work("OL3W", "Tides", subjects=[{"type": "/type/text", "value": "Sea"}])
    workspace.site.records = redirect("OL1W", "OL2W") | redirect("OL2W", "OL3W") | last
    workspace.enrich()
    assert workspace.links() == {isbns[0]: "OL3W"}
    assert workspace.tags("OL3W") == {"subjects": ["Sea"]}


def test_isbns_of_a_work_merged_since_the_last_run_are_relinked(workspace, isbns):
    workspace.write_books({isbns[0]: "Tides"})
    workspace.site.docs = [doc("OL1W", "Tides", isbns[0])]
    workspace.enrich()
    workspace.write_books(dict.fromkeys(isbns[:2], "Tides"))
    workspace.site.docs = [doc("OL2W", "Tides", f"978-{isbns[0][3:]}", isbns[1])]
    workspace.site.records = redirect("OL1W", "OL2W") | work("OL2W", "Tides")
    workspace.enrich()
    assert workspace.links() == dict.fromkeys(isbns[:2], "OL2W")


@pytest.mark.parametrize(
    "first_work", [redirect("OL1W", "OL1W"), {"/works/OL1W": {"type": {"key": "/type/delete"}}}, {}]
)
def test_a_circular_deleted_or_missing_work_is_not_chosen(workspace, isbns, first_work):
    workspace.write_books({isbns[0]: "Tides"})
    workspace.site.docs = [doc(key, "Tides", isbns[0]) for key in ("OL1W", "OL2W")]
    workspace.site.records = first_work | work("OL2W", "Tides")
    workspace.enrich()
    assert workspace.links() == {isbns[0]: "OL2W"}


@pytest.mark.parametrize(
    ("overrides", "advice"), [({"contact": None}, "--contact"), ({"max_api_isbns": 4}, "--dumps")]
)
def test_no_request_is_sent_without_a_contact_or_in_bulk(five_books, overrides, advice):
    with pytest.raises(InputError, match=advice):
        five_books.enrich(**overrides)
    assert not five_books.site.requests


def test_a_second_run_at_once_is_refused(five_books):
    with open_cache(five_books.home), pytest.raises(ShelfwiseError, match="Another"):
        five_books.enrich()


def test_a_recorded_response_is_parsed(workspace, real_data):
    answer = json.loads((real_data / "openlibrary/search.json").read_text())
    recorded = answer["docs"][0]
    workspace.write_books({recorded["isbn"][0]: recorded["title"]})
    workspace.site.faults = {1: Response(200, answer)}
    assert workspace.enrich().found == 1
    assert (
        workspace.tags(recorded["key"].removeprefix("/works/"))["subjects"] == recorded["subject"]
    )


def test_the_goodreads_isbns_take_at_most_500_requests(workspace, real_data):
    workspace.books = real_data / "goodreads/books.csv"
    books = workspace.catalogue().books.dropna(subset="isbn")
    links = pd.read_csv(real_data / "goodreads/works.csv", dtype=str).dropna()
    known = books.merge(links.assign(isbn=links.isbn.map(isbn13)))
    for key, editions in known.groupby("work"):
        first = editions.iloc[0]
        workspace.site.docs.append(
            doc(key, first.title, *editions.isbn, author_name=list(first.authors))
        )

    result = workspace.enrich()

    print(result, f"in {len(workspace.site.requests)} requests")
    assert result.looked_up > 11_000
    assert result.found > 0.98 * known.isbn.nunique() > 10_000
    assert len(workspace.site.requests) <= 500
