"""A model's inputs, selected by name."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from shelfwise.arrays import Array
from shelfwise.errors import DamagedReleaseError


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
    for place, name in enumerate(names):
        matrix[:, place] = columns[name]
    return matrix
