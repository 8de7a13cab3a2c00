import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfwise.books.description import describe
from shelfwise.ratings.books import BookRater
from shelfwise.ratings.predictions import PredictionBatch
from shelfwise.store.offline import HistoricalFeatures

COUNTS = ["ratings_count", "text_reviews_count"]


@pytest.fixture(scope="module")
def new_books(planted_books):
    return planted_books[1200:].reset_index(drop=True)


def test_new_books_are_predicted_from_author_and_tags(planted_snapshot, predict, new_books):
    for books in (new_books, new_books.drop(columns=COUNTS)):
        answers = pd.DataFrame(predict(planted_snapshot, books))
        assert not answers.known_work.any()
        assert answers.book_id.equals(new_books.book_id)
        errors = answers.predicted_rating - new_books.average_rating
        assert np.sqrt((errors**2).mean()) < 0.7 * new_books.average_rating.std()


def test_intervals_cover_about_four_new_books_in_five(planted_snapshot, predict, new_books):
    for books in (new_books, new_books.drop(columns=COUNTS)):
        answers = pd.DataFrame(predict(planted_snapshot, books))
        assert 0.73 < new_books.average_rating.between(answers.low, answers.high).mean() < 0.88


def test_intervals_widen_as_less_is_known(planted_snapshot, predict, new_books):
    book = {
        "title": "Driftwood",
        "authors": new_books.authors[0],
        "subjects": ["Poetry"],
        "pages": 200,
    }
    with_count = book | {"ratings_count": 5000}
    answers = predict(
        planted_snapshot, [{"book_id": "b0"}, with_count, book, {"title": "Driftwood"}]
    )
    widths = [answer["high"] - answer["low"] for answer in answers]
    assert widths == sorted(set(widths))


def test_a_popular_authors_next_book_is_likelier_to_be_a_hit(
    planted_snapshot, predict, planted_books, new_books
):
    probabilities = pd.DataFrame(predict(planted_snapshot, new_books)).hit_probability
    hit = new_books.ratings_count > planted_books.ratings_count[:1200].quantile(0.75)
    assert probabilities[hit].mean() > probabilities[~hit].mean() + 0.3
    assert probabilities.equals(
        pd.DataFrame(predict(planted_snapshot, new_books.drop(columns=COUNTS))).hit_probability
    )


def test_online_and_historical_features_and_predictions_are_equal(planted_snapshot, predict):
    rater, index = planted_snapshot.cached(BookRater.load), planted_snapshot.index
    books = np.random.default_rng(0).choice(len(index.books), 1000, replace=False)
    keys = index.keys_of_books(books)
    offline = HistoricalFeatures(planted_snapshot.release)
    for features in (rater.columns.features, "rating_plain,rating_aggregates"):
        online = planted_snapshot.features.matrix(features, keys)
        np.testing.assert_array_equal(online, offline.matrix(features, keys))
    expected = rater.rate(offline.matrix(rater.columns.features, keys))
    answers = pd.DataFrame(
        predict(planted_snapshot, [{"book_id": text} for text in index.books.take(books)])
    )
    for name, values in expected._asdict().items():
        np.testing.assert_array_equal(answers[name], values.round(4))


def test_a_described_copy_has_the_features_of_the_catalogues_book(planted_snapshot, planted_books):
    rows = planted_books[1:100].drop(columns="book_id").to_dict("records")
    features = planted_snapshot.cached(BookRater.load).columns.features
    copies = PredictionBatch.of(planted_snapshot, [None] * len(rows), lambda n: describe(rows[n]))
    originals = planted_snapshot.index.keys_of_books(
        planted_snapshot.index.books.rows(planted_books.book_id[1:100])
    )
    np.testing.assert_array_equal(
        copies.matrix(features), planted_snapshot.features.matrix(features, originals)
    )


@settings(max_examples=10)
@given(st.lists(st.integers(1150, 1250), min_size=2, max_size=40), st.randoms())
def test_a_book_has_one_value_alone_in_a_batch_or_reordered(
    planted_snapshot, predict, planted_books, rows, random
):
    batch = planted_books.iloc[rows]
    together = predict(planted_snapshot, batch)
    assert together == [predict(planted_snapshot, planted_books.iloc[[row]])[0] for row in rows]
    assert together == predict(planted_snapshot, batch[random.sample(list(batch), batch.shape[1])])


