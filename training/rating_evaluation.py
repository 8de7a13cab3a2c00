"""What `shelfwise evaluate` reports on ratings: models and feature sets on held-out data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from shelfwise.arrays import NO_ROW, Array
from shelfwise.boosting import MIN_HELD_OUT, train_booster
from shelfwise.features.roles import holds, topic
from shelfwise.home.layout import NUMERIC_TYPES
from shelfwise.home.release import Release, ResultTable
from shelfwise.ratings.books import FOLDER, BookRater
from shelfwise.ratings.model import (
    ModelInputs,
    RatingModel,
    error_metrics,
    lightgbm_parameters,
    rmse,
)
from shelfwise.settings import Settings
from shelfwise.store.definitions import Definitions
from shelfwise.store.offline import HistoricalFeatures

from .book_rating import KnownWorks, Residuals, calibrate, fit_with_validation, rating_inputs
from .book_rows import BookRows, split
from .hit_probability import HitEvaluation, fit_hits
from .rating_trends import trend_tables
from .reader_rating import RatingData, fit_reader_model

BASE = "rating_plain,rating_aggregates"
CATEGORIES = ("author_id", "publisher_id")
READERS, TRENDS = "reader-ratings", "trends"
Rows = list[dict[str, Any]]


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


def evaluate(
    release: Release, settings: Settings, definitions: Definitions, names: Sequence[str] = ()
) -> list[ResultTable]:
    """Tables for the named experiments and feature services; with no names, all built in."""
    built_in = experiments(release, settings)
    names = names or [*built_in, READERS, TRENDS]
    selected = {n: built_in.get(n) or Experiment(n) for n in names if n not in (READERS, TRENDS)}
    tables = _book_tables(release, settings, definitions, selected) if selected else []
    if READERS in names:
        tables.append(_reader_table(release, settings))
    if TRENDS in names:
        tables += trend_tables(release)
    return [table for table in tables if table.rows]


def _book_tables(
    release: Release, settings: Settings, definitions: Definitions, selected: dict[str, Experiment]
) -> list[ResultTable]:
    features = ",".join(experiment.features for experiment in selected.values())
    editions = BookRows.of(release, HistoricalFeatures(release), features)
    training, held_out = split(release, editions, definitions)
    title = "Average rating of new works"
    if min(len(training), len(held_out)) < MIN_HELD_OUT:
        return [ResultTable(title, [{"note": "Too few works are rated to hold any out."}])]

    rows, hit_evaluations, served_tables = [], {}, []
    for name, experiment in selected.items():
        inputs = rating_inputs(release, settings, experiment.features)
        cases = [held_out, held_out.without_counts()]
        if experiment.model == "mean":
            estimates: list[Any] = [training.one_per_work().ratings.mean()] * len(cases)
        elif experiment.model == "linear":
            estimates = _linear(settings, inputs, training, cases)
        elif experiment.model == "categories":
            estimates = _with_categories(release, settings, inputs, training, cases)
        else:
            model = fit_with_validation(inputs, training, held_out, settings)
            estimates = [model.predict(case.inputs(inputs)) for case in cases]
            if hits := fit_hits(release, editions, settings, experiment.features):
                hit_evaluations[name] = hits
            if name == "everything":
                served_tables = _served_tables(release, settings, definitions, model, held_out)
        errors, no_count_errors = (held_out.ratings - estimate for estimate in estimates)
        scores = error_metrics(errors, held_out.ratings)
        rows.append({"name": name, **scores, "rmse_without_counts": rmse(no_count_errors).value})
    return [ResultTable(title, rows), *_hit_tables(hit_evaluations), *served_tables]


def _linear(
    settings: Settings, inputs: ModelInputs, training: BookRows, cases: list[BookRows]
) -> list[Array]:
    examples = training.examples(inputs, settings)
    model = make_pipeline(
        QuantileTransformer(
            n_quantiles=min(200, len(examples)), output_distribution="normal", random_state=0
        ),
        SimpleImputer(add_indicator=True, keep_empty_features=True),
        RidgeCV(np.geomspace(1, 1e4, 9)),
    )
    usable = ~np.isnan(examples.matrix).all(axis=0)
    model.fit(examples.matrix[:, usable], examples.labels, ridgecv__sample_weight=examples.weights)
    return [model.predict(case.inputs(inputs)[:, usable]) for case in cases]


def _with_categories(
    release: Release,
    settings: Settings,
    inputs: ModelInputs,
    training: BookRows,
    cases: list[BookRows],
) -> list[Array]:
    """Trees with the author and the publisher as two more, categorical, features."""
    all_inputs = ModelInputs([*inputs.names, *CATEGORIES], [*inputs.topics, *CATEGORIES], added=[])

    def with_codes(editions: BookRows) -> BookRows:
        keys, columns = release.index.keys_of_books(editions.books), editions.columns
        codes = np.column_stack([keys[key] for key in CATEGORIES]).astype(np.float32)
        positions = {key: editions.matrix.shape[1] + n for n, key in enumerate(CATEGORIES)}
        matrix = np.column_stack([editions.matrix, np.where(codes == NO_ROW, np.nan, codes)])
        columns = replace(columns, positions=columns.positions | positions)
        return replace(editions, matrix=matrix, columns=columns)

    mean = training.ratings.mean()
    examples, options = with_codes(training).examples(all_inputs, settings), settings.ratings.book
    booster = train_booster(
        examples,
        lightgbm_parameters(options, len(examples)) | {"min_data_per_group": 10},
        options.trees,
        with_codes(cases[0]).examples(all_inputs, settings),
        lambda matrix: np.full(len(matrix), mean),
        categories=range(len(inputs.names), len(all_inputs.names)),
    )
    matrices = (with_codes(case).inputs(all_inputs) for case in cases)
    return [mean + np.asarray(booster.predict(matrix)) for matrix in matrices]


def _served_tables(
    release: Release,
    settings: Settings,
    definitions: Definitions,
    model: RatingModel,
    held_out: BookRows,
) -> list[ResultTable]:
    """`model` has the served features, and was not trained on the works of `held_out`."""
    known_works = _known_works(settings, KnownWorks.of(release, model, held_out, definitions))
    importance = BookRater.load(release).importance() if release.model(FOLDER).exists() else []
    return [
        ResultTable("Average rating of new editions of known works", known_works),
        ResultTable("Intervals for new works", _coverage(settings, model, held_out)),
        ResultTable("Feature importance", importance),
    ]


def _known_works(settings: Settings, known: KnownWorks) -> Rows:
    """Each half of the editions is predicted with the weight that was fitted on the other half."""
    if len(known.labels) < MIN_HELD_OUT:
        return []
    odd = np.arange(len(known.labels)) % 2 == 1
    weights = (settings.ratings.estimate_weight or known.best_weight(half) for half in (~odd, odd))
    fitted_on_even, fitted_on_odd = map(known.predicted, weights)
    predictions = {
        "estimate": known.estimate,
        "observed_rating": known.average,
        "predicted_rating": np.where(odd, fitted_on_even, fitted_on_odd),
    }
    return [
        {"name": name, **error_metrics(known.labels - values, known.labels)}
        for name, values in predictions.items()
    ]


def _coverage(settings: Settings, model: RatingModel, held_out: BookRows) -> Rows:
    """Each half of the works is checked against intervals calibrated on the other half."""
    target = settings.ratings.interval
    halves = [held_out[np.arange(first, len(held_out), 2)] for first in (0, 1)]
    intervals = [calibrate(model, half, target) for half in reversed(halves)]
    cases = {"with counts": halves, "without counts": [half.without_counts() for half in halves]}
    rows = []
    for case, parts in cases.items():
        residuals = [Residuals.of(model, part) for part in parts]
        errors = np.hstack([half.errors for half in residuals])
        pairs = zip(intervals, residuals, strict=True)
        low, high = np.vstack([fitted.margins(half.covariates) for fitted, half in pairs]).T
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


def _hit_tables(evaluations: Mapping[str, HitEvaluation]) -> list[ResultTable]:
    scores, calibration = [], []
    for name, hits in evaluations.items():
        auc, bins = hits.auc(), _calibration_bins(hits)
        gaps = [abs(row["predicted"] - row["observed"]) * row["works"] for row in bins]
        scores.append(
            {
                "name": name,
                "auc": auc.value,
                "standard_error": auc.standard_error,
                "brier": float(np.mean((hits.probabilities - hits.labels) ** 2)),
                "calibration_error": sum(gaps) / len(hits.labels),
                "works": len(hits.labels),
            }
        )
        calibration += [{"name": name, **row} for row in bins]
    return [
        ResultTable("Hits, among authors held out", scores),
        ResultTable("Calibration of hit_probability", calibration),
    ]


def _calibration_bins(hits: HitEvaluation) -> Rows:
    bins = np.minimum(hits.probabilities * 5, 4).astype(int)
    return [
        {
            "chance": f"{20 * n}-{20 * n + 20}%",
            "predicted": float(hits.probabilities[bins == n].mean()),
            "observed": float(hits.labels[bins == n].mean()),
            "works": int((bins == n).sum()),
        }
        for n in np.unique(bins)
    ]


def _reader_table(release: Release, settings: Settings) -> ResultTable:
    title, data = "A reader's rating", RatingData.of(release)
    if not data.can_train():
        return ResultTable(title, [])
    model, held_out = fit_reader_model(release, HistoricalFeatures(release), data, settings)
    matrix, labels = held_out.matrix, held_out.labels
    scores = model.predict(matrix)
    all_rows, column = np.ones(len(labels), bool), model.inputs.names.index
    cases = {
        "mean": (np.nanmean(data.pairs.ratings), all_rows),
        "biases": (model.baseline(matrix), all_rows),
        "biases+trees": (scores, all_rows),
        "the same, for readers with no rating": (scores, matrix[:, column("reader_rated")] == 0),
        "the same, for works with no rating": (scores, matrix[:, column("work_ratings")] == 0),
    }
    table = [
        {"name": name, **error_metrics((labels - predicted)[rows], labels[rows])}
        for name, (predicted, rows) in cases.items()
        if rows.sum() >= MIN_HELD_OUT
    ]
    return ResultTable(title, table)
