"""The model behind every rating and hit probability, and its error metrics."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.boosting import BoostedTrees, Examples, train_booster
from shelfwise.home.release import Metric
from shelfwise.settings.models import BoostingSettings

_PRIOR_ROWS = 10


@dataclass(frozen=True)
class ModelInputs:
    """A model's columns, in order."""

    names: list[str]
    topics: list[str]
    added: list[int]
    """The columns of the linear baseline. They are in rating points."""

    def terms(self, matrix: Array) -> Array:
        """The `added` columns, with 0 for NaN."""
        terms = matrix.take(self.added, axis=1).astype(float)
        return np.where(np.isnan(terms), 0, terms)

    @cached_property
    def distinct_topics(self) -> list[str]:
        return list(dict.fromkeys(self.topics))

    @cached_property
    def in_topic(self) -> Array:
        """Shape (columns, distinct topics): 1 where the column has the topic."""
        return np.equal.outer(self.topics, self.distinct_topics).astype(np.float32)


@dataclass(frozen=True)
class RatingModel:
    """A linear baseline on `inputs.added`, corrected by boosted trees."""

    inputs: ModelInputs
    intercept: float
    coefficients: list[float]
    """Of the added columns."""
    trees: BoostedTrees
    importance: list[float] = field(default_factory=list)
    """Each input's mean absolute contribution."""

    @classmethod
    def fit(
        cls,
        inputs: ModelInputs,
        training: Examples,
        options: BoostingSettings,
        validation: Examples | None = None,
        **parameters: object,
    ) -> Self:
        terms = inputs.terms(training.matrix)
        coefficients = _baseline_coefficients(terms, training)
        mean = float(np.average(training.labels - terms @ coefficients, weights=training.weights))
        is_binary = parameters.get("objective") == "binary"
        intercept = float(np.log(mean / (1 - mean))) if is_binary else mean
        booster = train_booster(
            training,
            lightgbm_parameters(options, len(training)) | parameters,
            options.trees,
            validation,
            lambda matrix: intercept + inputs.terms(matrix) @ coefficients,
        )
        return cls(inputs, intercept, coefficients.tolist(), BoostedTrees.of(booster, inputs.names))

    def predict(self, matrix: Array) -> Array:
        """A rating, or the log-odds of a hit."""
        return self.baseline(matrix) + self.trees.predict(matrix)

    def probability(self, matrix: Array) -> Array:
        """For a model that was fitted with the binary objective."""
        probabilities: Array = 1 / (1 + np.exp(-self.predict(matrix)))
        return probabilities

    def baseline(self, matrix: Array) -> Array:
        return self.intercept + (self.inputs.terms(matrix) * self.coefficients).sum(axis=1)

    def contributions(self, matrix: Array) -> Array:
        """SHAP values, in the shape of `matrix`. With one constant, they add up to `predict`."""
        booster = self.trees.booster
        values = np.array(booster.predict(matrix, pred_contrib=True, num_threads=1))[:, :-1]
        values[:, self.inputs.added] += self.inputs.terms(matrix) * self.coefficients
        return values

    def with_importance(self, matrix: Array) -> Self:
        values = self.contributions(matrix[sample(len(matrix), 500)])
        return replace(self, importance=np.abs(values).mean(axis=0).tolist())


def lightgbm_parameters(options: BoostingSettings, rows: int) -> dict[str, object]:
    return options.model_dump(exclude={"trees", "max_rows"}) | {
        # With the full minimum, a small catalogue's trees could not split at all.
        "min_data_in_leaf": max(2, min(options.min_data_in_leaf, rows // 20)),
        "force_row_wise": True,
        "feature_pre_filter": False,
    }


def _baseline_coefficients(terms: Array, training: Examples) -> Array:
    """Ridge regression shrunk towards 1. The terms are out-of-fold, so noise gets no weight."""
    weighted = (terms - np.average(terms, axis=0, weights=training.weights)).T * training.weights
    gram = weighted @ terms
    penalty = (_PRIOR_ROWS * np.trace(gram) / len(training) + 1e-9) * np.eye(len(gram))
    offsets = np.linalg.solve(gram + penalty, weighted @ (training.labels - terms.sum(axis=1)))
    weights: Array = np.maximum(1 + offsets, 0)
    return weights


def sample(size: int, at_most: int) -> Array:
    """A random sample of row numbers, sorted and with a fixed seed."""
    return np.sort(np.random.default_rng(0).permutation(size)[:at_most])


def rmse(errors: Array) -> Metric:
    squares = errors**2
    root = float(np.sqrt(squares.mean()))
    standard_error = squares.std() / np.sqrt(len(squares)) / (2 * root) if root else 0
    return Metric(root, float(standard_error), higher_is_better=False)


def error_metrics(errors: Array, labels: Array) -> dict[str, Any]:
    """A row of an evaluation's table."""
    metric = rmse(errors)
    return {
        "rmse": metric.value,
        "standard_error": metric.standard_error,
        "mae": float(np.abs(errors).mean()),
        "r2": float(1 - metric.value**2 / labels.var()) if labels.var() else None,
        "rows": len(errors),
    }