def test_a_new_author_or_publisher_has_missing_features(planted_snapshot):
    features = f"{planted_snapshot.cached(BookRater.load).columns.features},rating_aggregates"
    books = [{"title": "Driftwood", "authors": "Zed Quill", "publisher": "Nowhere Else"}]
    matrix = PredictionBatch.of(planted_snapshot, [None], lambda n: describe(books[n])).matrix(
        features
    )
    values = dict(zip(planted_snapshot.features.columns(features), matrix[0], strict=True))
    known = {name for name, value in values.items() if not np.isnan(value)}
    assert known == {"book:title_length", "book:contributor_count"}


def test_a_new_work_has_the_track_record_of_all_its_authors_works(planted_snapshot, planted_books):
    known = planted_books[:1200]
    by_author = known[known.authors == known.authors[0]]
    book = describe({"title": "Driftwood", "authors": known.authors[0]})
    batch = PredictionBatch.of(planted_snapshot, [None], lambda _: book)
    share, works, *_ = batch.matrix("work_track_record")[0]
    assert works == len(by_author)
    assert share == pytest.approx(
        (by_author.ratings_count > known.ratings_count.quantile(0.75)).mean()
    )


def test_a_new_edition_of_a_well_known_work_gets_its_rating(
    planted_snapshot, predict, planted_books
):
    most_rated = planted_books.loc[planted_books.ratings_count[:1200].idxmax()]
    [answer] = predict(
        planted_snapshot, [{"title": most_rated.title, "authors": most_rated.authors, "pages": 12}]
    )
    assert answer["known_work"]
    assert answer["observed_count"] == most_rated.ratings_count
    assert answer["predicted_rating"] == pytest.approx(most_rated.average_rating, abs=0.005)


def test_a_book_with_two_ratings_is_shrunk_towards_the_estimate(
    planted_snapshot, predict, planted_books
):
    for answer in predict(
        planted_snapshot, planted_books[:1200].query("ratings_count == 2")[["book_id"]]
    ):
        expected = (2 * answer["observed_rating"] + 5 * answer["estimate"]) / 7
        assert answer["predicted_rating"] == pytest.approx(expected, abs=1e-3)


def test_contributions_are_named_and_add_up(planted_snapshot, predict, planted_books):
    for answer in predict(planted_snapshot, planted_books[1190:1210], explain=True):
        parts = {part["name"]: part for part in answer["contributions"]}
        total = sum(part["contribution"] for part in parts.values())
        assert total == pytest.approx(answer["predicted_rating"], abs=1e-9)
        assert 3.5 < parts["Typical rating"]["contribution"] < 4.1
        assert ("The work's own ratings" in parts) == answer["known_work"]
        poetry = "Poetry" in planted_books.set_index("book_id").subjects[answer["book_id"]]
        assert (parts["Tags"]["contribution"] > 0) == poetry
        assert "work_tags:subjects_x" in parts["Tags"]["features"]


def test_an_isbn_alone_identifies_a_catalogue_book(planted_snapshot, predict):
    by_isbn, by_id, other = predict(
        planted_snapshot,
        [{"isbn": "978-0-00-000000-2"}, {"book_id": "b0"}, {"isbn": "9780000000019"}],
    )
    assert by_isbn == by_id | {"book_id": None}
    assert not other["known_work"]


def test_an_unknown_id_does_not_fail_the_batch(planted_snapshot, predict):
    books = [{"book_id": "nope"}, {"book_id": "b7"}, {"book_id": "nope", "title": "Nope"}, {}]
    unknown, known, described, empty = predict(planted_snapshot, books, explain=True)
    assert unknown["error"]["code"] == empty["error"]["code"] == "unknown_book"
    assert unknown["predicted_rating"] is None
    assert known["known_work"]
    assert (described["book_id"], described["known_work"]) == ("nope", False)
