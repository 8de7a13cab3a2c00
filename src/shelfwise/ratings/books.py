"""A book's average rating: the model's estimate, its interval, and the work's own ratings."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.boosting import require_inputs
from shelfwise.errors import ModelUnavailableError
from shelfwise.features.editions import shrinkage_weight
from shelfwise.features.roles import Holds, holds
from shelfwise.home.layout import FeatureLayout
from shelfwise.home.release import Release
from shelfwise.ratings.model import ModelInputs, RatingModel
from shelfwise.storage import load

FOLDER = "book_rating"
AVERAGE, COUNT = "work:average_rating", "work:ratings_count"
DEFAULT_ESTIMATE_WEIGHT = 5.0
"""For a catalogue in which too few works have several rated editions to fit the weight."""
_NO_COUNT_COVARIATE = 3


def variance_covariates(inputs: ModelInputs, matrix: Array, counts: Array) -> Array:
    """The design matrix of a linear model of the squared error. `counts` may hold NaN.

    Its columns are 1, 1/count, 1/sqrt(count), whether the count is missing, and, for each topic,
    whether all of its features are missing.
    """
    no_count = np.isnan(counts)
    inverse = np.where(no_count, 0, 1 / np.fmax(counts, 1))
    no_topic = ~np.isnan(matrix) @ inputs.in_topic == 0
    return np.column_stack([np.ones(len(inverse)), inverse, np.sqrt(inverse), no_count, no_topic])


@dataclass(frozen=True)
class Intervals:
    variances: Array
    """The non-negative coefficient of each of the `variance_covariates`."""
    quantiles: Array
    """(low, high) in standard deviations: a row for books with counts, and one for the rest."""

    def margins(self, covariates: Array) -> Array:
        """What to add to each estimate for its low and its high end."""
        deviations = np.sqrt((covariates * self.variances).sum(axis=1, keepdims=True))
        no_count = covariates[:, _NO_COUNT_COVARIATE].astype(np.intp)
        return deviations * self.quantiles[no_count]


@dataclass(frozen=True)
class BookColumns:
    """The columns of the one matrix that holds the book models' inputs and the label."""

    features: str
    positions: dict[str, int]
    """The column of each "view:feature"."""
    counts: list[int]
    """The columns of the features that are tagged Holds.COUNTS."""

    @classmethod
    def of(cls, layout: FeatureLayout, features: str) -> Self:
        features = f"{features},observed_rating"
        fields = layout.resolve(features)
        positions = {field.ref: column for column, field in enumerate(fields)}
        return cls(
            features, positions, [positions[f.ref] for f in fields if holds(f) == Holds.COUNTS]
        )

    def observed(self, matrix: Array) -> tuple[Array, Array]:
        """Each work's average rating and its count of ratings. An unrated work has neither."""
        average, count = matrix[:, [self.positions[AVERAGE], self.positions[COUNT]]].astype(float).T
        return average, np.where(np.isnan(average) & (count == 0), np.nan, count)

    def without_counts(self, matrix: Array, rows: Array | slice = slice(None)) -> Array:
        """A copy in which the count features of `rows` are missing, as before publication."""
        masked = matrix.copy()
        masked[np.arange(len(matrix))[rows, None], self.counts] = np.nan
        return masked

    def inputs(self, matrix: Array, names: list[str]) -> Array:
        """The named columns. A work with no ratings is treated as unpublished: it has no counts."""
        unrated = ~(matrix[:, self.positions[COUNT]] > 0)
        masked = self.without_counts(matrix, unrated) if unrated.any() else matrix
        return masked.take([self.positions[name] for name in names], axis=1)


class BookRatings(NamedTuple):
    """One value for each book."""

    predicted_rating: Array
    low: Array
    high: Array
    estimate: Array
    observed_rating: Array
    observed_count: Array
    hit_probability: Array


@dataclass(frozen=True)
class BookRater:
    features: str
    columns: BookColumns
    rating: RatingModel
    hit: RatingModel | None
    intervals: Intervals
    limits: tuple[float, float]
    """The lowest and highest average rating in training."""
    estimate_weight: float

    @classmethod
    def load(cls, release: Release) -> Self:
        folder = release.model(FOLDER)
        if not folder.exists():
            raise ModelUnavailableError(
                "This release cannot predict a book's rating. Build it, with training, from a "
                "catalogue that has average ratings or readers' ratings."
            )
        rater = load(cls, folder)
        # The release may declare the features in another order than the one it was trained in.
        rater = replace(rater, columns=BookColumns.of(release.layout, rater.features))
        for model in filter(None, (rater.rating, rater.hit)):
            require_inputs("model of a book's rating", model.inputs.names, rater.columns.positions)
        return rater

    def rate(self, matrix: Array) -> BookRatings:
        """`matrix` has a row for each book, and the columns of `columns.features`."""
        average, count = self.columns.observed(matrix)
        inputs = self.columns.inputs(matrix, self.rating.inputs.names)
        estimate = self.rating.predict(inputs).clip(*self.limits)

        rated = ~np.isnan(average)
        predicted = shrink(estimate, average, count, self.estimate_weight)
        # A small fitted weight must not make an average of a few ratings seem certain.
        weight = rated * shrinkage_weight(count, max(self.estimate_weight, DEFAULT_ESTIMATE_WEIGHT))
        # A rated work's interval is for its average after many more ratings: an infinite count.
        covariates = variance_covariates(self.rating.inputs, inputs, np.where(rated, np.inf, count))
        low, high = predicted + self.intervals.margins(covariates).T * np.sqrt(1 - weight)
        return BookRatings(
            predicted_rating=predicted,
            low=np.minimum(np.maximum(low, self.limits[0]), predicted),
            high=np.maximum(np.minimum(high, self.limits[1]), predicted),
            estimate=estimate,
            observed_rating=average,
            observed_count=np.where(rated, count, np.nan),
            hit_probability=self._hit_probability(matrix),
        )

    def importance(self) -> list[dict[str, Any]]:
        """Each input's mean absolute contribution in training, in rating points, highest first."""
        inputs = self.rating.inputs
        rows = zip(self.rating.importance, inputs.names, inputs.topics, strict=True)
        return [
            {"feature": name, "topic": topic, "importance": value}
            for value, name, topic in sorted(rows, reverse=True)
        ]

    def _hit_probability(self, matrix: Array) -> Array:
        if self.hit is None:
            return np.full(len(matrix), np.nan)
        return self.hit.probability(self.columns.inputs(matrix, self.hit.inputs.names))


def shrink(estimate: Array, average: Array, count: Array, estimate_weight: float) -> Array:
    """The Bayesian average: `average` of `count` ratings, shrunk towards the model's estimate."""
    rated = ~np.isnan(average)
    weight = rated * shrinkage_weight(count, estimate_weight)
    return np.asarray(estimate + weight * np.where(rated, average - estimate, 0))
