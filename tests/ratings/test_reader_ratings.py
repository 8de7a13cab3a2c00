import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from shelfwise.ratings.bias_model import GROUPS, BiasModel, ReaderBookPairs, history_features
from shelfwise.ratings.predictions import PredictionBatch, predict_for_readers

NEW_BOOK = {"title": "Driftwood", "authors": "Zed Quill"}


def predicted_rating(predict, snapshot, reader_id, book):
    return predict(snapshot, [book], reader_id=reader_id)[0]["predicted_rating"]


def test_generous_and_harsh_readers_keep_their_own_scale(planted_snapshot, predict):
    harsh, new_reader, generous = (
        predicted_rating(predict, planted_snapshot, r, NEW_BOOK) for r in ("r0", "who", "r1")
    )
    assert harsh == pytest.approx(4, abs=0.5)
    assert generous == pytest.approx(6, abs=0.5)
    assert harsh < new_reader < generous


def test_a_favourite_authors_new_book_is_rated_higher(
    planted_snapshot, predict, planted_books, planted_ratings
):
    read = planted_ratings.merge(planted_books[:1200])
    means = read.groupby(["reader_id", "authors"]).rating.agg(["mean", "size"]).query("size >= 3")
    reader_id, author = means["mean"].idxmax()
    by_favourite = predicted_rating(
        predict, planted_snapshot, reader_id, NEW_BOOK | {"authors": author}
    )
    assert by_favourite > predicted_rating(predict, planted_snapshot, reader_id, NEW_BOOK) + 1.5


def test_the_answer_says_what_was_known(planted_snapshot, predict, planted_books, planted_ratings):
    given_rating = planted_ratings.merge(planted_books[:1200]).iloc[0]
    books = [{"book_id": given_rating.book_id}, NEW_BOOK, {"book_id": "nope"}]
    rated, new, unknown = predict(
        planted_snapshot, books, reader_id=given_rating.reader_id, explain=True
    )
    assert rated["predicted_rating"] == rated["observed_rating"] == given_rating.rating
    assert (new["known_reader"], new["known_work"], new["observed_rating"]) == (True, False, None)
    assert unknown["error"]["code"] == "unknown_book"
    for answer in (rated, new):
        total = sum(part["contribution"] for part in answer["contributions"])
        assert total == pytest.approx(answer["predicted_rating"], abs=1e-9)
    assert not predict(planted_snapshot, [NEW_BOOK], reader_id="who")[0]["known_reader"]


def test_many_readers_at_once_get_what_each_gets_alone(planted_snapshot, predict):
    pairs = [(f"r{n * 37 % 170}", f"b{n * 11 % 90}") for n in range(30)]
    batch = PredictionBatch.of(planted_snapshot, [book for _, book in pairs], None)
    together = predict_for_readers(batch, [reader for reader, _ in pairs])
    assert together == [
        predict(planted_snapshot, [{"book_id": b}], reader_id=r)[0] for r, b in pairs
    ]


code = st.integers(-1, 2)
pair = st.tuples(st.integers(0, 2), *[code] * len(GROUPS), st.sampled_from([1, 3, 5, np.nan]))


def pairs_of(rows):
    table = np.array(rows, float).reshape(-1, len(GROUPS) + 2)
    codes = table[:, :-1].astype(int)
    return ReaderBookPairs(
        codes[:, 0], codes[:, 1:], sparse.csr_array((len(rows), 1)), table[:, -1]
    )


@given(st.lists(pair, max_size=15), st.lists(pair, min_size=1, max_size=5))
def test_a_readers_sums_by_author_equal_a_plain_count(history, queries):
    bias_model = BiasModel(3, *np.zeros((2, len(GROUPS), 4)), np.zeros(1), reader_penalty=2)
    columns = history_features(bias_model, pairs_of(history), pairs_of(queries))
    for n, (reader, _, author, *_) in enumerate(queries):
        read = [row[-1] for row in history if (row[0], row[2]) == (reader, author) and author >= 0]
        rated = [value for value in read if not np.isnan(value)]
        assert (columns["author_read"][n], columns["author_rated"][n]) == (len(read), len(rated))
        np.testing.assert_allclose(columns["author_mean"][n], np.mean(rated) if rated else np.nan)
