"""What `shelfwise evaluate` reports on ratings: models and feature sets on held-out data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from book_rating_data import Editions, split
from book_rating_fit import Misses, calibrate, fit_held_out, rating_inputs
from hit_rating_fit import HitTrial, fit_hits
from rating_trees import ENOUGH_HELD_OUT, boost, r_squared, rmse
from rating_trends import trend_tables
from reader_rating_fit import Shelves, can_learn, fit_reader_model
from shelfwise.arrays import Array
from shelfwise.features.roles import holds, topic
from shelfwise.ratings.books import FOLDER, BookRater
from shelfwise.ratings.model import Inputs
from shelfwise.releases.outcome import Table
from shelfwise.releases.release import Release
from shelfwise.settings import Settings
from shelfwise.store.layout import NUMERIC_TYPES

BASE = "rating_plain,rating_aggregates"
CATEGORIES = ("author_id", "publisher_id")
READERS, TRENDS = "reader-ratings", "trends"


@dataclass(frozen=True)
class Experiment:
    features: str
    model: Literal["mean", "linear", "trees", "categories"] = "trees"


def experiments(release: Release, settings: Settings) -> dict[str, Experiment]:
    served = settings.ratings.features
    untagged = [f.ref for f in release.layout.resolve(served) if topic(f) != "Tags"]
    return {
        "mean": Experiment(served, "mean"),
        "base": Experiment(BASE),
        "base+track-record": Experiment(f"{BASE},work_track_record"),
        "track-record": Experiment("work_track_record"),
        "categories": Experiment("rating_plain", "categories"),
        "linear": Experiment(served, "linear"),
        "without-tags": Experiment(",".join(untagged) or served),
        "everything": Experiment(served),
        # A feature set of the user's own is shown beside the one it replaces.
        **({} if served == "book_rating" else {"book_rating": Experiment("book_rating")}),
    }


def names(release: Release) -> list[str]:
    """The built-in experiments, and each feature service that a book's model could use."""
    layout = release.layout
    usable = [
        service
        for service in layout.services
        if any(holds(feature) is None for feature in layout.resolve(service))
        and all(
            feature.type in NUMERIC_TYPES and layout.views[feature.view].join_key != "reader_id"
            for feature in layout.resolve(service)
        )
    ]
    return list(dict.fromkeys([*experiments(release, release.settings), READERS, TRENDS, *usable]))


def evaluate(release: Release, settings: Settings, names: Sequence[str] = ()) -> list[Table]:
    """Tables for the named experiments and feature services; with no names, all built in."""
    built_in = experiments(release, settings)
    names = names or [*built_in, READERS, TRENDS]
    chosen = {n: built_in.get(n) or Experiment(n) for n in names if n not in (READERS, TRENDS)}
    tables = _book_tables(release, settings, chosen) if chosen else []
    if READERS in names:
        tables.append(_reader_table(release, settings))
    if TRENDS in names:
        tables += trend_tables(release)
    return [table for table in tables if table.rows]


def _book_tables(
    release: Release, settings: Settings, chosen: dict[str, Experiment]
) -> list[Table]:
    editions = Editions.of(release, ",".join(e.features for e in chosen.values()))
    training, held_out = split(release, editions)
    if min(len(training), len(held_out)) < ENOUGH_HELD_OUT:
        return [Table("Average rating", [{"note": "Too few works are rated to hold any out."}])]

    accuracy = []
    for name, experiment in chosen.items():
        estimates = _estimates(release, settings, experiment, training, held_out)
        errors, blind = (held_out.ratings - estimate for estimate in estimates)
        accuracy.append(
            {
                "name": name,
                **_accuracy(errors, held_out.ratings),
                "rmse_without_counts": rmse(blind).value,
            }
        )
    trials = {
        name: trial
        for name, experiment in chosen.items()
        if experiment.model == "trees"
        and (trial := fit_hits(release, editions, settings, experiment.features))
    }
    tables = [
        Table("Average rating of new works", accuracy),
        Table(
            "Hits, among authors held out",
            [{"name": n, **_hit_scores(t)} for n, t in trials.items()],
        ),
        Table(
            "Calibration of hit_probability",
            [{"name": n, **row} for n, t in trials.items() for row in _bins(t)],
        ),
    ]
    if "everything" in chosen:
        tables += _served_tables(release, settings, training, held_out, editions)
    return tables


def _estimates(
    release: Release,
    settings: Settings,
    experiment: Experiment,
    training: Editions,
    held_out: Editions,
) -> list[Array]:
    """For the held-out works, with their counts and without."""
    inputs = rating_inputs(release, settings, experiment.features)
    cases = [held_out.inputs(inputs), held_out.without_counts().inputs(inputs)]
    if experiment.model == "mean":
        return [np.full(len(held_out), training.one_per_work().ratings.mean())] * 2
    if experiment.model == "trees":
        return list(map(fit_held_out(inputs, training, held_out, settings).predict, cases))
    if experiment.model == "categories":
        return _with_categories(release, settings, inputs, training, held_out)
    examples = training.examples(inputs, settings)
    linear = make_pipeline(
        SimpleImputer(add_indicator=True, keep_empty_features=True),
        QuantileTransformer(
            n_quantiles=min(200, len(examples)), output_distribution="normal", random_state=0
        ),
        RidgeCV(np.geomspace(1, 1e4, 9)),
    ).fit(examples.matrix, examples.labels, ridgecv__sample_weight=examples.weights)
    return list(map(linear.predict, cases))


