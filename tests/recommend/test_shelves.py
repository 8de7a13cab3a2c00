"""Sets, series, audiences, tastes, languages and reasons, in a shop that states little."""

import random
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from route_calls import ids, recommend, rerank, similar
from running import build
from shelfwise.settings import Settings
from shelfwise.store.snapshot import open_snapshot

SHELVES = {
    "crime": "Mysteries; Fiction; Police",
    "space": "Sci-Fi; Fiction; Planets",
    "food": "Cookbooks; Non-Fiction; Bread",
    "bear": "Picture Books; Bears; Bedtime",
}
SURNAMES = ("Abara", "Castell", "Dunmore", "Eklund", "Farrow", "Gault")


def book(book_id, title, authors="Ada Quill", subjects="Fantasy; Fiction; Sea", **columns):
    row = {"book_id": book_id, "title": title, "authors": authors, "subjects": subjects}
    return row | {"language": "en"} | columns


BOOKS = [
    *(book(f"tides-{n}", f"Wave{n} (Tides, #{n})") for n in (1, 2, 3, 5, 6)),
    book("tides-4", "Wave4 (Moons, #1; Tides, #4)"),
    book("tides-7", "Wave7 (Tides, #7; Moons, #2)"),
    book("tides-2.5", "Foam (Tides, #2.5)"),
    book("set-1-3", "The Tides Trilogy"),
    book("set-5-6", "Wave5 / Wave6"),
    *(
        book(f"{shelf}-{n}", f"{shelf.title()}{n}", f"{shelf.title()}na {SURNAMES[n % 6]}", tags)
        for shelf, tags in SHELVES.items()
        for n in range(18)
    ),
    book("bear-untagged", "Bear Again", "Bearna Abara", None),
    *(book(f"memoir-{n}", "Wartime", "Bearna Abara", None, year=1990 + n) for n in range(3)),
    book("prom", "Prom", "Gil Yew", "Juvenile fiction; High schools; Teenage girls"),
    book("abridged", "Slaughter", "Hal Grim", "Juvenile fiction; Knives; Revenge"),
    *(book(f"grim-{n}", f"Gore{n}", "Hal Grim", "Horror; Knives; Revenge") for n in range(5)),
    book("ducks", "Ducks (Board Book)", "Di Ash", None),
    book("ducks-stated", "Duck Law (Board Book)", "Ed Birch", None, audience="Adult"),
    book("space-spelt", "Orbit", "Cy Vale", "Science fiction; Fiction; Moons"),
    *(
        book(f"de-{n}", f"Fall{n}", f"Uwe {SURNAMES[n % 6]}", SHELVES["crime"], language="de")
        for n in range(20)
    ),
    book("de-isbn", "Tatort", "Uwe Abara", SHELVES["crime"], language=None, isbn="9783161484100"),
    book("arabic", "جريمة", "Crimena Abara", SHELVES["crime"], language=None),
    *(book(f"rare-{n}", f"Rarity{n}", f"Flo {SURNAMES[n]}", None) for n in (0, 1)),
]


def events():
    """Readers keep to one shelf, and few read children's books. Two share the rare books."""
    rng = random.Random(0)
    for reader, shelf in enumerate(["crime", "space", "food"] * 30 + ["bear"] * 8):
        yield from ((reader, f"{shelf}-{n}") for n in rng.sample(range(18), 9))
    for reader in range(100, 130):  # Volume 6 and the sets have more readers than volumes 4 and 5.
        read = ["tides-1", "tides-2", "tides-3", "tides-6", "set-1-3", "set-5-6", "crime-0"]
        yield from ((reader, book_id) for book_id in read)
    yield from ((reader, f"rare-{n}") for reader in (0, 1) for n in (0, 1))


@pytest.fixture(scope="module")
def shop(tmp_path_factory, redis_url):
    source = tmp_path_factory.mktemp("shop")
    pd.DataFrame(BOOKS).to_csv(source / "books.csv", index=False)
    ratings = pd.DataFrame(events(), columns=["reader_id", "book_id"])
    ratings.to_csv(source / "ratings.csv", index=False)
    home = Settings(home=tmp_path_factory.mktemp("home"), redis_url=redis_url)
    build(home, [str(source)])
    with open_snapshot(home) as snapshot:
        yield snapshot


def tides(shop, read, **asked):
    return ids(recommend(shop, read, n=20, authors=["Ada Quill"], **asked))


def reasons(answer):
    return {item["book_id"]: item["reason"] for item in answer["items"]}


def shelves(answer):
    return Counter(book_id.partition("-")[0] for book_id in ids(answer))


def test_nobody_is_offered_a_set_with_a_volume_that_they_have(shop):
    assert "set-1-3" not in tides(shop, ["tides-1"])
    assert "set-1-3" in tides(shop, ["tides-1"], overlapping_sets=True)


def test_a_set_counts_as_its_volumes_and_leads_to_the_next(shop):
    told = reasons(recommend(shop, ["set-1-3"], n=200))
    assert not {"tides-1", "tides-2", "tides-3"} & set(told)
    assert told["tides-4"] == "next in Tides"


