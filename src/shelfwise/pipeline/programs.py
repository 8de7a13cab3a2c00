"""The interfaces through which a build calls the modules of `training/` and the feature repo."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from shelfwise.home.release import Release, ResultTable, TrainingResult
from shelfwise.settings import Settings
from shelfwise.store.definitions import Definitions


class TrainingProgram(Protocol):
    """A module of `training/`. It needs `definitions` to compute the features of its hold-outs."""

    def train(
        self, release: Release, settings: Settings, definitions: Definitions
    ) -> TrainingResult: ...

    def carry_over(self, parent: Release, release: Release, settings: Settings) -> list[str]:
        """Copy the parent's models to `release`. Returns the names of those it lacks data for."""

    def names(self, release: Release) -> list[str]:
        """The models and feature sets that `evaluate` can compare."""

    def evaluate(
        self,
        release: Release,
        settings: Settings,
        definitions: Definitions,
        names: Sequence[str] = (),
    ) -> list[ResultTable]: ...


@dataclass(frozen=True)
class Programs:
    training: Mapping[str, TrainingProgram]
    definitions: Callable[[Settings], Definitions]
