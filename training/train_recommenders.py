"""Train the recommenders, carry them into a release that is not trained, and evaluate them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np

from carry_recommenders import blank_rows, blank_targets, move_factors, move_item_item, move_links
from fit_catalogue import Terms
from fit_search import fit_search
from list_split import K, Marks, Split
from list_trial import Trial, count_models, fit_models
from readings import Readings
from shelfwise.arrays import Array, save_arrays
from shelfwise.errors import ModelUnavailableError
from shelfwise.progress import step
from shelfwise.recommend import recommenders, search
from shelfwise.recommend.model import MODELS
from shelfwise.recommend.models import Models
from shelfwise.recommend.ranker import BOOSTER_FILE
from shelfwise.recommend.recommenders import Recommenders, Verdict
from shelfwise.releases.holdout import holdout
from shelfwise.releases.outcome import Metric, Outcome, Table
from shelfwise.releases.release import Release, link_tree
from shelfwise.settings import Settings
from shelfwise.settings.recommendations import RankerSettings
from shelfwise.store.offline import HistoricalFeatures

EVALUATION = "recommendations"
# The share of readers who judge, and their greatest number. Training spares few, and is quick.
TRAINING_JUDGES, EVALUATION_JUDGES = (0.12, 600), (0.25, 3000)
# With fewer judges than this, chance would choose the default model.
_MIN_JUDGES = 20
_HISTORY_LENGTHS = (1, 5, 20, 100, np.inf)


def train(release: Release, settings: Settings) -> Outcome:
    options, catalogue, index = settings.recommendations, release.catalogue(), release.index
    folder = release.model(recommenders.FOLDER)
    service = options.ranker.feature_service
    release.layout.resolve(service)  # A misspelt name fails now, and not minutes later.
    with step("Fitting the recommenders"):
        terms = Terms.of(catalogue.works)
        events = catalogue.events
        _save(release, fit_models(catalogue, index, Readings.of(events, index), terms, options))
    models = Models.load(folder)  # Mapped, they leave the memory to the hold-out's models.
    absent = [name for name in MODELS[1:] if name not in models.by_name()]
    notes = [f"No {' or '.join(absent)}: too few readers share books."] if absent else []
    # With too few readers to judge by, the model that usually comes second.
    best, metrics = "item-item" if models.item_item else "content", {}
    fitted = list(models.by_name())
    split = Split.of(catalogue, index, options)
    if len(judges := split.judges(*TRAINING_JUDGES)) >= _MIN_JUDGES:
        with step("Training the ranker"), _trial(release, settings, split, judges, terms) as simple:
            trial, booster = simple.with_ranker(service)
            marks = trial.all_marks()
        fitted += ["ranker"] * (booster is not None)
        best = max(marks, key=lambda name: marks[name].ndcg.mean())
        ndcg = Metric(float(marks[best].ndcg.mean()), marks[best].standard_error, True)
        metrics[f"recommendations ndcg@{K}"] = ndcg
        if best == "ranker" and booster and (trees := trial.recommenders.trees):
            trees.save(folder / "ranker")
            booster.save_model(folder / "ranker" / BOOSTER_FILE)
            gains = zip(trees.columns, booster.feature_importance("gain").tolist(), strict=True)
            (folder / "ranker" / "importance.json").write_text(json.dumps(dict(gains)))
    if best != "ranker":
        notes.append(f"Too little data for the ranker to win, so {best} answers in its place.")
    Verdict(best).save(folder / "verdict")
    return Outcome(metrics, notes, dict.fromkeys(fitted, bool(metrics)))


def carry_over(parent: Release, release: Release, settings: Settings) -> list[str]:
    """Count afresh, and keep what the parent learned: neighbours, EASE, LightFM and trees."""
    if not parent.model(recommenders.FOLDER).exists():
        return []
    before, catalogue, index = Recommenders.load(parent), release.catalogue(), release.index
    terms, moved = Terms.of(catalogue.works), index.works_since(parent.index)
    readings = Readings.of(catalogue.events, index)
    authors, earlier = index.ids["author_id"], parent.index.ids["author_id"].all()
    # The last row stands for no author.
    kindred = move_links(before.models.following.kindred, authors.rows(earlier), len(authors) + 1)
    models = count_models(catalogue, index, readings, terms, settings.recommendations, kindred)
    if item_item := before.models.item_item:
        models = replace(models, item_item=move_item_item(item_item, moved, len(index.works)))
    if lightfm := before.models.lightfm:
        moved_readers = index.readers.rows(parent.index.readers.all())
        models = replace(models, lightfm=move_factors(lightfm, moved, moved_readers, terms))
    _save(release, models)
    folder = release.model(recommenders.FOLDER)
    link_tree(parent.model(recommenders.FOLDER) / "ranker", folder / "ranker")
    lost = before.best == "user-knn" and not models.user_knn
    Verdict("content" if lost else before.best).save(folder / "verdict")
    Recommenders.load(release)  # It refuses features that the ranker cannot use.
    return [name for name in before.models.by_name() if name not in models.by_name()]


def _save(release: Release, models: Models) -> None:
    models.save(release.model(recommenders.FOLDER))
    fit_search(release.catalogue(), release.index, models.popular).save(
        release.model(search.FOLDER)
    )


def forget(release: Release, reader_rows: Array) -> None:
    """Blank the readers' histories and vectors. Sums over many readers stay until a build."""
    if not (folder := release.model(recommenders.FOLDER)).exists():
        return
    models = Models.load(folder)
    blank_targets(models.crowd.readers, reader_rows).save(folder / "crowd" / "readers")
    blank_rows(models.crowd.works, reader_rows).save(folder / "crowd" / "works")
    if knn := models.user_knn:
        replace(
            knn,
            likings=blank_rows(knn.likings, reader_rows),
            readers=blank_targets(knn.readers, reader_rows),
            differences=blank_rows(knn.differences, reader_rows),
        ).save(folder / "user_knn")
    if lightfm := models.lightfm:
        stays = ~np.isin(lightfm.readers, reader_rows)
        vectors = np.where(stays[:, None], lightfm.reader_vectors, np.float32(0))
        save_arrays(folder / "lightfm", reader_vectors=vectors)


