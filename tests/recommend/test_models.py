"""The models' arithmetic, against examples worked out here and against scipy."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from shelfwise.arrays import top_k
from shelfwise.catalogue.interactions import History, Interactions
from shelfwise.recommend.data import TrainingData
from shelfwise.recommend.history import DAY, WeightedHistory
from shelfwise.recommend.models.item_item import fit_ease
from shelfwise.recommend.models.popular import Popular
from shelfwise.recommend.models.user_knn import UserKnn
from shelfwise.recommend.ranking.features import GroupFeatures
from shelfwise.settings.models import RecommendationSettings
from shelfwise.sparse import CsrMatrix

SETTINGS = RecommendationSettings()
STARS = (1, 5)
_ = np.nan


def interactions(table, times=None):
    """From a table of readers by works, in which 0 is read but not rated."""
    table = np.array(table, float)
    readers, works = np.nonzero(~np.isnan(table))
    ratings = np.where(table[readers, works] > 0, table[readers, works], np.nan)
    times = np.full(len(works), np.nan) if times is None else np.array(times, float)
    return Interactions(readers, works, ratings, times, table.shape, STARS)


def training_data(table, times=None, **settings):
    """With only the parts that the models under test read."""
    items = SimpleNamespace(popularity=SimpleNamespace(ratings_count=np.zeros(len(table[0]))))
    settings = RecommendationSettings(**settings)
    return TrainingData(None, None, interactions(table, times), None, None, items, settings)


def knn(table, **options):
    return UserKnn.fit(training_data(table, user_knn=options))


def predicted_ratings(model, *works):
    return model.item_fields(READER, np.array(works))["predicted_rating"]


RATINGS = [
    [5, 5, 2, _],  # mean 4
    [5, _, 4, 3],  # mean 4
    [_, _, 5, 5],  # shares nothing with the reader below
]
READER = WeightedHistory.weigh(History.of([0, 1], [5, 3]), STARS, SETTINGS)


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
    assert predicted_ratings(model, 2, 3) == pytest.approx(expected, rel=1e-5)


def test_user_knn_takes_only_so_many_neighbours():
    assert predicted_ratings(knn(RATINGS, neighbours=1), 2) == pytest.approx(2)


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
    weights, scales = fit_ease(sparse.csr_array(matrix), 5)
    assert np.all(np.abs(weights * scales[:, None] - exact) <= 0.501 * scales[:, None])


def popular_scores(table, times=None, by="rating_sum"):
    return list(Popular.fit(training_data(table, times, popular_by=by)).scores)


def test_popular_sums_ratings_or_counts_readers_and_favours_recent_events():
    assert popular_scores([[5, 0], [4, 2], [_, 0]]) == [9, 2]
    assert popular_scores([[5, 0], [4, 2], [_, 0]], by="readers") == [2, 3]
    assert popular_scores([[0, 0], [_, 0]]) == [1, 2]
    assert popular_scores([[4, 3]], times=[0, 365 * DAY]) == [2, 3]


@given(st.integers(0, 10**6), st.sampled_from([1, 7, 64, 5000]), st.integers(0, 12))
def test_summing_rows_is_a_matrix_product(seed, width, count):
    rng = np.random.default_rng(seed)
    matrix = sparse.random_array((20, width), density=min(1, 6 / width), rng=rng, format="csr")
    rows, weights = rng.integers(20, size=count), rng.normal(size=count)
    csr, expected = CsrMatrix.of(matrix), weights @ matrix[rows].toarray()
    sums = csr.sum_rows(rows, weights)
    assert sums.at(np.arange(width)) == pytest.approx(expected, abs=1e-5)
    assert csr.dot(np.arange(20), sums) == pytest.approx(matrix @ expected, abs=1e-4)


@given(st.lists(st.integers(0, 5), max_size=30), st.integers(1, 35))
def test_a_short_ranking_is_the_start_of_a_longer_one(scores, count):
    expected = sorted(range(len(scores)), key=lambda place: -scores[place])
    assert list(top_k(np.array(scores, float), count)) == expected[:count]


def test_group_features_measure_the_distance_to_the_volumes_already_read():
    series = np.array([0, 0, 0, 0, 1, -1, -1], np.int32)
    positions = np.array([1, 2, 4, 7, 1, _, _], np.float32)
    history = WeightedHistory.weigh(History.of([3, 0, 5]), STARS, SETTINGS)
    features = GroupFeatures.of(history, np.array([1, 2, 4, 6]), series, positions)
    np.testing.assert_equal(features.size, [2, 2, 0, 0])
    np.testing.assert_equal(features.gap_before, [1, 3, _, _])
    np.testing.assert_equal(features.gap_after, [5, 3, _, _])
