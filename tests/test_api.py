"""`shelfwise.connect` and `shelfwise.build`."""

import numpy as np
import pandas as pd
import pytest

import shelfwise
from running import site_client, variables, write_rows
from shelfwise.errors import InputError, NoReleaseError, UnknownBookError
from shelfwise.serving.schemas import MAX_BATCH
from shelfwise.settings import Settings

BOOKS = [{"book_id": str(n), "title": f"Tide {n}", "authors": f"Ann Lee{n % 2}"} for n in range(6)]


@pytest.fixture
def use(monkeypatch):
    """Puts settings in the environment, where the API reads them."""

    def use(settings):
        for name, value in variables(settings).items():
            if name.startswith("SHELFWISE_"):
                monkeypatch.setenv(name, value)

    return use


@pytest.fixture
def shop(sample_settings, use):
    use(sample_settings)
    with shelfwise.connect() as shop:
        yield shop


def assert_same(frame, response, key="items"):
    answer = response.json()
    pd.testing.assert_frame_equal(frame, pd.DataFrame(answer.pop(key)), check_exact=True)
    assert frame.attrs == answer


@pytest.mark.parametrize(
    "body",
    [
        {"reader_id": "sim-1"},
        {"reader_id": "nobody", "n": 3},
        {"reader_id": "sim-2", "model": "user-knn", "max_per_author": 1, "min_year": 1950},
        {"history": [{"book_id": "dune", "rating": 5}, {"book_id": "unlisted"}], "novelty": 0.5},
    ],
)
def test_recommendations_equal_the_http_answer(shop, client, body):
    assert_same(shop.recommend(**body), client.post("/v1/recommendations", json=body))


def test_similar_search_and_predict_equal_the_http_answers(shop, client):
    similar = {"book_id": "dune", "n": 4, "exclude_authors": ["Frank Herbert"]}
    assert_same(shop.similar(**similar), client.post("/v1/similar", json=similar))
    assert_same(shop.search("harry", 3), client.get("/v1/search?q=harry&n=3"))
    found = shop.search("tolkein", reader_id="sim-1", languages=["en", "fr"])
    query = "q=tolkein&reader_id=sim-1&languages=en&languages=fr"
    assert_same(found, client.get(f"/v1/search?{query}"))
    assert found.attrs["did_you_mean"] == "tolkien"
    books = [{"book_id": "dune"}, {"title": "New", "pages": 300}, {"book_id": "unlisted"}]
    for body in ({"books": books, "explain": True}, {"books": books, "reader_id": "sim-1"}):
        response = client.post("/v1/ratings/predict", json=body)
        assert_same(shop.predict(**body), response, "predictions")


def test_books_may_be_ids_dicts_or_a_frame(shop):
    expected = shop.recommend(history=[{"book_id": "dune"}, {"book_id": "emma", "rating": 1}])
    frame = pd.DataFrame({"book_id": ["dune", "emma"], "rating": [np.nan, 1], "note": "ignored"})
    for history in (["dune", {"book_id": "emma", "rating": 1}], frame):
        assert shop.recommend(history=history).equals(expected)
    assert shop.recommend(history="dune").equals(shop.recommend(history=["dune"]))


def test_one_result_can_be_the_input_of_another_call(shop):
    found = shop.search("dune")
    assert list(shop.predict(found).book_id) == list(found.book_id)
    assert not set(shop.recommend(history=found).work_id) & set(found.work_id)


def test_a_frame_without_any_known_column_is_refused(shop):
    with pytest.raises(InputError, match=r"Title.*title"):
        shop.predict(pd.DataFrame({"Title": ["Dune"]}))


def test_predict_takes_any_number_of_books(shop):
    assert len(shop.predict(["dune", "emma"] * MAX_BATCH).drop_duplicates()) == 2
    assert shop.predict([]).predicted_rating.empty
    assert shop.search("zzzzzz").book_id.empty


def test_errors_name_the_fault(shop, tmp_path):
    with pytest.raises(InputError, match="langauges"):
        shop.recommend("sim-1", langauges=["en"])
    with pytest.raises(InputError, match="item-item"):
        shop.recommend("sim-1", model="item_item")
    with pytest.raises(UnknownBookError):
        shop.similar("unlisted")
    with pytest.raises(NoReleaseError, match="shelfwise build"):
        shelfwise.connect(tmp_path / "empty")


def test_a_connection_follows_builds_and_feedback_and_refills_redis(tmp_path, own_redis, use):
    use(settings := Settings(home=tmp_path / "home", redis_url=own_redis.url))
    write_rows(books := tmp_path / "books.csv", BOOKS)
    first = shelfwise.build(books)
    with shelfwise.connect(tmp_path / "home") as shop:
        assert shop.search("ebb").attrs == {"did_you_mean": None, "release": first}
        more = write_rows(tmp_path / "more.csv", [{"book_id": 77, "title": "Ebb"}])
        second = shelfwise.build(more, train=False, append=True)
        found = shop.search("ebb")
        assert (list(found.book_id), found.attrs["release"]) == (["77"], second)

        with site_client(settings) as client:
            client.post("/v1/feedback", json={"events": [{"reader_id": "5", "book_id": "77"}]})
        assert sorted(shop.recommend(5).book_id) == [book["book_id"] for book in BOOKS]
        shelfwise.build(train=False)
        shop.search("ebb")
        own_redis.client.flushall()
        assert len(shop.recommend(5)) == len(BOOKS)
