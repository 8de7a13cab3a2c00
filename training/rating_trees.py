"""Fitting boosted trees, and measuring them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import lightgbm as lgb
import numpy as np

from shelfwise.arrays import Array
from shelfwise.ratings.model import Inputs, Model
from shelfwise.releases.outcome import Metric
from shelfwise.settings.ratings import Boosting
from shelfwise.trees import Forest

ENOUGH_HELD_OUT = 10
"""Fewer rows than this can neither stop training nor measure it."""
_PATIENCE = 30
_PRIOR_ROWS = 10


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


def fit(
    inputs: Inputs,
    training: Examples,
    boosting: Boosting,
    held_out: Examples | None = None,
    **parameters: object,
) -> Model:
    """With `held_out`, there are no more trees than help there."""
    terms = inputs.terms(training.matrix)
    weights = _term_weights(terms, training)
    mean = float(np.average(training.labels - terms @ weights, weights=training.weights))
    start = float(np.log(mean / (1 - mean))) if parameters.get("objective") == "binary" else mean

    def baseline(matrix: Array) -> Array:
        scores: Array = start + inputs.terms(matrix) @ weights
        return scores

    booster = boost(training, baseline, boosting, held_out, (), **parameters)
    return Model(inputs, start, weights.tolist(), Forest.of(booster), booster.model_to_string())


def boost(
    training: Examples,
    baseline: Callable[[Array], Array],
    boosting: Boosting,
    held_out: Examples | None,
    categories: Sequence[int],
    **parameters: object,
) -> lgb.Booster:
    """Trees that correct `baseline`."""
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
        return lgb.Dataset(
            examples.matrix,
            examples.labels,
            reference,
            examples.weights,
            init_score=baseline(examples.matrix),
            categorical_feature=list(categories),
        )

    rows = dataset(training)
    if held_out is None or len(held_out) < ENOUGH_HELD_OUT:
        return lgb.train(parameters, rows, boosting.trees)
    stop = lgb.early_stopping(_PATIENCE, verbose=False)
    return lgb.train(parameters, rows, boosting.trees, [dataset(held_out, rows)], callbacks=[stop])


def _term_weights(terms: Array, training: Examples) -> Array:
    """Least squares, drawn towards 1. The terms are out-of-fold, so mere noise gets no weight."""
    weighted = (terms - np.average(terms, axis=0, weights=training.weights)).T * training.weights
    gram = weighted @ terms
    pull = (_PRIOR_ROWS * np.trace(gram) / len(training) + 1e-9) * np.eye(len(gram))
    change = np.linalg.solve(gram + pull, weighted @ (training.labels - terms.sum(axis=1)))
    weights: Array = np.maximum(1 + change, 0)
    return weights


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


def accuracy(errors: Array, labels: Array) -> dict[str, Any]:
    """A row of an evaluation's table."""
    metric = rmse(errors)
    return {
        "rmse": metric.value,
        "standard_error": metric.standard_error,
        "mae": float(np.abs(errors).mean()),
        "r2": float(1 - metric.value**2 / labels.var()) if labels.var() else None,
        "rows": len(errors),
    }
