"""Train the recommenders, carry them into a release that is not trained, and evaluate them."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.boosting import Examples
from shelfwise.catalogue.interactions import History
from shelfwise.errors import ModelUnavailableError
from shelfwise.features.embeddings import TextEmbeddings
from shelfwise.home.release import Metric, Release, ResultTable, TrainingResult
from shelfwise.pipeline.features import holdout
from shelfwise.progress import step
from shelfwise.recommend.data import RowMapping, TrainingData
from shelfwise.recommend.evaluation import K, RankingMetrics, Split, splits
from shelfwise.recommend.options import ListOptions
from shelfwise.recommend.ranking.ranker import RankerModel
from shelfwise.recommend.recommenders import FOLDER, Recommenders
from shelfwise.recommend.registry import RANKER, model_class, registered, served_names
from shelfwise.recommend.terms import TermMatrices
from shelfwise.recommend.text_vectors import TextVectors
from shelfwise.search.build import build_search_index
from shelfwise.settings import Settings
from shelfwise.settings.models import RankerSettings, RecommendationSettings
from shelfwise.store.definitions import Definitions
from shelfwise.store.offline import HistoricalFeatures

from .train_ranker import Holdout, RankerInputs, query_groups, stored_inputs, train_ranker

EVALUATION = "recommendations"
# (share, maximum number) of validation readers, in a build and in `shelfwise evaluate`.
TRAINING_VALIDATION, EVALUATION_VALIDATION = (0.12, 600), (0.25, 3000)
_MIN_VALIDATION_READERS = 20
"""With fewer, noise would decide which model is the default."""
_HISTORY_LENGTHS = (1, 5, 20, 100, np.inf)


def fit_recommenders(data: TrainingData) -> Recommenders:
    """Every registered model. Two are fitted at a time, as LightFM uses only one thread."""
    specs = registered(data.settings)
    classes = {name: model_class(spec) for name, spec in specs.items()}
    with ThreadPoolExecutor(2) as pool:
        fitted = pool.map(lambda name: classes[name].fit(data, **specs[name].options), specs)
        models = {name: m for name, m in zip(specs, fitted, strict=True) if m is not None}
    return Recommenders(data.index, data.settings, data.items, models)


@dataclass(frozen=True)
class Validation(Holdout):
    """The last hold-out, on whose `readers` models are compared, and any earlier ones."""

    release: Release
    earlier: list[Holdout]
    readers: Array
    groups: list[Examples] = field(default_factory=list)
    """What the ranker was trained on."""

    def with_ranker(self, service: str) -> Self:
        """With a ranker trained at the earlier cut-offs, or else on the split's other readers."""
        others = self.split.readers[~np.isin(self.split.readers, self.readers)]
        parts = [(h, h.split.readers) for h in self.earlier] or [(self, others)]
        count = sum(len(readers) for _, readers in parts)
        holdouts: list[Holdout] = [*self.earlier, self]
        can_rank = all(holdout.recommenders.can_rank for holdout in holdouts)
        if not can_rank or count < self.recommenders.settings.ranker.min_readers:
            return self
        stored = stored_inputs(self.release, service, by_time=bool(self.split.cutoff))
        inputs = RankerInputs.of(holdouts, stored)
        return self._trained([g for part in parts for g in query_groups(*part, inputs)], inputs)

    def final_ranker(self) -> RankerModel | None:
        """The ranker to serve. By time, it learns from the latest cut-off too."""
        if not (self.earlier and (ranker := self.recommenders.ranker)):
            return self.recommenders.ranker
        inputs = RankerInputs(ranker.feature_service, ranker.trees.inputs)
        latest = query_groups(self, self.split.readers, inputs)
        return self._trained([*self.groups, *latest], inputs).recommenders.ranker

    def _trained(self, groups: list[Examples], inputs: RankerInputs) -> Self:
        if not groups:
            return self
        options = self.recommenders.settings.ranker
        ranker = train_ranker(groups, inputs, options, by_time=bool(self.split.cutoff))
        recommenders = replace(self.recommenders, ranker=ranker, default=RANKER)
        return replace(self, recommenders=recommenders, groups=groups)

    def metrics(self, name: str) -> RankingMetrics:
        """Of the lists that the service would give, with its rules and fallbacks."""

        def recommend(history: History) -> Array:
            weighted = self.recommenders.weigh(history)
            scorer = self.recommenders.scorer(name, weighted, self.features)
            _, selected = self.recommenders.top_works(*scorer, weighted, ListOptions(K))
            return np.array([item.work for item in selected], int)

        return RankingMetrics.of(self.split, self.readers, recommend)

    def all_metrics(self) -> dict[str, RankingMetrics]:
        names = self.recommenders.served + [RANKER] * bool(self.recommenders.ranker)
        # Trends say nothing about works that are hidden at random.
        return {n: self.metrics(n) for n in names if n != "trending" or self.split.cutoff}


