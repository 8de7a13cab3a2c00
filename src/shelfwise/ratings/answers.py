"""From columns of numbers to the plain values of an answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shelfwise.arrays import Array
from shelfwise.ratings.model import Model

DECIMALS = 4


def plain(numbers: Array) -> list[Any]:
    """Rounded floats, with None for NaN."""
    rounded = numbers.astype(float).round(DECIMALS)
    if (missing := np.isnan(rounded)).any():
        rounded = rounded.astype(object)
        rounded[missing] = None
    values: list[Any] = rounded.tolist()
    return values


def explanations(
    model: Model, matrix: Array, predicted: Array, corrections: Mapping[str, Array]
) -> list[list[dict[str, Any]]]:
    """For each row: the typical rating, then what each topic adds, the largest first.

    `corrections` are the steps from the model's score to `predicted`, to which each list adds up.
    """
    inputs = model.inputs
    names = [*inputs.distinct_topics, *corrections]
    by_topic = model.contributions(matrix) @ inputs.in_topic
    shares = np.column_stack([by_topic, *corrections.values()]).round(DECIMALS)
    typical = predicted.round(DECIMALS) - shares.sum(axis=1)
    explained = []
    for start, row, values in zip(plain(typical), shares.tolist(), plain(matrix), strict=True):
        parts = {
            name: {"name": name, "contribution": share, "features": {}}
            for name, share in sorted(zip(names, row, strict=True), key=lambda s: -abs(s[1]))
            if share
        }
        for name, topic, value in zip(inputs.names, inputs.topics, values, strict=True):
            if topic in parts:
                parts[topic]["features"][name] = value
        first = {"name": "Typical rating", "contribution": start, "features": {}}
        explained.append([first, *parts.values()])
    return explained
