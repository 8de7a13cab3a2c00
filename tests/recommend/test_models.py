"""The models' arithmetic, against examples worked out here and against scipy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fit_readers import fit_ease, fit_popular, fit_user_knn
from readings import Readings
from shelfwise.catalogue.reader import Reader
from shelfwise.recommend.kin import Kin
from shelfwise.recommend.links import Links, highest
from shelfwise.recommend.taste import DAY, Taste
from shelfwise.settings.recommendations import RecommendationSettings

SETTINGS = RecommendationSettings()
STARS = (1, 5)
_ = np.nan


def readings(table, times=None):
    """From a table of readers by works, in which 0 is read but not rated."""
    table = np.array(table, float)
    readers, works = np.nonzero(~np.isnan(table))
    ratings = np.where(table[readers, works] > 0, table[readers, works], np.nan)
    times = np.full(len(works), np.nan) if times is None else np.array(times, float)
    return Readings(readers, works, ratings, times, table.shape, STARS)


def knn(table, **options):
    return fit_user_knn(readings(table), RecommendationSettings(user_knn=options))


RATINGS = [
    [5, 5, 2, _],  # mean 4
    [5, _, 4, 3],  # mean 4
    [_, _, 5, 5],  # shares nothing with the reader below
]
READER = Taste.of(Reader.of([0, 1], [5, 3]), STARS, SETTINGS)


def test_user_knn_matches_a_worked_example():
    # Five stars weigh 1.2, four 1.0, three 0.8 and two -0.2.
    first = (1.2 * 1.2 + 0.8 * 1.2) / np.hypot(1.2, 0.8) / np.sqrt(1.2**2 + 1.2**2 + 0.2**2)
    second = 1.2 * 1.2 / np.hypot(1.2, 0.8) / np.sqrt(1.2**2 + 1.0**2 + 0.8**2)
    model = knn(RATINGS)
    neighbours, similarities = model.nearest(READER)
    assert list(neighbours) == [0, 1]
    assert similarities == pytest.approx([first, second], rel=1e-5)
    # The reader's mean is 4. Both neighbours rated work 2, and only the second rated work 3.
    expected = [4 + (first * (2 - 4) + second * (4 - 4)) / (first + second), 4 + (3 - 4)]
    assert model.predicted_ratings(READER, np.array([2, 3])) == pytest.approx(expected, rel=1e-5)


def test_user_knn_takes_only_so_many_neighbours():
    assert knn(RATINGS, neighbours=1).predicted_ratings(READER, np.array([2])) == pytest.approx(2)


def test_the_classic_recipe_keeps_only_keen_readers_and_well_read_books():
    table = np.full((130, 130), 4.0)
    table[100:, 20:] = table[20:, 110:] = _
    table[:100, :100] = np.random.default_rng(0).integers(3, 6, (100, 100))
    model = knn(table, min_ratings_per_reader=100, min_ratings_per_book=100)
    assert model.nearest(READER)[0].max() < 100
    assert list(model.score(READER, np.array([50, 120])) > 0) == [True, False]
    assert knn(RATINGS, min_ratings_per_reader=100, min_ratings_per_book=100) is None


def test_ease_in_one_byte_is_the_closed_form():
    matrix = (np.random.default_rng(0).random((60, 12)) < 0.3).astype(np.float32)
    inverse = np.linalg.inv(matrix.T @ matrix + 5 * np.eye(12))
    exact = np.eye(12) - inverse / inverse.diagonal()
    weights, steps = fit_ease(sparse.csr_array(matrix), 5)
    assert np.all(np.abs(weights * steps[:, None] - exact) <= 0.501 * steps[:, None])


def popular_scores(table, times=None, by="rating_sum"):
    class Index:
        book_keys = {"work_id": np.arange(2)}  # noqa: RUF012

    books = pd.DataFrame({"ratings_count": [_, _]})
    return list(
        fit_popular(
            readings(table, times), books, Index, SETTINGS.model_copy(update={"popular_by": by})
        ).scores
    )


def test_popular_sums_ratings_or_counts_readers_and_favours_recent_events():
    assert popular_scores([[5, 0], [4, 2], [_, 0]]) == [9, 2]
    assert popular_scores([[5, 0], [4, 2], [_, 0]], by="readers") == [2, 3]
    assert popular_scores([[0, 0], [_, 0]]) == [1, 2]
    assert popular_scores([[4, 3]], times=[0, 365 * DAY]) == [2, 3]


@given(st.integers(0, 10**6), st.sampled_from([1, 7, 64, 5000]), st.integers(0, 12))
def test_spreading_is_a_matrix_product(seed, width, count):
    rng = np.random.default_rng(seed)
    matrix = sparse.random_array((20, width), density=min(1, 6 / width), rng=rng, format="csr")
    rows, weights = rng.integers(20, size=count), rng.normal(size=count)
    links, expected = Links.of(matrix), weights @ matrix[rows].toarray()
    tally = links.spread(rows, weights)
    assert tally.at(np.arange(width)) == pytest.approx(expected, abs=1e-5)
    assert links.match(np.arange(20), tally) == pytest.approx(matrix @ expected, abs=1e-4)


@given(st.lists(st.integers(0, 5), max_size=30), st.integers(1, 35))
def test_a_short_ranking_is_the_start_of_a_longer_one(scores, count):
    expected = sorted(range(len(scores)), key=lambda place: -scores[place])
    assert list(highest(np.array(scores, float), count)) == expected[:count]


def test_kin_measures_the_way_to_the_volumes_already_read():
    series = np.array([0, 0, 0, 0, 1, -1, -1], np.int32)
    positions = np.array([1, 2, 4, 7, 1, _, _], np.float32)
    taste = Taste.of(Reader.of([3, 0, 5]), STARS, SETTINGS)
    kin = Kin.of(taste, np.array([1, 2, 4, 6]), series, positions)
    np.testing.assert_equal(kin.count, [2, 2, 0, 0])
    np.testing.assert_equal(kin.behind, [1, 3, _, _])
    np.testing.assert_equal(kin.ahead, [5, 3, _, _])
