"""The model of a book's average rating, with its intervals."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from scipy.optimize import nnls

from shelfwise.arrays import Array
from shelfwise.boosting import MIN_HELD_OUT
from shelfwise.errors import InputError
from shelfwise.home.release import Release, TrainingResult
from shelfwise.pipeline.features import holdout
from shelfwise.ratings.books import (
    DEFAULT_ESTIMATE_WEIGHT,
    FOLDER,
    BookColumns,
    Intervals,
    shrink,
    variance_covariates,
)
from shelfwise.ratings.model import ModelInputs, RatingModel, rmse
from shelfwise.settings import Settings
from shelfwise.store.definitions import Definitions
from shelfwise.store.offline import HistoricalFeatures

from .book_rows import BookRows, book_inputs, split, with_topic_dropout, without_ratings

_TREES_WITHOUT_VALIDATION = 30
_ESTIMATE_WEIGHTS = np.geomspace(0.01, 1000, 41)


@dataclass(frozen=True)
class Residuals:
    """Held-out ratings minus their estimates, with each row's variance covariates."""

    errors: Array
    covariates: Array

    @classmethod
    def of(cls, model: RatingModel, held_out: BookRows, *, dropout: bool = False) -> Residuals:
        matrix = held_out.inputs(model.inputs)
        matrix = with_topic_dropout(model.inputs, matrix) if dropout else matrix
        errors = held_out.ratings - model.predict(matrix)
        return cls(errors, variance_covariates(model.inputs, matrix, held_out.counts))


@dataclass(frozen=True)
class KnownWorks:
    """Held-out editions, each with the ratings that the other editions of its work have."""

    labels: Array
    """The edition's own average rating."""
    estimate: Array
    average: Array
    count: Array

    @classmethod
    def of(
        cls, release: Release, model: RatingModel, held_out: BookRows, definitions: Definitions
    ) -> KnownWorks:
        catalogue = release.catalogue()
        books = catalogue.books
        event_means = books.book_id.map(catalogue.events.groupby("book_id").rating.mean())
        averages = books.average_rating if books.average_rating.notna().any() else event_means
        labels = averages.to_numpy(float)[held_out.books]

        is_held_out = np.isin(np.arange(len(books)), held_out.books)
        masked = without_ratings(catalogue, is_held_out)
        counts = books.ratings_count.mask(is_held_out)
        masked = replace(masked, books=masked.books.assign(ratings_count=counts))
        columns = BookColumns.of(release.layout, "observed_rating")
        with holdout(
            release, {release.as_of: masked}, definitions.for_services([columns.features])
        ) as scratch:
            keys = release.index.keys_of_works(held_out.works)
            matrix = HistoricalFeatures(scratch).matrix(columns.features, keys)
        average, count = columns.observed(matrix)
        estimate, rated = model.predict(held_out.inputs(model.inputs)), ~np.isnan(average + labels)
        return cls(labels[rated], estimate[rated], average[rated], count[rated])

    def predicted(self, estimate_weight: float) -> Array:
        return shrink(self.estimate, self.average, self.count, estimate_weight)

    def best_weight(self, rows: Array | slice = np.s_[:]) -> float:
        """The estimate's weight with the least squared error on these rows, by grid search."""
        if len(self.labels[rows]) < MIN_HELD_OUT:
            return DEFAULT_ESTIMATE_WEIGHT
        errors = [rmse((self.labels - self.predicted(w))[rows]).value for w in _ESTIMATE_WEIGHTS]
        return float(_ESTIMATE_WEIGHTS[np.argmin(errors)])


def fit_rating(
    release: Release, editions: BookRows, settings: Settings, definitions: Definitions
) -> tuple[RatingModel, Intervals, float, TrainingResult]:
    """The model, its intervals and the estimate's weight.

    The hold-out sets the last two and the number of trees. The model is then fitted on all works.
    """
    options = settings.ratings
    inputs = rating_inputs(release, settings, options.features)
    training, held_out = split(release, editions, definitions)
    rated, weight = editions.rated(), options.estimate_weight
    if min(len(training), len(held_out)) >= MIN_HELD_OUT:
        model = fit_with_validation(inputs, training, held_out, settings)
        trees = model.trees.booster.num_trees()
        intervals = calibrate(model, held_out, options.interval)
        weight = weight or KnownWorks.of(release, model, held_out, definitions).best_weight()
        cases = {"book_rmse": held_out, "book_rmse_without_counts": held_out.without_counts()}
        metrics = {name: rmse(Residuals.of(model, rows).errors) for name, rows in cases.items()}
        result = TrainingResult(metrics, models={FOLDER: True})
    else:
        trees = min(_TREES_WITHOUT_VALIDATION, options.book.trees)
        intervals = _normal_intervals(inputs, rated, options.interval)
        note = (
            "Too few works are rated to hold any out: book ratings are unmeasured, and their "
            "intervals show only how the catalogue's ratings spread."
        )
        result = TrainingResult(notes=[note], models={FOLDER: False})
    boosting = options.book.model_copy(update={"trees": trees})
    model = RatingModel.fit(inputs, rated.examples(inputs, settings), boosting)
    model = model.with_importance(rated.inputs(inputs))
    return model, intervals, weight or DEFAULT_ESTIMATE_WEIGHT, result


def rating_inputs(release: Release, settings: Settings, features: str) -> ModelInputs:
    inputs = book_inputs(release, settings, features)
    if not inputs.names:
        raise InputError(f"{features!r} has only features that hold the rating itself. Add others.")
    return inputs


def fit_with_validation(
    inputs: ModelInputs, training: BookRows, held_out: BookRows, settings: Settings
) -> RatingModel:
    examples, validation = (part.examples(inputs, settings) for part in (training, held_out))
    return RatingModel.fit(inputs, examples, settings.ratings.book, validation)


def calibrate(model: RatingModel, held_out: BookRows, coverage: float) -> Intervals:
    """Normalised conformal intervals: model the variance, then take quantiles of scaled errors."""
    no_counts = held_out.without_counts()
    cases = [Residuals.of(model, held_out), Residuals.of(model, no_counts)]
    augmented = [*cases, Residuals.of(model, no_counts, dropout=True)]
    design = np.vstack([case.covariates for case in augmented])
    variances = _fit_variances(design, np.hstack([case.errors for case in augmented]))
    tail = (1 - coverage) / 2
    scaled = [case.errors / np.sqrt(case.covariates @ variances) for case in cases]
    quantiles = [np.quantile(errors, [tail, 1 - tail], method="weibull") for errors in scaled]
    return Intervals(variances, np.array(quantiles))


def _fit_variances(design: Array, errors: Array) -> Array:
    """Iteratively reweighted non-negative least squares, so that outliers do not dominate."""
    floor = np.zeros(design.shape[1])
    floor[0] = max(0.05 * np.mean(errors**2), 1e-9)
    expected = np.ones(len(errors))
    for _ in range(4):
        coefficients, _ = nnls(design / expected[:, None], errors**2 / expected)
        variances: Array = np.maximum(coefficients, floor)
        expected = design @ variances
    return variances


def _normal_intervals(inputs: ModelInputs, rated: BookRows, coverage: float) -> Intervals:
    """Intervals of one width, from the variance of the ratings themselves."""
    variances = np.zeros(variance_covariates(inputs, rated.inputs(inputs), rated.counts).shape[1])
    variances[0] = rated.ratings.var()
    quantile = NormalDist().inv_cdf((1 + coverage) / 2)
    return Intervals(variances, np.array([[-quantile, quantile]] * 2))
