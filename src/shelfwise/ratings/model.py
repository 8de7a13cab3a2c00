"""Boosted trees over named inputs, saved as arrays and text."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.trees import Forest

if TYPE_CHECKING:
    from lightgbm import Booster


@dataclass(frozen=True)
class Inputs:
    """A model's columns, in order."""

    names: list[str]
    topics: list[str]
    added: list[int]
    """The columns that are in the score's own unit. Trees only correct their weighted sum."""

    def terms(self, matrix: Array) -> Array:
        terms = matrix.take(self.added, axis=1).astype(float)
        return np.where(np.isnan(terms), 0, terms)

    @cached_property
    def distinct_topics(self) -> list[str]:
        return list(dict.fromkeys(self.topics))

    @cached_property
    def in_topic(self) -> Array:
        """Columns by distinct topics: 1 where the column belongs."""
        return np.equal.outer(self.topics, self.distinct_topics).astype(np.float32)


@dataclass(frozen=True)
class Model:
    inputs: Inputs
    start: float
    weights: list[float]
    """Of the added columns."""
    forest: Forest
    lightgbm_text: str
    importance: list[float] = field(default_factory=list)
    """Each input's mean absolute contribution."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = json.loads((folder / "model.json").read_text())
        return cls(
            Inputs(**saved.pop("inputs")),
            forest=Forest.load(folder),
            lightgbm_text=(folder / "lightgbm.txt").read_text(),
            **saved,
        )

    def save(self, folder: Path) -> None:
        self.forest.save(folder)
        saved = {name: getattr(self, name) for name in ("start", "weights", "importance")}
        (folder / "model.json").write_text(json.dumps({"inputs": asdict(self.inputs), **saved}))
        (folder / "lightgbm.txt").write_text(self.lightgbm_text)

    def predict(self, matrix: Array) -> Array:
        """A rating, or the log-odds of a hit."""
        scores: Array = self.baseline(matrix) + self.forest.predict(matrix)
        return scores

    def baseline(self, matrix: Array) -> Array:
        """The score before any tree."""
        scores: Array = self.start + (self.inputs.terms(matrix) * self.weights).sum(axis=1)
        return scores

    def contributions(self, matrix: Array) -> Array:
        """SHAP values, a column for each input. With one constant, they add up to `predict`."""
        shares = np.array(self.booster.predict(matrix, pred_contrib=True, num_threads=1))[:, :-1]
        shares[:, self.inputs.added] += self.inputs.terms(matrix) * self.weights
        return shares

    @cached_property
    def booster(self) -> Booster:
        from lightgbm import Booster

        return Booster(model_str=self.lightgbm_text)
