"""The model of a book's average rating, with its intervals."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.optimize import nnls

from book_rating_data import Editions, inputs_of, split, with_gaps
from rating_trees import ENOUGH_HELD_OUT, fit, rmse, with_importance
from shelfwise.arrays import Array
from shelfwise.errors import InputError
from shelfwise.ratings.intervals import Intervals, doubts
from shelfwise.ratings.model import Inputs, Model
from shelfwise.releases.outcome import Outcome
from shelfwise.releases.release import Release
from shelfwise.settings import Settings

_UNCHECKED_TREES = 30


@dataclass(frozen=True)
class Misses:
    """By how much held-out ratings lay above their estimates, and the doubts about each."""

    errors: Array
    doubts: Array

    @classmethod
    def of(cls, model: Model, held_out: Editions, *, gaps: bool = False) -> "Misses":
        matrix = held_out.inputs(model.inputs)
        matrix = with_gaps(model.inputs, matrix) if gaps else matrix
        errors = held_out.ratings - model.predict(matrix)
        return cls(errors, doubts(model.inputs, matrix, held_out.counts))


def fit_rating(
    release: Release, editions: Editions, settings: Settings
) -> tuple[Model, Intervals, Outcome]:
    """The hold-out chooses the number of trees and sets the intervals; then all works teach."""
    inputs, boosting = (
        rating_inputs(release, settings, settings.ratings.features),
        settings.ratings.book,
    )
    training, held_out = split(release, editions)
    rated = editions.rated()
    if min(len(training), len(held_out)) >= ENOUGH_HELD_OUT:
        trial = fit_held_out(inputs, training, held_out, settings)
        trees = trial.booster.num_trees()
        intervals = calibrate(trial, held_out, settings.ratings.interval)
        outcome = Outcome(
            {
                "book_rmse": rmse(Misses.of(trial, held_out).errors),
                "book_rmse_without_counts": rmse(
                    Misses.of(trial, held_out.without_counts()).errors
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
        outcome = Outcome(notes=[note])
    examples = rated.examples(inputs, settings)
    model = fit(inputs, examples, boosting.model_copy(update={"trees": trees}))
    return with_importance(model, rated.inputs(inputs)), intervals, outcome


def rating_inputs(release: Release, settings: Settings, features: str) -> Inputs:
    inputs = inputs_of(release, settings, features)
    if not inputs.names:
        raise InputError(f"{features!r} has only features that hold the rating itself. Add others.")
    return inputs


def fit_held_out(
    inputs: Inputs, training: Editions, held_out: Editions, settings: Settings
) -> Model:
    examples, checks = (part.examples(inputs, settings) for part in (training, held_out))
    return fit(inputs, examples, settings.ratings.book, checks)


def calibrate(model: Model, held_out: Editions, coverage: float) -> Intervals:
    """Fit the errors' variance to the doubts; then take quantiles, as conformal prediction does."""
    unpublished = held_out.without_counts()
    whole = [Misses.of(model, held_out), Misses.of(model, unpublished)]
    cases = [*whole, Misses.of(model, unpublished, gaps=True)]
    variances = _variances(
        np.vstack([c.doubts for c in cases]), np.hstack([c.errors for c in cases])
    )
    tail = (1 - coverage) / 2
    ends = [
        np.quantile(c.errors / np.sqrt(c.doubts @ variances), [tail, 1 - tail], method="weibull")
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


def _spread_of(inputs: Inputs, rated: Editions, coverage: float) -> Intervals:
    variances = np.zeros(doubts(inputs, rated.inputs(inputs), rated.counts).shape[1])
    variances[0] = rated.ratings.var()
    end = NormalDist().inv_cdf((1 + coverage) / 2)
    return Intervals(variances, np.array([[-end, end]] * 2))
