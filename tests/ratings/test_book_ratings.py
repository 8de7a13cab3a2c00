import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfwise.books.description import describe
from shelfwise.ratings.batch import PredictionBatch
from shelfwise.ratings.books import BookRater
from shelfwise.store.offline import HistoricalFeatures

COUNTS = ["ratings_count", "text_reviews_count"]


@pytest.fixture(scope="module")
def new(shelf):
    return shelf[1200:].reset_index(drop=True)


def test_new_books_are_told_apart_by_author_and_tags(planted, ask, new):
    for books in (new, new.drop(columns=COUNTS)):
        answers = pd.DataFrame(ask(planted, books))
        assert not answers.known_work.any()
        assert answers.book_id.equals(new.book_id)
        errors = answers.predicted_rating - new.average_rating
        assert np.sqrt((errors**2).mean()) < 0.7 * new.average_rating.std()


def test_intervals_cover_about_four_new_books_in_five(planted, ask, new):
    for books in (new, new.drop(columns=COUNTS)):
        answers = pd.DataFrame(ask(planted, books))
        assert 0.73 < new.average_rating.between(answers.low, answers.high).mean() < 0.88


def test_intervals_widen_as_less_is_known(planted, ask, new):
    book = {"title": "Driftwood", "authors": new.authors[0], "subjects": ["Poetry"], "pages": 200}
    counted = book | {"ratings_count": 5000}
    answers = ask(planted, [{"book_id": "b0"}, counted, book, {"title": "Driftwood"}])
    widths = [answer["high"] - answer["low"] for answer in answers]
    assert widths == sorted(set(widths))


def test_a_selling_authors_next_book_is_likelier_to_be_a_hit(planted, ask, shelf, new):
    chances = pd.DataFrame(ask(planted, new)).hit_probability
    hit = new.ratings_count > shelf.ratings_count[:1200].quantile(0.75)
    assert chances[hit].mean() > chances[~hit].mean() + 0.3
    assert chances.equals(pd.DataFrame(ask(planted, new.drop(columns=COUNTS))).hit_probability)


def test_online_and_historical_features_and_predictions_are_equal(planted, ask):
    rater, index = planted.loaded(BookRater.load), planted.index
    books = np.random.default_rng(0).choice(len(index.books), 1000, replace=False)
    keys = index.of_books(books)
    offline = HistoricalFeatures(planted.release)
    for features in (rater.columns.features, "rating_plain,rating_aggregates"):
        online = planted.features.matrix(features, keys)
        np.testing.assert_array_equal(online, offline.matrix(features, keys))
    expected = rater.rate(offline.matrix(rater.columns.features, keys))
    answers = pd.DataFrame(ask(planted, [{"book_id": text} for text in index.books.take(books)]))
    for name, values in expected._asdict().items():
        np.testing.assert_array_equal(answers[name], values.round(4))


def test_a_described_copy_has_the_features_of_the_catalogues_book(planted, shelf):
    rows = shelf[1:100].drop(columns="book_id").to_dict("records")
    features = planted.loaded(BookRater.load).columns.features
    copies = PredictionBatch.of(planted, [None] * len(rows), lambda n: describe(rows[n]))
    originals = planted.index.of_books(planted.index.books.rows(shelf.book_id[1:100]))
    np.testing.assert_array_equal(
        copies.matrix(features), planted.features.matrix(features, originals)
    )


@settings(max_examples=10)
@given(st.lists(st.integers(1150, 1250), min_size=2, max_size=40), st.randoms())
def test_a_book_has_one_value_alone_in_a_batch_or_reordered(planted, ask, shelf, rows, random):
    batch = shelf.iloc[rows]
    together = ask(planted, batch)
    assert together == [ask(planted, shelf.iloc[[row]])[0] for row in rows]
    assert together == ask(planted, batch[random.sample(list(batch), batch.shape[1])])


def test_a_new_author_or_publisher_is_missing_and_never_another(planted):
    features = f"{planted.loaded(BookRater.load).columns.features},rating_aggregates"
    books = [{"title": "Driftwood", "authors": "Zed Quill", "publisher": "Nowhere Else"}]
    matrix = PredictionBatch.of(planted, [None], lambda n: describe(books[n])).matrix(features)
    values = dict(zip(planted.features.columns(features), matrix[0], strict=True))
    known = {name for name, value in values.items() if not np.isnan(value)}
    assert known == {"book:title_length", "book:contributor_count"}


def test_a_new_work_has_the_record_of_all_its_authors_works(planted, shelf):
    known = shelf[:1200]
    own = known[known.authors == known.authors[0]]
    book = describe({"title": "Driftwood", "authors": known.authors[0]})
    share, works, *_ = PredictionBatch.of(planted, [None], lambda _: book).matrix(
        "work_track_record"
    )[0]
    assert works == len(own)
    assert share == pytest.approx((own.ratings_count > known.ratings_count.quantile(0.75)).mean())


def test_a_new_edition_of_a_well_known_work_gets_its_rating(planted, ask, shelf):
    famous = shelf.loc[shelf.ratings_count[:1200].idxmax()]
    [answer] = ask(planted, [{"title": famous.title, "authors": famous.authors, "pages": 12}])
    assert answer["known_work"]
    assert answer["observed_count"] == famous.ratings_count
    assert answer["predicted_rating"] == pytest.approx(famous.average_rating, abs=0.005)


def test_a_book_with_two_ratings_is_not_judged_by_them_alone(planted, ask, shelf):
    for answer in ask(planted, shelf[:1200].query("ratings_count == 2")[["book_id"]]):
        expected = (2 * answer["observed_rating"] + 5 * answer["estimate"]) / 7
        assert answer["predicted_rating"] == pytest.approx(expected, abs=1e-3)


def test_contributions_are_named_and_add_up(planted, ask, shelf):
    for answer in ask(planted, shelf[1190:1210], explain=True):
        parts = {part["name"]: part for part in answer["contributions"]}
        total = sum(part["contribution"] for part in parts.values())
        assert total == pytest.approx(answer["predicted_rating"], abs=1e-9)
        assert 3.5 < parts["Typical rating"]["contribution"] < 4.1
        assert ("The work's own ratings" in parts) == answer["known_work"]
        poetry = "Poetry" in shelf.set_index("book_id").subjects[answer["book_id"]]
        assert (parts["Tags"]["contribution"] > 0) == poetry
        assert "work_tags:subjects_x" in parts["Tags"]["features"]


def test_an_isbn_alone_names_a_catalogue_book(planted, ask):
    by_isbn, by_id, other = ask(
        planted, [{"isbn": "978-0-00-000000-2"}, {"book_id": "b0"}, {"isbn": "9780000000019"}]
    )
    assert by_isbn == by_id | {"book_id": None}
    assert not other["known_work"]


def test_an_unknown_id_fails_alone(planted, ask):
    books = [{"book_id": "nope"}, {"book_id": "b7"}, {"book_id": "nope", "title": "Nope"}, {}]
    unknown, known, described, empty = ask(planted, books, explain=True)
    assert unknown["error"]["code"] == empty["error"]["code"] == "unknown_book"
    assert unknown["predicted_rating"] is None
    assert known["known_work"]
    assert (described["book_id"], described["known_work"]) == ("nope", False)
