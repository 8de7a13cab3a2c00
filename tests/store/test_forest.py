import lightgbm
import numpy as np
import pytest

from shelfwise.errors import InputError
from shelfwise.forest import Forest
from shelfwise.storage import load, save


def make_data(rng, rows, missing):
    matrix = rng.normal(size=(rows, 6)).astype(np.float32)
    matrix[:, 3] = rng.integers(-2, 3, rows)
    label = matrix[:, 0] * matrix[:, 1] + np.abs(matrix[:, 3]) + rng.normal(size=rows)
    is_missing = rng.random(matrix.shape) < missing
    matrix[is_missing] = np.nan
    return matrix, label + 3 * is_missing[:, 2]


def fit(matrix, label, **params):
    params = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 3, **params}
    return lightgbm.train(params, lightgbm.Dataset(matrix, label), 20)


@pytest.mark.parametrize("leaves", [2, 31, 32, 33, 64])
@pytest.mark.parametrize("missing_in_training", [0, 0.2])
def test_scores_equal_lightgbms(tmp_path, leaves, missing_in_training):
    rng = np.random.default_rng(leaves)
    booster = fit(*make_data(rng, 1500, missing_in_training), num_leaves=leaves)
    save(Forest.of(booster), tmp_path)
    forest = load(Forest, tmp_path)
    for rows in (1, 3, 100, 257, 700):
        matrix, _ = make_data(rng, rows, missing=0.3)
        assert np.array_equal(forest.predict(matrix), booster.predict(matrix, raw_score=True))


def test_values_on_either_side_of_a_threshold_are_split_as_in_lightgbm():
    booster = fit(*make_data(np.random.default_rng(0), 500, 0))
    thresholds = booster.trees_to_dataframe().threshold.dropna().to_numpy(np.float32)
    near = np.concatenate([np.nextafter(thresholds, to) for to in (-np.inf, thresholds, np.inf)])
    matrix = np.repeat(near[np.abs(near) > 1e-30, None], 6, axis=1).astype(np.float32)
    assert np.array_equal(Forest.of(booster).predict(matrix), booster.predict(matrix))


def test_a_model_with_no_splits_gives_its_constant():
    booster = fit(np.zeros((10, 2), np.float32), np.full(10, 4.0))
    assert Forest.of(booster).predict(np.ones((2, 2))).tolist() == [4.0, 4.0]


def test_too_many_leaves_are_refused_with_the_fix():
    booster = fit(*make_data(np.random.default_rng(0), 1500, 0), num_leaves=100)
    with pytest.raises(InputError, match="num_leaves to 64"):
        Forest.of(booster)
