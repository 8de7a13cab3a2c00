"""Who may ask, and what is refused before a handler sees it."""

from urllib.parse import quote

import pytest
from shelfwise.services.combined import Shelfwise
from starlette.testclient import TestClient

from running import eventually, site_client
from shelfwise.books.text import clean_text
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.serving.schemas import MAX_BATCH, MAX_BODY_BYTES, MAX_HISTORY, MAX_N
from shelfwise.settings import Settings

every_route = pytest.mark.parametrize("route", Shelfwise.operations, ids=lambda route: route.path)
ELSEWHERE = "203.0.113.9"  # only ever named as the peer of an in-process request


@pytest.fixture(scope="module")
def keyed(sample_settings, direct_dispatch):
    settings = Settings(
        home=sample_settings.home,
        redis_url=sample_settings.redis_url,
        api_key="caller",
        admin_key="admin",
        serving={"direct_dispatch": direct_dispatch},
    )
    with site_client(settings, peer=ELSEWHERE) as client:
        yield client


def status(client, route, **headers):
    """The requests are not valid, so that one which is let in changes nothing."""
    path, body = route.path.replace("{id}", ""), {"no such field": 1}
    if route.method == "POST":
        return client.post(path, json=body, headers=headers).status_code
    return client.request(route.method, path, params=body, headers=headers).status_code


@every_route
def test_each_key_opens_its_own_routes(keyed, route):
    assert status(keyed, route) == 401
    assert status(keyed, route, authorization="Bearer wrong") == 401
    assert status(keyed, route, authorization="Basic caller") == 401
    assert status(keyed, route, authorization="Bearer caller") == (
        403 if route.handler.admin else 400
    )
    assert status(keyed, route, authorization="Bearer admin") == 400


@every_route
def test_with_no_keys_only_this_machines_own_pages_may_ask(client, route):
    remote = TestClient(client.app, base_url=str(client.base_url), client=(ELSEWHERE, 1))
    assert status(client, route) == (403 if route.handler.admin else 400)
    assert status(remote, route) == 403
    assert status(client, route, host="rebound.example:3000") == 403
    assert status(client, route, origin="https://other.example") == 403


def test_reading_histories_are_behind_the_admin_key():
    assert {r.path for r in Shelfwise.operations if r.handler.admin} == {
        "/v1/audience",
        "/v1/readers/{id}",
    }


def test_anybody_may_probe_but_metrics_need_the_key(client, keyed):
    assert client.get("/readyz", headers={"host": "pod.example"}).status_code == 200
    assert client.get("/metrics", headers={"host": "pod.example"}).status_code == 403
    assert keyed.get("/readyz").status_code == 200
    assert keyed.get("/metrics").status_code == 401


@pytest.mark.parametrize(
    "kind",
    ["text/plain", "application/x-www-form-urlencoded", "application/vnd.bentoml+pickle", ""],
)
def test_only_json_is_accepted(client, kind):
    answer = client.post("/v1/recommendations", content=b"{}", headers={"content-type": kind})
    assert (answer.status_code, answer.json()["error"]["code"]) == (415, "not_json")
    assert "access-control-allow-origin" not in answer.headers


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        ("/v1/recommendations", {"n": MAX_N + 1}, MAX_N),
        ("/v1/recommendations", {"history": [{"book_id": "a"}] * (MAX_HISTORY + 1)}, MAX_HISTORY),
        ("/v1/ratings/predict", {"books": [{"book_id": "a"}] * (MAX_BATCH + 1)}, MAX_BATCH),
    ],
    ids=["n", "history", "batch"],
)
def test_a_request_past_a_limit_is_told_the_limit(client, path, body, limit):
    answer = client.post(path, json=body)
    assert answer.status_code == 400
    assert str(limit) in answer.json()["error"]["message"]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_huge_body_is_refused(client, chunked):
    body = b" " * (MAX_BODY_BYTES + 1)
    headers = {"content-type": "application/json"}
    answer = client.post("/v1/similar", content=iter([body]) if chunked else body, headers=headers)
    assert answer.status_code == 413


def test_errors_have_one_shape_and_name_no_reader(client, caplog):
    as_json = {"content-type": "application/json"}
    answers = [
        client.get("/v1/nothing/reader-77"),
        client.get("/v1/recommendations"),
        client.post("/v1/recommendations", json={"reader_id": ["reader-77"]}),
        client.post("/v1/similar", json={"book_id": "none"}),
        client.post("/v1/similar", content=b"{", headers=as_json),
        client.post("/v1/recommendations", content=b"", headers=as_json),
        client.get("/static_content/index.css"),
        client.get("/v1/search?q=dune&reader_id=reader-77&reader_id=reader-77"),
    ]
    assert [answer.status_code for answer in answers] == [404, 405, 400, 404, 400, 400, 404, 400]
    assert all(answer.json()["error"].keys() == {"code", "message"} for answer in answers)
    assert "reader-77" not in "".join(a.text for a in [*answers, client.get("/metrics")])
    assert "reader-77" not in caplog.text


def test_each_answer_has_an_id_that_the_log_repeats(keyed, capsys):
    key = {"authorization": "Bearer admin"}
    answers = [
        keyed.post("/v1/similar", json={"book_id": "dune"}, headers=key),
        keyed.delete("/v1/readers/reader-77", params={"no such field": 1}, headers=key),
        keyed.get("/v1/search", params={"q": "dune"}),
    ]
    ids = [answer.headers["x-bentoml-request-id"] for answer in answers]
    assert len(set(ids)) == 3
    lines = []
    eventually(lambda: lines.extend(capsys.readouterr().out.splitlines()) or ids[2] in str(lines))
    assert [line.split()[2:5] for line in lines[-3:]] == [
        [ids[0], "/v1/similar", "200"],
        [ids[1], "/v1/readers/{id}", "400"],
        [ids[2], "/v1/search", "401"],
    ]


def test_metrics_count_requests_fallbacks_and_missing_features(client):
    client.post("/v1/recommendations", json={"reader_id": "nobody"})
    client.post("/v1/ratings/predict", json={"books": [{"book_id": "dune"}]})
    lines = client.get("/metrics").text.splitlines()
    values = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    for series in (
        'shelfwise_requests_total{route="/v1/recommendations",status="200"}',
        'shelfwise_request_seconds_count{route="/v1/ratings/predict"}',
        'shelfwise_fallbacks_total{route="/v1/recommendations"}',
        "shelfwise_feature_values_total",
        "shelfwise_missing_feature_values_total",
        "shelfwise_release_age_seconds",
    ):
        assert float(values[series]) > 0


@pytest.mark.parametrize("reader_id", ["a/b", "a\nb", "{id}"])
def test_any_id_reaches_the_erasure_route(keyed, reader_id, monkeypatch):
    erased = []
    monkeypatch.setattr(FeedbackLog, "erase", lambda _, reader: bool(erased.append(reader)))
    path = f"/v1/readers/{quote(reader_id, safe='')}"
    keyed.delete(path, headers={"authorization": "Bearer admin"}).raise_for_status()
    assert erased == [clean_text(reader_id)]