def test_a_list_has_a_set_or_its_volumes(shop):
    assert len({"set-1-3", "tides-1"} & set(tides(shop, []))) == 1
    books = set(tides(shop, ["tides-4"]))
    assert ("set-5-6" in books) != ("tides-5" in books)


def test_an_unstarted_series_offers_no_set_of_later_volumes(shop):
    assert "set-5-6" not in tides(shop, [])
    assert "set-5-6" in tides(shop, [], series_in_order=False, overlapping_sets=True)


def test_no_volume_skips_an_unread_one(shop):
    read, asked = ["tides-1", "tides-2", "tides-3"], {"exclude_book_ids": ["set-5-6", "tides-7"]}
    books = [book_id for book_id in tides(shop, read, **asked) if book_id != "tides-2.5"]
    assert books == ["tides-4", "tides-5", "tides-6"]
    assert tides(shop, read, skip_volumes=True, **asked)[0] == "tides-6"


def test_a_novella_holds_back_no_volume(shop):
    assert tides(shop, ["tides-1", "tides-2"])[0] == "tides-3"


def test_a_book_is_in_each_of_its_series(shop):
    assert "tides-4" in tides(shop, [])  # It begins Moons.
    assert reasons(recommend(shop, ["tides-4"], n=200))["tides-7"] == "next in Moons"


def test_rerank_flags_overlaps_and_skipped_volumes(shop):
    def flags(read, offered):
        items = rerank(shop, offered, history=[{"book_id": book_id} for book_id in read])["items"]
        return {item["book_id"]: item["flag"] for item in items}

    assert flags(["set-1-3"], ["tides-2", "tides-4", "tides-6"]) == {
        "tides-4": None,
        "tides-2": "already_read",
        "tides-6": "later_volume",
    }
    assert set(flags([], ["set-1-3", "tides-1"]).values()) == {None, "other_edition"}


@pytest.mark.parametrize("model", [None, "content", "popular"])
def test_a_childrens_shelf_gets_childrens_books(shop, model):
    books = ids(recommend(shop, ["ducks", "bear-0"], model=model, n=200))
    assert set(books) == {"bear-untagged", *(f"bear-{n}" for n in range(1, 18))}
    assert "crime" in shelves(recommend(shop, ["ducks"], model=model, n=200, match_audience=False))
    assert "bear" not in shelves(recommend(shop, ["ducks"], model=model, audiences=["adult"]))


def test_an_audience_is_inferred_only_where_none_is_stated(shop):
    assert "ducks" in (books := ids(recommend(shop, audiences=["Juvenile"], n=200)))
    assert "ducks-stated" not in books
    assert ids(recommend(shop, audiences=["adult"], infer_audience=False)) == ["ducks-stated"]


def test_a_list_reflects_each_taste_on_the_shelf(shop):
    read = ["crime-1", "crime-2", "crime-3", "space-1", "bear-1"]
    assert "bear" not in shelves(recommend(shop, read, calibration=0))
    found = shelves(recommend(shop, read))
    assert found["crime"] >= 4 and found["space"] >= 1 and found["bear"] >= 1


def test_similar_books_have_at_most_four_by_one_author(shop):
    def by_quill(**asked):
        items = similar(shop, "tides-1", n=30, **asked)["items"]
        return sum(item["authors"] == ["Ada Quill"] for item in items)

    assert by_quill() == 4 < by_quill(max_per_author=None)


def test_a_list_keeps_to_the_languages_of_the_books_given(shop):
    everything = {"n": 200, "max_per_author": None}
    assert not {"de", "arabic"} & set(shelves(similar(shop, "crime-0", **everything)))
    assert set(shelves(similar(shop, "de-isbn", **everything))) == {"de"}
    assert {"de", "crime"} <= set(shelves(recommend(shop, ["de-0", "crime-0"], n=200)))
    assert "de" in shelves(similar(shop, "crime-0", match_language=False, **everything))
    assert set(shelves(similar(shop, "crime-0", languages=["de"]))) == {"de"}
    assert len(ids(similar(shop, "arabic"))) == 10  # It is alone in its language.


def test_a_language_filter_tests_inferred_languages_on_request(shop):
    assert "de-isbn" not in ids(recommend(shop, languages=["de"], n=200))
    assert "de-isbn" in ids(recommend(shop, languages=["de"], n=200, infer_language=True))


def test_also_read_needs_several_shared_readers(shop):
    told = reasons(recommend(shop, ["rare-0"], model="item-item"))
    assert "also read" not in told["rare-1"]
    told = reasons(recommend(shop, ["food-0"], model="item-item"))
    assert "readers of Food0 also read this" in told.values()


def test_a_tag_filter_finds_every_spelling(shop):
    assert shelves(recommend(shop, tags=["scifi"], n=200)) == {"space": 19}
    assert "space" not in shelves(recommend(shop, exclude_tags=["science-fiction"], n=200))


@settings(max_examples=40)
@given(
    read=st.lists(st.sampled_from([row["book_id"] for row in BOOKS[:82:3]]), max_size=6),
    n=st.integers(1, 50),
)
def test_a_calibrated_list_with_sets_is_a_prefix_of_any_longer_one(shop, read, n):
    assert recommend(shop, read, n=n)["items"] == recommend(shop, read, n=500)["items"][:n]
