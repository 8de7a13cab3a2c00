"""The programs in `training/`, and what a build asks of each."""

from collections.abc import Sequence
from typing import Protocol, cast

from shelfwise import paths
from shelfwise.arrays import Array
from shelfwise.releases.outcome import Outcome, Table
from shelfwise.releases.release import Release
from shelfwise.settings import Settings


class Program(Protocol):
    def train(self, release: Release, settings: Settings) -> Outcome: ...

    def carry_over(self, parent: Release, release: Release, settings: Settings) -> list[str]:
        """Give `release` the parent's models. Returns those that its data no longer support."""

    def names(self, release: Release) -> list[str]:
        """The models and feature sets that `evaluate` can compare."""

    def evaluate(
        self, release: Release, settings: Settings, names: Sequence[str] = ()
    ) -> list[Table]: ...

    def forget(self, release: Release, reader_rows: Array) -> None:
        """Blank all that the models hold on these readers."""


def training_programs() -> dict[str, Program]:
    return {
        name: cast(Program, paths.program("training", f"train_{name}"))
        for name in ("ratings", "recommenders")
    }
