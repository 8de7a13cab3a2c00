"""What the function behind a feature view is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shelfwise.catalogue.tables import Catalogue
from shelfwise.settings import Settings


@dataclass(frozen=True)
class Context:
    """The input of a CatalogueView's `compute` function."""

    catalogue: Catalogue
    settings: Settings
    artifacts: Path
    """The folder for fitted artifacts. Hold-outs and `--no-train` builds reuse its `kept/`."""
    _results: dict[Any, Any] = field(default_factory=dict, repr=False)

    def cached[T](self, compute: Callable[[Context], T]) -> T:
        """`compute(self)`, cached and shared between views. Do not mutate the result."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        result: T = self._results[compute]
        return result
