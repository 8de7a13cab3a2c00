"""Fitting boosted trees, and measuring them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import lightgbm as lgb
import numpy as np

from shelfwise.arrays import Array
from shelfwise.ratings.model import Inputs, Model
from shelfwise.releases.outcome import Metric
from shelfwise.settings.ratings import Boosting
from shelfwise.trees import Forest

ENOUGH_HELD_OUT = 10
"""Fewer rows than this can neither stop training nor measure it."""


@dataclass(frozen=True)
class Examples:
    matrix: Array
    labels: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> "Examples":
        return Examples(self.matrix[rows], self.labels[rows], self.weights[rows])

    def __add__(self, more: "Examples") -> "Examples":
        return Examples(
            *map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True))
        )


def boost(
    inputs: Inputs,
    training: Examples,
    boosting: Boosting,
    held_out: Examples | None = None,
    categories: Sequence[int] = (),
    **parameters: object,
) -> tuple[lgb.Booster, float]:
    """The trees and the score they start from. With `held_out`, no more trees than help there."""
    mean = float(
        np.average(training.labels - inputs.offset(training.matrix), weights=training.weights)
    )
    start = float(np.log(mean / (1 - mean))) if parameters.get("objective") == "binary" else mean
    parameters = {
        **boosting.model_dump(exclude={"trees", "max_rows"}),
        # Or a small catalogue would have no leaves at all.
        "min_data_in_leaf": max(2, min(boosting.min_data_in_leaf, len(training) // 20)),
        "max_bin": 63,
        "deterministic": True,
        "force_row_wise": True,
        "feature_pre_filter": False,
        "verbosity": -1,
        **parameters,
    }

    def dataset(examples: Examples, reference: lgb.Dataset | None = None) -> lgb.Dataset:
        scores = start + inputs.offset(examples.matrix)
        return lgb.Dataset(
            examples.matrix,
            examples.labels,
            reference,
            examples.weights,
            init_score=scores,
            categorical_feature=list(categories),
        )

    rows = dataset(training)
    if held_out is None or len(held_out) < ENOUGH_HELD_OUT:
        return lgb.train(parameters, rows, boosting.trees), start
    stop = lgb.early_stopping(40, verbose=False)
    checks = [dataset(held_out, rows)]
    return lgb.train(parameters, rows, boosting.trees, checks, callbacks=[stop]), start


def fit(
    inputs: Inputs,
    training: Examples,
    boosting: Boosting,
    held_out: Examples | None = None,
    **parameters: object,
) -> Model:
    booster, start = boost(inputs, training, boosting, held_out, (), **parameters)
    return Model(inputs, start, Forest.of(booster), booster.model_to_string())


def with_importance(model: Model, matrix: Array) -> Model:
    shares = model.contributions(matrix[sample(len(matrix), 500)])
    return replace(model, importance=np.abs(shares).mean(axis=0).tolist())


def sample(size: int, at_most: int) -> Array:
    """Row numbers in order, the same on every run."""
    return np.sort(np.random.default_rng(0).permutation(size)[:at_most])


def rmse(errors: Array) -> Metric:
    squares = errors**2
    root = float(np.sqrt(squares.mean()))
    standard_error = squares.std() / np.sqrt(len(squares)) / (2 * root) if root else 0
    return Metric(root, float(standard_error), higher_is_better=False)


def r_squared(errors: Array, labels: Array) -> float | None:
    return float(1 - (errors**2).mean() / labels.var()) if labels.var() else None