def names(release: Release) -> list[str]:
    return [EVALUATION]


def evaluate(release: Release, settings: Settings, names: Sequence[str] = ()) -> list[Table]:
    """Every model on one hold-out. A feature service of the user's is set beside the built-in."""
    if names and EVALUATION not in names:
        return []
    try:
        with evaluation(release, settings) as trial:
            marks = judge(trial)
    except ModelUnavailableError:
        if names:
            raise
        return []
    return tables(trial, marks)


@contextmanager
def evaluation(release: Release, settings: Settings) -> Iterator[Trial]:
    catalogue = release.catalogue()
    split = Split.of(catalogue, release.index, settings.recommendations)
    if not len(judges := split.judges(*EVALUATION_JUDGES)):
        raise ModelUnavailableError("Too few readers have read enough to evaluate recommendations.")
    with _trial(release, settings, split, judges, Terms.of(catalogue.works)) as trial:
        yield trial


def judge(trial: Trial) -> dict[str, Marks]:
    marks = trial.all_marks()
    services = _services(trial.recommenders.settings.ranker)
    for service in services:
        ranked, booster = trial.with_ranker(service)
        if booster:
            marks["ranker" if len(services) == 1 else f"ranker ({service})"] = ranked.marks(
                "ranker"
            )
    return marks


def tables(trial: Trial, marks: dict[str, Marks]) -> list[Table]:
    hidden = "the latest events" if trial.split.by_time else "part of each history"
    lengths = trial.split.seen.per_reader[trial.judges]
    by_length = [
        {
            "history": f"{low}+" if high == np.inf else f"{low}-{high - 1}",
            "readers": int(group.sum()),
        }
        | {name: round(float(m.ndcg[group].mean()), 4) for name, m in marks.items()}
        for low, high in pairwise(_HISTORY_LENGTHS)
        if (group := (low <= lengths) & (lengths < high)).any()
    ]
    return [
        Table(
            f"Top {K} of the whole catalogue for {len(trial.judges):,} readers, hiding {hidden}",
            [{"model": name} | m.summary(trial.split) for name, m in marks.items()],
        ),
        Table(f"NDCG@{K} by the works in a reader's history", by_length),
    ]


def _services(options: RankerSettings) -> list[str]:
    return list(dict.fromkeys([RankerSettings().feature_service, options.feature_service]))


@contextmanager
def _trial(
    release: Release, settings: Settings, split: Split, judges: Array, terms: Terms
) -> Iterator[Trial]:
    options, index = settings.recommendations, release.index
    models = fit_models(split.catalogue, index, split.seen, terms, options)
    with holdout(release, split.catalogue, _services(options.ranker)) as scratch:
        # Read back as a service reads them, so that numba compiles for one kind of array.
        models.save(scratch.model(recommenders.FOLDER))
        models = Models.load(scratch.model(recommenders.FOLDER))
        simple = Recommenders(index, options, models, None, "popular")
        yield Trial(split, judges, simple, HistoricalFeatures(scratch))