def train(release: Release, settings: Settings, definitions: Definitions) -> TrainingResult:
    options = settings.recommendations
    release.layout.resolve(options.ranker.feature_service)  # A misspelt name fails at once.
    # Most of a validation runs on one core, so the models to serve are fitted beside it.
    with step("Fitting and validating the recommenders"), ThreadPoolExecutor(1) as pool:
        data = _training_data(release, options)
        fitting = pool.submit(fit_recommenders, data)
        selection = _select_model(release, options, definitions, data)
        recommenders = fitting.result()
    fitted = recommenders.served
    absent = [name for name in served_names(options) if name not in (RANKER, *fitted)]
    notes = [f"No {' or '.join(absent)}: too few readers share books."] if absent else []
    # Without a validation, the default is the model that usually comes second to the ranker.
    chosen = selection or ModelSelection(
        "item-item" if "item-item" in fitted else "content", fitted
    )
    if chosen.default != RANKER:
        notes.append(
            f"There is too little data to train a better ranker, so {chosen.default} answers."
        )
    _save(release, replace(recommenders, ranker=chosen.ranker, default=chosen.default))
    return TrainingResult(chosen.metrics, notes, dict.fromkeys(chosen.compared, bool(selection)))


@dataclass(frozen=True)
class ModelSelection:
    """The model that answers by default, and its metric on the validation readers."""

    default: str
    compared: list[str]
    metrics: dict[str, Metric] = field(default_factory=dict)
    ranker: RankerModel | None = None


def _select_model(
    release: Release, options: RecommendationSettings, definitions: Definitions, data: TrainingData
) -> ModelSelection | None:
    """None if there are too few validation readers."""
    all_splits = splits(data.catalogue, data.index, options)
    if len(readers := _test_readers(all_splits, *TRAINING_VALIDATION)) < _MIN_VALIDATION_READERS:
        return None
    with _validation(release, options, definitions, all_splits, readers, data) as validation:
        validation = validation.with_ranker(options.ranker.feature_service)
        results = validation.all_metrics()
        best = max(results, key=lambda name: results[name].ndcg.mean())
        ranker = validation.final_ranker() if best == RANKER else None
    ndcg = Metric(float(results[best].ndcg.mean()), results[best].standard_error, True)
    # The two are not comparable, so the gate must see them under different names.
    name = f"{'next-read' if validation.split.cutoff else 'recommendations'} ndcg@{K}"
    return ModelSelection(best, list(results), {name: ndcg}, ranker)


def carry_over(parent: Release, release: Release, settings: Settings) -> list[str]:
    if not parent.model(FOLDER).exists():
        return []
    previous, specs = Recommenders.load(parent), registered(settings.recommendations)
    data = _training_data(release, settings.recommendations)
    rows = RowMapping(parent.index, release.index)
    carried = {n: m.carry_over(data, rows, **specs[n].options) for n, m in previous.models.items()}
    models = {name: model for name, model in carried.items() if model is not None}
    dropped = [name for name in carried if name not in models]
    default = "content" if previous.default in dropped else previous.default
    recommenders = Recommenders(data.index, data.settings, data.items, models)
    _save(release, replace(recommenders, ranker=previous.ranker, default=default))
    Recommenders.load(release)  # It raises an error if the ranker lacks one of its inputs.
    return dropped


def _training_data(release: Release, options: RecommendationSettings) -> TrainingData:
    catalogue = release.catalogue()
    terms = TermMatrices.of(catalogue.works)
    text = TextVectors.of(catalogue, terms.tags, TextEmbeddings.load(release.artifacts))
    return TrainingData.of(catalogue, release.index, options, terms, text)


