"""The ranker's trees, from lists of candidates in which the hidden works are marked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import lightgbm
import numpy as np

from list_split import Split
from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.reader import Reader
from shelfwise.recommend.evidence import AFFINITY, Evidence
from shelfwise.recommend.filters import Wishes
from shelfwise.recommend.ranker import FEW_BOOKS, feature_keys, ranker_matrix, signal_names
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.recommend.shelf import among
from shelfwise.recommend.taste import freshness
from shelfwise.settings.recommendations import RankerSettings
from shelfwise.store.source import Features

# Visitors name a few books. Every so many readers also appear as one, in case none has so few.
_VISITOR_EVERY = 5
_READERS_PER_TREE = 10
# Misses outnumber hits by far. Leaving some out saves time, and shifts all odds alike.
_MISSES_SHOWN = 0.4


@dataclass(frozen=True)
class Lesson:
    """One reader's candidates."""

    matrix: Array
    labels: Array
    weight: float


def lessons(
    split: Split, readers: Array, simple: Recommenders, features: Features, service: str
) -> Iterator[Lesson]:
    """`simple` and `features` must know nothing of the split's hidden events."""
    fresh = freshness(split.wanted.times, simple.settings.half_life_days)
    weights = split.wanted.matrix(fresh).sum(axis=1) / split.wanted.per_reader.clip(1)
    rng, names = np.random.default_rng(0), columns(simple, features, service)

    def lesson(history: Reader, hits: Array, ignored: Array, known_as: int) -> Iterator[Lesson]:
        evidence = Evidence.of(simple.models, simple.taste(history))
        works = evidence.candidates(replace(simple.offer(history, Wishes()), read=np.sort(ignored)))
        # An unread work cannot be a hit, so it must not be a miss: new books would sink.
        works = works[split.seen.per_work[works] > 0]
        labels = among(works, np.sort(hits))
        if labels.any() and len(evidence.taste.liked):
            shown = labels | (rng.random(len(works)) < _MISSES_SHOWN)
            keys = feature_keys(simple.index, works[shown], known_as)
            matrix = ranker_matrix(names, evidence.signals(works[shown]), features, service, keys)
            yield Lesson(matrix, labels[shown], weights[history.row])

    for number, row in enumerate(readers):
        reader, wanted = split.seen.reader(row), split.wanted.reader(row).works
        yield from lesson(reader, wanted, reader.works, row)
        if number % _VISITOR_EVERY == 0 and len(reader.works) > 2 * FEW_BOOKS:
            few = np.sort(rng.choice(len(reader.works), rng.integers(FEW_BOOKS) + 1, replace=False))
            # Everybody's bestsellers follow from any few books, and are no answer to these few.
            fame = split.seen.per_work[wanted]
            telling = rng.random(len(wanted)) < np.median(fame) / fame
            # The rest of their true history is neither a hit nor a miss.
            ignored = np.concatenate([reader.works, wanted[~telling]])
            visitor = Reader.of(reader.works[few], reader.ratings[few], row=row)
            yield from lesson(visitor, wanted[telling], ignored, NO_ROW)


def columns(simple: Recommenders, features: Features, service: str) -> list[str]:
    return [*signal_names(simple.models, simple.taste(None)), *features.columns(service)]


def fit_trees(taught: list[Lesson], names: list[str], options: RankerSettings) -> lightgbm.Booster:
    sizes = [len(lesson.labels) for lesson in taught]
    data = lightgbm.Dataset(
        np.concatenate([lesson.matrix for lesson in taught]),
        np.concatenate([lesson.labels for lesson in taught]),
        weight=np.repeat([lesson.weight for lesson in taught], sizes),
        feature_name=[name.replace(":", "__") for name in names],
    )
    parameters = {
        "objective": "binary",
        "learning_rate": options.learning_rate,
        "num_leaves": options.leaves,
        "min_data_in_leaf": 100,
        "lambda_l2": 10,
        "feature_fraction": 0.6,
        "extra_trees": True,
        "max_bin": 63,
        "monotone_constraints": [int(name == AFFINITY) for name in names],
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    trees = min(options.trees, 1 + len(taught) // _READERS_PER_TREE)
    return lightgbm.train(parameters, data, trees)
