"""Reasons, editions, audiences and the dial, on the planted library; and the routes over HTTP."""

import csv
from collections import Counter

import pytest

import planted_library
from route_calls import audience, ids, recommend, rerank, search, similar
from running import shelfwise
from shelfwise.errors import InputError, UnknownBookError

READERS_OF = Counter(row["book_id"].removesuffix("-pb") for row in planted_library.ratings())


def reasons(answer):
    return {item["book_id"]: item["reason"] for item in answer["items"]}


def test_the_ranker_is_the_default_and_leads_with_the_next_volume(library):
    answer = recommend(library, {"crime-2-0": 5, "crime-2-1": 5, "crime-3-4": 4})
    assert answer["model"] == "ranker"
    assert "crime-2-2" in ids(answer)[:2]


def test_similar_books_are_not_all_by_one_author(library):
    assert len({item["authors"][0] for item in similar(library, "crime-2-0", n=5)["items"]}) > 1


def test_reasons_name_the_closest_true_tie(library):
    told = reasons(recommend(library, ["crime-2-0"], n=200))
    assert told["crime-2-1"] == "next in The crime cycle Castell"
    assert told["crime-2-3"] == "also in The crime cycle Castell"
    assert told["crime-2-5"] == "by the author of Gate of Crime2"
    assert told["crime-3-0"] == "readers of Gate of Crime2 also read this"
    # Nobody reads two genres, so no other genre's book may claim to share readers.
    assert not any("also read" in why for book, why in told.items() if "crime" not in book)
    assert told["romance-2-0"] == 'tagged "war", like Gate of Crime2'
    popular = reasons(recommend(library, model="popular"))
    assert all(why == f"read by {READERS_OF[book]} readers" for book, why in popular.items())


def test_the_most_read_edition_that_is_available_and_passes_is_shown(library):
    def shown(**filters):
        items = recommend(library, model="popular", n=200, **filters)["items"]
        return [item["book_id"] for item in items if item["work_id"] == "w-romance-1-4"]

    assert shown() == ["romance-1-4"]  # The paperback has more readers, but is on loan.
    assert shown(languages=["fr"]) == shown(exclude_book_ids=["romance-1-4"]) == ["romance-1-4-fr"]
    assert shown(formats=["paperback"]) == []


def test_a_series_whose_first_volume_is_not_available_starts_at_the_second(library):
    books = ids(recommend(library, model="popular", authors=["Brontë, Crimena"]))
    assert sorted(books) == ["crime-1-1", "crime-1-4", "crime-1-5"]


def test_popular_counts_readers_within_any_filter(library):
    sums = Counter()
    for row in planted_library.ratings():
        sums[row["book_id"].removesuffix("-pb")] += 1
    items = recommend(library, model="popular", tags=["fantasy"], n=3)["items"]
    best = sorted((total for book, total in sums.items() if "fantasy" in book), reverse=True)
    assert [item["score"] for item in items] == best[:3]


def test_the_dial_moves_away_from_bestsellers(library):
    def readers(novelty):
        books = ids(recommend(library, reader_id="history-4", novelty=novelty, n=5))
        return sum(READERS_OF[book] for book in books)

    assert readers(0) > readers(0.6) >= readers(1)


def test_a_history_adds_to_a_known_reader(library):
    first = ids(recommend(library, reader_id="crime-3"))[0]
    answer = recommend(library, {first: 5, "romance-2-0": 5, "gone": 3}, reader_id="crime-3", n=30)
    assert first not in ids(answer)
    assert "romance-2-1" in ids(answer)
    assert answer["unknown_book_ids"] == ["gone"]


def test_zero_is_unrated_and_a_rating_off_the_scale_is_refused(library):
    assert recommend(library, {"crime-2-0": 0}) == recommend(library, ["crime-2-0"])
    with pytest.raises(InputError, match="9 is off the scale"):
        recommend(library, {"crime-2-0": 9})


def test_rerank_says_which_rule_each_book_breaks(library):
    expected = {
        "crime-0-1": None,
        "crime-0-1-fr": "other_edition",
        "crime-0-0": "already_read",
        "crime-3-2": "later_volume",
        "crime-0-4-pb": "unavailable",
        "history-0-0": "filtered_out",
        "gone": "unknown_book",
    }
    history = [{"book_id": "crime-0-0"}]
    items = rerank(library, list(expected), history=history, exclude_tags=["history"])["items"]
    assert {item["book_id"]: item["flag"] for item in items} == expected


@pytest.mark.parametrize("model", [None, "lightfm", "content", "item-item"])
def test_similar_books_are_of_a_kind(library, model):
    books = ids(similar(library, "romance-2-0", model=model, n=4))
    assert "romance-2-1" in books
    assert all(book.startswith("romance") for book in books)


def test_an_audience_has_the_taste_and_has_not_read_the_work(library):
    rows = planted_library.ratings()
    have_read = {row["reader_id"] for row in rows if row["book_id"].startswith("crime-2-4")}
    readers = audience(library, "crime-2-4", n=30)
    assert len(set(readers)) == 30
    assert all(reader.startswith("crime") for reader in readers)
    assert not have_read & set(audience(library, "crime-2-4", n=1000))


@pytest.mark.parametrize("ask", [similar, audience])
def test_an_unknown_book_is_named(library, ask):
    with pytest.raises(UnknownBookError, match="'gone'"):
        ask(library, "gone")


def test_search_ignores_case_and_accents_and_finishes_the_last_word(library):
    assert search(library, "crimena BRONTE orch") == ["crime-1-4"]
    assert len(search(library, "brontë", n=100)) == 24
    assert search(library, "gate of crime1") == [
        "crime-1-0"
    ]  # On loan, but still in the catalogue.
    assert search(library, "gate nowhere") == search(library, " ? ") == []


def test_the_command_writes_what_the_api_answers(client, sample_settings, tmp_path):
    (tmp_path / "readers.csv").write_text("reader_id\nsim-7\nnobody\nsim-2\n")
    arguments = tmp_path / "readers.csv", "-n", 4, "--tag", "fantasy", "--max-per-author", 1
    written = shelfwise(sample_settings, "recommend", *arguments).stdout
    asked = {"n": 4, "tags": ["fantasy"], "max_per_author": 1}
    expected = [
        (reader, item["book_id"], item["score"], item["reason"])
        for reader in ("sim-7", "nobody", "sim-2")
        for item in client.post("/v1/recommendations", json={"reader_id": reader, **asked}).json()[
            "items"
        ]
    ]
    rows = csv.DictReader(written.splitlines())
    assert [
        (r["reader_id"], r["book_id"], float(r["score"]), r["reason"]) for r in rows
    ] == expected
    assert len(expected) == 12


def test_a_misspelt_model_or_filter_is_refused(client):
    for body in ({"model": "magic"}, {"langauges": ["en"]}, {"n": 0}):
        assert client.post("/v1/recommendations", json=body).status_code == 400
