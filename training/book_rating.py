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
from shelfwise.ratings.books import USUAL_ESTIMATE_WEIGHT, BookColumns, Intervals, covariates, weigh
from shelfwise.ratings.model import ModelInputs, RatingModel, rmse
from shelfwise.settings import Settings
from shelfwise.store.definitions import Definitions
from shelfwise.store.offline import HistoricalFeatures

from .book_rows import BookRows, inputs_of, split, with_gaps, without_ratings

_UNCHECKED_TREES = 30
_ESTIMATE_WEIGHTS = np.geomspace(0.01, 1000, 41)


@dataclass(frozen=True)
class Residuals:
    """By how much held-out ratings lay above their estimates, and the doubts about each."""

    errors: Array
    covariates: Array

    @classmethod
    def of(cls, model: RatingModel, held_out: BookRows, *, gaps: bool = False) -> "Residuals":
        matrix = held_out.inputs(model.inputs)
        matrix = with_gaps(model.inputs, matrix) if gaps else matrix
        errors = held_out.ratings - model.predict(matrix)
        return cls(errors, covariates(model.inputs, matrix, held_out.counts))


@dataclass(frozen=True)
class KnownWorks:
    """Held-out editions, each with the ratings that the other editions of its work have."""

    truth: Array
    """The edition's own average rating."""
    estimate: Array
    average: Array
    count: Array

    @classmethod
    def of(
        cls, release: Release, model: RatingModel, held_out: BookRows, definitions: Definitions
    ) -> "KnownWorks":
        catalogue = release.catalogue()
        books = catalogue.books
        of_readers = books.book_id.map(catalogue.events.groupby("book_id").rating.mean())
        own = books.average_rating if books.average_rating.notna().any() else of_readers
        truth = own.to_numpy(float)[held_out.books]

        hidden = np.isin(np.arange(len(books)), held_out.books)
        less = without_ratings(catalogue, hidden)
        uncounted = less.books.assign(ratings_count=books.ratings_count.mask(hidden))
        columns = BookColumns.of(release.layout, "observed_rating")
        with holdout(
            release, replace(less, books=uncounted), definitions.only([columns.features])
        ) as scratch:
            keys = release.index.of_works(held_out.works)
            matrix = HistoricalFeatures(scratch).matrix(columns.features, keys)
        average, count = columns.observed(matrix)
        estimate, known = model.predict(held_out.inputs(model.inputs)), ~np.isnan(average + truth)
        return cls(truth[known], estimate[known], average[known], count[known])

    def predicted(self, estimate_weight: float) -> Array:
        return weigh(self.estimate, self.average, self.count, estimate_weight)

    def best_weight(self, rows: Array | slice = np.s_[:]) -> float:
        """The estimate's weight with the least squared error on these rows, by grid search."""
        if len(self.truth[rows]) < MIN_HELD_OUT:
            return USUAL_ESTIMATE_WEIGHT
        errors = [rmse((self.truth - self.predicted(w))[rows]).value for w in _ESTIMATE_WEIGHTS]
        return float(_ESTIMATE_WEIGHTS[np.argmin(errors)])


def fit_rating(
    release: Release, editions: BookRows, settings: Settings, definitions: Definitions
) -> tuple[RatingModel, Intervals, float, TrainingResult]:
    """The model, its intervals and the estimate's weight.

    The hold-out sets the last two and the number of trees. The model is then fitted on all works.
    """
    inputs, boosting = (
        rating_inputs(release, settings, settings.ratings.features),
        settings.ratings.book,
    )
    training, held_out = split(release, editions, definitions)
    rated, weight = editions.rated(), settings.ratings.estimate_weight
    if min(len(training), len(held_out)) >= MIN_HELD_OUT:
        trial = fit_held_out(inputs, training, held_out, settings)
        trees = trial.trees.booster.num_trees()
        intervals = calibrate(trial, held_out, settings.ratings.interval)
        weight = weight or KnownWorks.of(release, trial, held_out, definitions).best_weight()
        outcome = TrainingResult(
            {
                "book_rmse": rmse(Residuals.of(trial, held_out).errors),
                "book_rmse_without_counts": rmse(
                    Residuals.of(trial, held_out.without_counts()).errors
                ),
            }
        )
    else:
        trees = min(_UNCHECKED_TREES, boosting.trees)
        intervals = _spread_of(inputs, rated, settings.ratings.interval)
        note = (
            "Too few works are rated to hold any out: book ratings are unmeasured, and their "
            "intervals show only how the catalogue's ratings spread."
        )
        outcome = TrainingResult(notes=[note])
    examples = rated.examples(inputs, settings)
    model = RatingModel.fit(inputs, examples, boosting.model_copy(update={"trees": trees}))
    return (
        model.with_importance(rated.inputs(inputs)),
        intervals,
        weight or USUAL_ESTIMATE_WEIGHT,
        outcome,
    )


def rating_inputs(release: Release, settings: Settings, features: str) -> ModelInputs:
    inputs = inputs_of(release, settings, features)
    if not inputs.names:
        raise InputError(f"{features!r} has only features that hold the rating itself. Add others.")
    return inputs


def fit_held_out(
    inputs: ModelInputs, training: BookRows, held_out: BookRows, settings: Settings
) -> RatingModel:
    examples, checks = (part.examples(inputs, settings) for part in (training, held_out))
    return RatingModel.fit(inputs, examples, settings.ratings.book, checks)


def calibrate(model: RatingModel, held_out: BookRows, coverage: float) -> Intervals:
    """Fit the errors' variance to the doubts; then take quantiles, as conformal prediction does."""
    unpublished = held_out.without_counts()
    whole = [Residuals.of(model, held_out), Residuals.of(model, unpublished)]
    cases = [*whole, Residuals.of(model, unpublished, gaps=True)]
    variances = _variances(
        np.vstack([c.covariates for c in cases]), np.hstack([c.errors for c in cases])
    )
    tail = (1 - coverage) / 2
    ends = [
        np.quantile(
            c.errors / np.sqrt(c.covariates @ variances), [tail, 1 - tail], method="weibull"
        )
        for c in whole
    ]
    return Intervals(variances, np.array(ends))


def _variances(design: Array, errors: Array) -> Array:
    """Non-negative least squares, reweighted so that the wildest errors do not decide it alone."""
    floor = np.zeros(design.shape[1])
    floor[0] = max(0.05 * np.mean(errors**2), 1e-9)
    expected = np.ones(len(errors))
    for _ in range(4):
        variances: Array = np.maximum(
            nnls(design / expected[:, None], errors**2 / expected)[0], floor
        )
        expected = design @ variances
    return variances


def _spread_of(inputs: ModelInputs, rated: BookRows, coverage: float) -> Intervals:
    variances = np.zeros(covariates(inputs, rated.inputs(inputs), rated.counts).shape[1])
    variances[0] = rated.ratings.var()
    end = NormalDist().inv_cdf((1 + coverage) / 2)
    return Intervals(variances, np.array([[-end, end]] * 2))