def _with_categories(
    release: Release, settings: Settings, inputs: Inputs, training: Editions, held_out: Editions
) -> list[Array]:
    """Trees that also split on the author and the publisher. LightGBM reads NO_ROW as missing."""
    width = len(inputs.names)
    wider = replace(
        inputs, names=[*inputs.names, *CATEGORIES], topics=[*inputs.topics, *CATEGORIES]
    )

    def widened(editions: Editions) -> Editions:
        keys, columns = release.index.of_books(editions.books), editions.columns
        codes = np.column_stack([keys[key] for key in CATEGORIES]).astype(np.float32)
        places = {key: editions.matrix.shape[1] + n for n, key in enumerate(CATEGORIES)}
        matrix = np.column_stack([editions.matrix, np.where(codes < 0, np.nan, codes)])
        return replace(
            editions, matrix=matrix, columns=replace(columns, places=columns.places | places)
        )

    training, held_out = widened(training), widened(held_out)
    examples, checks = (part.examples(wider, settings) for part in (training, held_out))
    categories = list(range(width, len(wider.names)))
    booster, start = boost(
        wider, examples, settings.ratings.book, checks, categories, min_data_per_group=10
    )
    cases = held_out.inputs(wider), held_out.without_counts().inputs(wider)
    return [start + np.asarray(booster.predict(case)) for case in cases]


def _served_tables(
    release: Release, settings: Settings, training: Editions, held_out: Editions, editions: Editions
) -> list[Table]:
    """On the features that are served: intervals, known works, and what the model leans on."""
    inputs, coverage = (
        rating_inputs(release, settings, settings.ratings.features),
        settings.ratings.interval,
    )
    model = fit_held_out(inputs, training, held_out, settings)
    halves = [held_out[np.arange(first, len(held_out), 2)] for first in (0, 1)]
    calibrated = [calibrate(model, other, coverage) for other in reversed(halves)]
    intervals = []
    for case, view in {
        "with counts": Editions.rated,
        "without counts": Editions.without_counts,
    }.items():
        checks = [
            (Misses.of(model, view(half)), fit)
            for half, fit in zip(halves, calibrated, strict=True)
        ]
        intervals.append(
            {
                "case": case,
                "target": coverage,
                "covered": np.hstack([misses.covered(fit) for misses, fit in checks]).mean(),
                "mean_width": np.vstack(
                    [np.diff(fit.margins(misses.doubts)) for misses, fit in checks]
                ).mean(),
                "works": len(held_out),
            }
        )
    tables = [Table("Intervals, each half of the hold-out calibrated on the other", intervals)]
    if release.model(FOLDER).exists():
        tables.append(Table("What the rating model leans on", BookRater.load(release).importance()))
    return tables


def _accuracy(errors: Array, labels: Array) -> dict[str, Any]:
    metric = rmse(errors)
    return {
        "rmse": metric.value,
        "standard_error": metric.standard_error,
        "mae": float(np.abs(errors).mean()),
        "r2": r_squared(errors, labels),
        "rows": len(errors),
    }


def _hit_scores(trial: HitTrial) -> dict[str, Any]:
    auc = trial.auc()
    gaps = [abs(row["predicted"] - row["observed"]) * row["works"] for row in _bins(trial)]
    return {
        "auc": auc.value,
        "standard_error": auc.standard_error,
        "brier": float(np.mean((trial.chances - trial.outcomes) ** 2)),
        "calibration_error": sum(gaps) / len(trial.chances),
        "works": len(trial.chances),
    }


def _bins(trial: HitTrial) -> list[dict[str, Any]]:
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


def _reader_table(release: Release, settings: Settings) -> Table:
    title, shelves = "A reader's rating", Shelves.of(release)
    if not can_learn(shelves):
        return Table(title, [])
    model, held_out = fit_reader_model(release, shelves, settings)
    matrix, labels = held_out.matrix, held_out.labels
    if len(labels) < ENOUGH_HELD_OUT:
        return Table(title, [])
    estimates = {
        "mean": np.full(len(labels), np.nanmean(shelves.pairs.ratings)),
        "biases": model.start + model.inputs.offset(matrix),
        "biases+trees": model.predict(matrix),
    }
    rows = [
        {"name": name, **_accuracy(labels - guess, labels)} for name, guess in estimates.items()
    ]
    for name, column in {"new readers": "reader_rated", "new works": "work_ratings"}.items():
        new = matrix[:, model.inputs.names.index(column)] == 0
        if new.sum() >= ENOUGH_HELD_OUT:
            errors = (labels - estimates["biases+trees"])[new]
            rows.append({"name": f"biases+trees, {name} only", **_accuracy(errors, labels[new])})
    return Table(title, rows)
