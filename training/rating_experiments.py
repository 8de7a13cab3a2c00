"""What `shelfwise evaluate` reports on ratings: models and feature sets on held-out data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from book_rating_data import Editions, split
from book_rating_fit import fit_held_out, rating_inputs
from hit_rating_fit import fit_hits
from rating_reports import hit_tables, reader_table, served_tables
from rating_trees import ENOUGH_HELD_OUT, accuracy, boost, rmse
from rating_trends import trend_tables
from shelfwise.arrays import NO_ROW, Array
from shelfwise.features.roles import holds, topic
from shelfwise.ratings.model import Inputs
from shelfwise.releases.outcome import Table
from shelfwise.releases.release import Release
from shelfwise.settings import Settings
from shelfwise.store.layout import NUMERIC_TYPES
from shelfwise.store.offline import HistoricalFeatures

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
        tables.append(reader_table(release, settings))
    if TRENDS in names:
        tables += trend_tables(release)
    return [table for table in tables if table.rows]


def _book_tables(
    release: Release, settings: Settings, chosen: dict[str, Experiment]
) -> list[Table]:
    features = ",".join(experiment.features for experiment in chosen.values())
    editions = Editions.of(release, HistoricalFeatures(release), features)
    training, held_out = split(release, editions)
    title = "Average rating of new works"
    if min(len(training), len(held_out)) < ENOUGH_HELD_OUT:
        return [Table(title, [{"note": "Too few works are rated to hold any out."}])]

    rows, hit_trials, served = [], {}, []
    for name, experiment in chosen.items():
        inputs = rating_inputs(release, settings, experiment.features)
        cases = [held_out, held_out.without_counts()]
        if experiment.model == "mean":
            estimates = [training.one_per_work().ratings.mean()] * len(cases)
        elif experiment.model == "linear":
            estimates = _linear(settings, inputs, training, cases)
        elif experiment.model == "categories":
            estimates = _with_categories(release, settings, inputs, training, cases)
        else:
            model = fit_held_out(inputs, training, held_out, settings)
            estimates = [model.predict(case.inputs(inputs)) for case in cases]
            if trial := fit_hits(release, editions, settings, experiment.features):
                hit_trials[name] = trial
            if name == "everything":
                served = served_tables(release, settings, model, held_out)
        errors, blind = (held_out.ratings - estimate for estimate in estimates)
        scores = accuracy(errors, held_out.ratings)
        rows.append({"name": name, **scores, "rmse_without_counts": rmse(blind).value})
    return [Table(title, rows), *hit_tables(hit_trials), *served]


def _linear(
    settings: Settings, inputs: Inputs, training: Editions, cases: list[Editions]
) -> list[Array]:
    examples = training.examples(inputs, settings)
    model = make_pipeline(
        QuantileTransformer(
            n_quantiles=min(200, len(examples)), output_distribution="normal", random_state=0
        ),
        SimpleImputer(add_indicator=True, keep_empty_features=True),
        RidgeCV(np.geomspace(1, 1e4, 9)),
    )
    known = ~np.isnan(examples.matrix).all(axis=0)
    model.fit(examples.matrix[:, known], examples.labels, ridgecv__sample_weight=examples.weights)
    return [model.predict(case.inputs(inputs)[:, known]) for case in cases]


def _with_categories(
    release: Release, settings: Settings, inputs: Inputs, training: Editions, cases: list[Editions]
) -> list[Array]:
    """Trees that also split on who the author and the publisher are."""
    wider = Inputs([*inputs.names, *CATEGORIES], [*inputs.topics, *CATEGORIES], added=[])

    def widened(editions: Editions) -> Editions:
        keys, columns = release.index.of_books(editions.books), editions.columns
        codes = np.column_stack([keys[key] for key in CATEGORIES]).astype(np.float32)
        places = {key: editions.matrix.shape[1] + n for n, key in enumerate(CATEGORIES)}
        matrix = np.column_stack([editions.matrix, np.where(codes == NO_ROW, np.nan, codes)])
        columns = replace(columns, places=columns.places | places)
        return replace(editions, matrix=matrix, columns=columns)

    mean = training.ratings.mean()
    booster = boost(
        widened(training).examples(wider, settings),
        lambda matrix: np.full(len(matrix), mean),
        settings.ratings.book,
        widened(cases[0]).examples(wider, settings),
        categories=range(len(inputs.names), len(wider.names)),
        min_data_per_group=10,
    )
    return [mean + np.asarray(booster.predict(widened(case).inputs(wider))) for case in cases]