def _save(release: Release, recommenders: Recommenders) -> None:
    recommenders.save(release)
    build_search_index(release, recommenders.items.popularity)


def names(release: Release) -> list[str]:
    return [EVALUATION, *served_names(release.settings.recommendations)]


def evaluate(
    release: Release, settings: Settings, definitions: Definitions, names: Sequence[str] = ()
) -> list[ResultTable]:
    """Every model on one hold-out. A user's feature service is compared with the built-in one."""
    try:
        with evaluation(release, settings, definitions) as validation:
            return result_tables(validation, compare_models(validation))
    except ModelUnavailableError:
        if names:
            raise
        return []


@contextmanager
def evaluation(
    release: Release, settings: Settings, definitions: Definitions
) -> Iterator[Validation]:
    catalogue, options = release.catalogue(), settings.recommendations
    all_splits = splits(catalogue, release.index, options)
    if not len(readers := _test_readers(all_splits, *EVALUATION_VALIDATION)):
        raise ModelUnavailableError("Too few readers have read enough to evaluate recommendations.")
    data = _training_data(release, options)
    with _validation(release, options, definitions, all_splits, readers, data) as validation:
        yield validation


def compare_models(validation: Validation) -> dict[str, RankingMetrics]:
    results, services = validation.all_metrics(), _services(validation.recommenders.settings)
    for service in services:
        if (ranked := validation.with_ranker(service)).recommenders.ranker:
            name = RANKER if len(services) == 1 else f"{RANKER} ({service})"
            results[name] = ranked.metrics(RANKER)
    return results


def result_tables(validation: Validation, results: dict[str, RankingMetrics]) -> list[ResultTable]:
    split, readers = validation.split, validation.readers
    held_out = (
        f"what they read after {split.cutoff:%Y-%m-%d}" if split.cutoff else "part of each history"
    )
    lengths = split.train.per_reader[readers]
    by_length = []
    for low, high in pairwise(_HISTORY_LENGTHS):
        if (group := (low <= lengths) & (lengths < high)).any():
            label = f"{low}+" if high == np.inf else f"{low}-{high - 1}"
            ndcg = {name: round(float(m.ndcg[group].mean()), 4) for name, m in results.items()}
            by_length.append({"history": label, "readers": int(group.sum())} | ndcg)
    return [
        ResultTable(
            f"Top {K} of the whole catalogue for {len(readers):,} readers, hiding {held_out}",
            [{"model": name} | metrics.summary(split) for name, metrics in results.items()],
        ),
        ResultTable(f"NDCG@{K} by the works in a reader's history", by_length),
    ]


def _services(options: RecommendationSettings) -> list[str]:
    return list(dict.fromkeys([RankerSettings().feature_service, options.ranker.feature_service]))


def _test_readers(all_splits: list[Split], share: float, limit: int) -> Array:
    """With earlier cut-offs to train on, no reader needs to be kept for training."""
    return all_splits[-1].validation_readers(1 if len(all_splits) > 1 else share, limit)


@contextmanager
def _validation(
    release: Release,
    options: RecommendationSettings,
    definitions: Definitions,
    all_splits: list[Split],
    readers: Array,
    full: TrainingData,
) -> Iterator[Validation]:
    by_time = {split.cutoff or release.as_of: split for split in all_splits}
    catalogues = {time: split.catalogue for time, split in by_time.items()}
    with holdout(release, catalogues, definitions.for_services(_services(options))) as scratch:
        features, holdouts = HistoricalFeatures(scratch, times=list(by_time)), []
        for time, split in by_time.items():
            text = full.text.for_holdout(split.train.per_work)
            data = TrainingData.of(split.catalogue, release.index, options, full.terms, text)
            # Memory-mapped as in a service, so that numba compiles for one kind of array.
            shutil.rmtree(scratch.model(FOLDER), ignore_errors=True)
            fit_recommenders(data).save(scratch)
            holdouts.append(
                Holdout(split, Recommenders.load(scratch, options), features.as_of(time))
            )
        *earlier, last = holdouts
        yield Validation(last.split, last.recommenders, last.features, release, earlier, readers)
