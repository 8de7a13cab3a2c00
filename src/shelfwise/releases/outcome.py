"""What training and evaluation report."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Metric:
    """Measured on a hold-out chosen by a hash of ids, so that two builds can be compared."""

    value: float
    standard_error: float
    higher_is_better: bool


@dataclass(frozen=True)
class Outcome:
    metrics: dict[str, Metric] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""
    models: dict[str, bool] = field(default_factory=dict)
    """For each model that was fitted, whether it was measured on a hold-out."""

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(
            self.metrics | other.metrics, self.notes + other.notes, self.models | other.models
        )


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, Any]]
