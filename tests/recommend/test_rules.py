"""What every served list promises, checked against the library's rows by plain Python."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import planted_library
from route_calls import ids, recommend, rerank, similar
from shelfwise.recommend.registry import served_names

MODELS = served_names()
BOOKS = {book["book_id"]: book for book in planted_library.books()}
PERSONAL = [model for model in MODELS if model not in ("popular", "trending")]


def some(values, most=2):
    return st.lists(st.sampled_from(sorted(set(values))), max_size=most, unique=True)


TAGS = [*planted_library.GENRES, "sea", "war", "nothing"]
AUTHORS = [book["authors"] for book in BOOKS.values()]
OPTIONS = {
    "languages": some(["en", "fr"]),
    "formats": some(["hardcover", "paperback"]),
    "audiences": some(["adult", "children"]),
    "tags": some(TAGS),
    "exclude_tags": some(TAGS),
    "authors": some(AUTHORS, 4),
    "exclude_authors": some(AUTHORS, 4),
    "min_year": st.integers(1955, 2021),
    "max_year": st.integers(1965, 2021),
    "only_book_ids": some(BOOKS, 40),
    "exclude_book_ids": some(BOOKS, 40),
    "exclude_work_ids": some([book["work_id"] for book in BOOKS.values()], 20),
    "max_per_author": st.integers(1, 3),
    "max_per_series": st.integers(1, 2),
    "novelty": st.floats(0, 1),
    "series_in_order": st.booleans(),
    "skip_volumes": st.booleans(),
    "calibration": st.floats(0, 1),
    "match_audience": st.booleans(),
    "match_language": st.booleans(),
}
options = some(OPTIONS, 4).flatmap(lambda on: st.fixed_dictionaries({o: OPTIONS[o] for o in on}))
histories = st.dictionaries(
    st.sampled_from(list(BOOKS)), st.none() | st.integers(1, 5), max_size=12
)


def passes(book, asked):
    tags = set(book["subjects"].split("; "))
    wanted = {"languages": "language", "formats": "format", "audiences": "audience"}
    return (
        book["available"]
        and all(book[column] in (asked.get(o) or [book[column]]) for o, column in wanted.items())
        and book["authors"] in (asked.get("authors") or AUTHORS)
        and book["authors"] not in asked.get("exclude_authors", ())
        and tags >= set(asked.get("tags", ()))
        and not tags & set(asked.get("exclude_tags", ()))
        and asked.get("min_year", 0) <= book["year"] <= asked.get("max_year", 9999)
        and book["book_id"] in asked.get("only_book_ids", BOOKS)
        and book["book_id"] not in asked.get("exclude_book_ids", ())
        and book["work_id"] not in asked.get("exclude_work_ids", ())
    )


def with_implied_filters(read, asked):
    """`read` maps book ids to ratings."""
    liked = [BOOKS[book] for book, rating in read.items() if rating not in (1, 2)]
    implied = {}
    if asked.get("match_audience", True) and {book["audience"] for book in liked} == {"children"}:
        implied["audiences"] = ["children"]
    if asked.get("match_language", True):
        implied["languages"] = [BOOKS[book]["language"] for book in read]
    return asked | {name: asked.get(name) or values for name, values in implied.items()}


def skips_a_volume(book, before, allowed, asked):
    """Whether an allowed volume lies between the furthest of `before` and this one."""
    if asked.get("skip_volumes") or not asked.get("series_in_order", True) or "series" not in book:
        return False
    reached, available = (
        [other["series_position"] for other in books if other.get("series") == book["series"]]
        for books in (before, allowed)
    )
    return any(max(reached, default=0) < n < book["series_position"] for n in available)


def allowed_books(read, asked):
    passing = [book for book in BOOKS.values() if passes(book, asked)]
    started = {BOOKS[book].get("series") for book in read}

    def skips_ahead(book):
        series = book.get("series")
        volumes = (other for other in passing if series and other.get("series") == series)
        earlier = any(other["series_position"] < book["series_position"] for other in volumes)
        return earlier and series not in started and asked.get("series_in_order", True)

    works = {BOOKS[book]["work_id"] for book in read}
    return [book for book in passing if book["work_id"] not in works and not skips_ahead(book)]


def check_list(answer, read, asked, n):
    listed, allowed = [BOOKS[book] for book in ids(answer)], allowed_books(read, asked)
    works = [book["work_id"] for book in listed]
    assert all(book in allowed for book in listed)
    assert len(set(works)) == len(works) <= n
    by_author = Counter(book["authors"] for book in listed)
    by_series = Counter(book["series"] for book in listed if "series" in book)
    assert max(by_author.values(), default=0) <= asked.get("max_per_author", n)
    assert max(by_series.values(), default=0) <= asked.get("max_per_series", n)
    before = [BOOKS[book] for book in read]
    for book in listed:
        assert not skips_a_volume(book, before, allowed, asked)
        before.append(book)
    if len(listed) < n:
        left = (book for book in allowed if book["work_id"] not in works)
        for book in (book for book in left if not skips_a_volume(book, before, allowed, asked)):
            author_is_full = by_author[book["authors"]] == asked.get("max_per_author")
            assert author_is_full or by_series[book.get("series")] == asked.get("max_per_series")
    scores = [item["score"] for item in answer["items"]]
    assert scores == sorted(scores, reverse=True)
    assert all(item["reason"] for item in answer["items"])


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=50)
@given(read=histories, asked=options, n=st.sampled_from([1, 10, 40, 200]))
def test_lists_keep_the_rules_and_filters(library, model, read, asked, n):
    answer = recommend(library, read, model=model, n=n, **asked)
    check_list(answer, read, with_implied_filters(read, asked), n)
    liked = {BOOKS[book]["title"] for book, rating in read.items() if rating not in (1, 2)}
    for title in {BOOKS[book]["title"] for book in read} - liked:
        assert not any(title in item["reason"] for item in answer["items"])


@pytest.mark.parametrize("model", [None, *MODELS])
@settings(max_examples=15)
@given(book=st.sampled_from(list(BOOKS)), asked=options)
def test_similar_counts_the_book_as_read(library, model, book, asked):
    implied = {"max_per_author": 4} | with_implied_filters({book: None}, asked)
    check_list(similar(library, book, model=model, **asked), [book], implied, 10)


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=15)
@given(read=histories, asked=options, n=st.integers(1, 60))
def test_a_list_is_a_prefix_of_any_longer_one(library, model, read, asked, n):
    whole = recommend(library, read, model=model, n=1000, **asked)["items"]
    assert recommend(library, read, model=model, n=n, **asked)["items"] == whole[:n]


@settings(max_examples=25)
@given(book=st.sampled_from(list(BOOKS)), asked=options, n=st.integers(1, 60))
def test_a_similar_list_is_a_prefix_of_any_longer_one(library, book, asked, n):
    whole = similar(library, book, n=1000, **asked)["items"]
    assert similar(library, book, n=n, **asked)["items"] == whole[:n]


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=15)
@given(read=histories, offered=some([*BOOKS, "no-such-book"], 30))
def test_rerank_returns_every_id_with_rule_breakers_last(library, model, read, offered):
    history = [{"book_id": book, "rating": rating} for book, rating in read.items()]
    items = rerank(library, offered, history=history, model=model)["items"]
    assert sorted(item["book_id"] for item in items) == sorted(offered)
    sound = [item for item in items if not item["flag"]]
    assert items[: len(sound)] == sound
    check_list({"items": sound}, read, {}, len(sound))
    allowed, before = (
        allowed_books(read, {}),
        [BOOKS[book] for book in [*read, *ids({"items": sound})]],
    )
    expected = (
        b for b in allowed if b["book_id"] in offered and not skips_a_volume(b, before, allowed, {})
    )
    assert {item["work_id"] for item in sound} == {book["work_id"] for book in expected}


@pytest.mark.parametrize("model", PERSONAL)
@pytest.mark.parametrize("genre", planted_library.GENRES)
def test_groups_from_one_country_get_the_books_of_their_own_taste(library, model, genre):
    answer = recommend(library, reader_id=f"{genre}-3", model=model, n=5, calibration=0)
    assert answer["model"] == model
    assert all(book.startswith(genre) for book in ids(answer))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("others", [{}, {"romance-3-0": 5, "romance-4-0": 4}])
def test_a_low_rating_ranks_neighbours_below_where_a_high_one_would(library, model, others):
    def place_of_the_sequel(rating):
        books = ids(recommend(library, {"crime-2-0": rating} | others, model=model, n=200))
        return books.index("crime-2-1")

    assert place_of_the_sequel(1) > place_of_the_sequel(5)


@pytest.mark.parametrize("model", MODELS)
def test_an_unknown_reader_gets_a_popular_list_that_says_so(library, model):
    answer = recommend(library, reader_id="nobody", model=model)
    assert (answer["model"], answer["fallback"]) == ("popular", "unknown_reader")
    assert ids(answer) == ids(recommend(library, model="popular"))


@pytest.mark.parametrize("model", MODELS)
def test_no_edition_of_a_read_work_is_offered_even_to_fill_a_list(library, model):
    books = ids(recommend(library, ["crime-0-1-fr"], model=model, n=1000, match_language=False))
    assert "crime-0-2" in books
    assert not {"crime-0-1", "crime-0-1-fr"} & set(books)


@pytest.mark.parametrize("model", MODELS)
def test_a_filter_far_from_the_readers_taste_still_fills_the_list(library, model):
    answer = recommend(
        library, reader_id="crime-3", model=model, tags=["History"], languages=["French"]
    )
    expected = allowed_books([], {"tags": ["history"], "languages": ["fr"]})
    assert set(ids(answer)) == {book["book_id"] for book in expected}


@pytest.mark.parametrize("model", PERSONAL)
def test_rerank_agrees_with_the_list(library, model):
    books = ids(recommend(library, reader_id="fantasy-5", model=model, n=4))
    assert ids(rerank(library, books[::-1], reader_id="fantasy-5", model=model)) == books
