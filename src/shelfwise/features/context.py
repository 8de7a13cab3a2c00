"""What a feature function is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from shelfwise.catalogue.tables import Catalogue
from shelfwise.settings import Settings

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    catalogue: Catalogue
    settings: Settings
    artifacts: Path
    """For what a function fits. Its `kept/` is carried into hold-outs and `--no-train` builds."""
    _results: dict[Any, Any] = field(default_factory=dict, repr=False)

    def once(self, compute: Callable[["Context"], T]) -> T:
        """`compute(self)`, computed once for all the views that need it. Do not alter it."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        result: T = self._results[compute]
        return result
