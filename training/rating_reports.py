"""Tables on the served rating models: known works, intervals, hits and readers' ratings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from book_rating_data import Editions
from book_rating_fit import KnownWorks, Misses, calibrate
from hit_rating_fit import HitTrial
from rating_trees import ENOUGH_HELD_OUT, accuracy
from reader_rating_fit import Shelves, can_learn, fit_reader_model
from shelfwise.ratings.books import FOLDER, BookRater
from shelfwise.ratings.model import Model
from shelfwise.releases.outcome import Table
from shelfwise.releases.release import Release
from shelfwise.settings import Settings
from shelfwise.store.offline import HistoricalFeatures

Rows = list[dict[str, Any]]


def served_tables(
    release: Release, settings: Settings, model: Model, held_out: Editions
) -> list[Table]:
    """`model` has the served features, and never saw the works of `held_out`."""
    trained = release.model(FOLDER).exists()
    return [
        Table(
            "Average rating of new editions of known works",
            _known_works(release, settings, model, held_out),
        ),
        Table("Intervals for new works", _coverage(settings, model, held_out)),
        Table(
            "What the rating model leans on",
            BookRater.load(release).importance() if trained else [],
        ),
    ]


def _known_works(release: Release, settings: Settings, model: Model, held_out: Editions) -> Rows:
    """Each half of the editions is predicted with the weight that was fitted on the other half."""
    known = KnownWorks.of(release, model, held_out)
    if len(known.truth) < ENOUGH_HELD_OUT:
        return []
    odd = np.arange(len(known.truth)) % 2 == 1
    on_even, on_odd = (
        known.predicted(settings.ratings.estimate_weight or known.best_weight(half))
        for half in (~odd, odd)
    )
    answers = {
        "estimate": known.estimate,
        "observed_rating": known.average,
        "predicted_rating": np.where(odd, on_even, on_odd),
    }
    return [
        {"name": name, **accuracy(known.truth - answer, known.truth)}
        for name, answer in answers.items()
    ]


def _coverage(settings: Settings, model: Model, held_out: Editions) -> Rows:
    """Each half of the works is checked against intervals calibrated on the other half."""
    target = settings.ratings.interval
    halves = [held_out[np.arange(first, len(held_out), 2)] for first in (0, 1)]
    crossed = [calibrate(model, half, target) for half in reversed(halves)]
    cases = {"with counts": halves, "without counts": [half.without_counts() for half in halves]}
    rows = []
    for case, parts in cases.items():
        misses = [Misses.of(model, part) for part in parts]
        errors = np.hstack([half.errors for half in misses])
        low, high = np.vstack([i.margins(m.doubts) for i, m in zip(crossed, misses, strict=True)]).T
        rows.append(
            {
                "case": case,
                "target": target,
                "covered": float(np.mean((low <= errors) & (errors <= high))),
                "median_width": float(np.median(high - low)),
                "works": len(errors),
            }
        )
    return rows


def hit_tables(trials: Mapping[str, HitTrial]) -> list[Table]:
    scores, calibration = [], []
    for name, trial in trials.items():
        auc, bins = trial.auc(), _bins(trial)
        gaps = [abs(row["predicted"] - row["observed"]) * row["works"] for row in bins]
        scores.append(
            {
                "name": name,
                "auc": auc.value,
                "standard_error": auc.standard_error,
                "brier": float(np.mean((trial.chances - trial.outcomes) ** 2)),
                "calibration_error": sum(gaps) / len(trial.chances),
                "works": len(trial.chances),
            }
        )
        calibration += [{"name": name, **row} for row in bins]
    return [
        Table("Hits, among authors held out", scores),
        Table("Calibration of hit_probability", calibration),
    ]


def _bins(trial: HitTrial) -> Rows:
    fifths = np.minimum(trial.chances * 5, 4).astype(int)
    return [
        {
            "chance": f"{20 * fifth}-{20 * fifth + 20}%",
            "predicted": float(trial.chances[fifths == fifth].mean()),
            "observed": float(trial.outcomes[fifths == fifth].mean()),
            "works": int((fifths == fifth).sum()),
        }
        for fifth in np.unique(fifths)
    ]


def reader_table(release: Release, settings: Settings) -> Table:
    title, shelves = "A reader's rating", Shelves.of(release)
    if not can_learn(shelves):
        return Table(title, [])
    model, held_out = fit_reader_model(release, HistoricalFeatures(release), shelves, settings)
    matrix, labels = held_out.matrix, held_out.labels
    scores = model.predict(matrix)
    everybody, column = np.ones(len(labels), bool), model.inputs.names.index
    cases = {
        "mean": (np.nanmean(shelves.pairs.ratings), everybody),
        "biases": (model.baseline(matrix), everybody),
        "biases+trees": (scores, everybody),
        "the same, for readers with no rating": (scores, matrix[:, column("reader_rated")] == 0),
        "the same, for works with no rating": (scores, matrix[:, column("work_ratings")] == 0),
    }
    rows = [
        {"name": name, **accuracy((labels - guess)[among], labels[among])}
        for name, (guess, among) in cases.items()
        if among.sum() >= ENOUGH_HELD_OUT
    ]
    return Table(title, rows)
