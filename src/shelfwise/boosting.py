"""Gradient-boosted trees over named inputs: the one wrapper of LightGBM.

LightGBM is imported only to train or to explain. Predictions come from `forest.Forest`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.errors import DamagedReleaseError
from shelfwise.forest import Forest

if TYPE_CHECKING:
    from lightgbm import Booster

MIN_HELD_OUT = 10
"""Fewer rows than this can neither stop training early nor measure a model."""
_EARLY_STOPPING_ROUNDS = 30


@dataclass(frozen=True)
class Examples:
    """Training rows: a (rows, inputs) matrix, with a label and a weight for each row."""

    matrix: Array
    labels: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> Examples:
        return Examples(self.matrix[rows], self.labels[rows], self.weights[rows])

    @classmethod
    def concatenate(cls, parts: Iterable[Examples]) -> Examples:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class BoostedTrees:
    inputs: list[str]
    """The name of each column of the matrix that the trees take."""
    forest: Forest
    lightgbm_text: str

    @classmethod
    def of(cls, booster: Booster, inputs: Sequence[str]) -> Self:
        return cls(list(inputs), Forest.of(booster), booster.model_to_string())

    @cached_property
    def booster(self) -> Booster:
        from lightgbm import Booster

        return Booster(model_str=self.lightgbm_text)

    def predict(self, matrix: Array) -> Array:
        """Raw scores: residuals of the baseline, or log-odds."""
        return self.forest.predict(matrix)


def train_booster(
    training: Examples,
    parameters: Mapping[str, object],
    trees: int,
    validation: Examples | None = None,
    baseline: Callable[[Array], Array] | None = None,
    categories: Sequence[int] = (),
) -> Booster:
    """Up to `trees` trees that correct `baseline`, stopped early on `validation`. Deterministic."""
    import lightgbm

    def dataset(rows: Examples, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        init_score = baseline(rows.matrix) if baseline else None
        options: dict[str, Any] = {"init_score": init_score, "categorical_feature": [*categories]}
        return lightgbm.Dataset(rows.matrix, rows.labels, reference, rows.weights, **options)

    parameters = {"max_bin": 63, "deterministic": True, "verbosity": -1, **parameters}
    train_set = dataset(training)
    if validation is None or len(validation) < MIN_HELD_OUT:
        return lightgbm.train(parameters, train_set, trees)
    stop = lightgbm.early_stopping(_EARLY_STOPPING_ROUNDS, verbose=False)
    valid_sets = [dataset(validation, train_set)]
    return lightgbm.train(parameters, train_set, trees, valid_sets, callbacks=[stop])


def require_inputs(model: str, names: Iterable[str], available: Iterable[str]) -> None:
    """Raise DamagedReleaseError unless every input that a model was trained on is available."""
    if missing := sorted(set(names) - set(available)):
        raise DamagedReleaseError(
            f"The {model} was trained on {missing[0]}, which is no longer computed. Run "
            "`shelfwise build`, without --no-train."
        )


def input_matrix(
    names: Sequence[str], computed: Mapping[str, Array | float], refs: Sequence[str], stored: Array
) -> Array:
    """Float32 of shape (len(stored), len(names)).

    Each name is a key of `computed`, or one of `refs`, which name the columns of `stored`.
    """
    columns = {**computed, **dict(zip(refs, stored.T, strict=True))}
    matrix = np.empty((len(stored), len(names)), np.float32)
    for position, name in enumerate(names):
        matrix[:, position] = columns[name]
    return matrix
