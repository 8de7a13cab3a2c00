"""Vectorised scoring of LightGBM's trees (Lucchese et al., "QuickScorer", SIGIR 2015).

Each split has a bit mask of the leaves in its left subtree, which a row that goes right cannot
reach. A row's leaf is the leftmost one that no such mask excludes. No step branches on the data,
so the inner loop runs on SIMD instructions.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from shelfwise.arrays import Array
from shelfwise.errors import InputError

if TYPE_CHECKING:
    from lightgbm import Booster

MAX_LEAVES = 64
_BLOCK = 256  # rows scored together: their features stay in the processor's cache
_SPLITS_AT_ONCE = 3  # evaluated in one pass over the rows, for fewer loads and stores
_VECTOR_WIDTH = 32  # a block is padded to whole vectors, as the leftover rows would go one by one


@dataclass(frozen=True)
class Forest:
    """Each array has a row for each tree. Small trees are padded with splits whose mask is 0."""

    split_features: Array
    """Twice a split's feature, plus one if a missing value goes right."""
    thresholds: Array
    leaf_masks: Array
    """Each split's bit mask of the leaves in its left subtree."""
    leaf_values: Array

    @classmethod
    def of(cls, booster: Booster) -> Self:
        trees = booster.dump_model()["tree_info"]
        if (width := max(tree["num_leaves"] for tree in trees)) > MAX_LEAVES:
            raise InputError(f"A tree has {width} leaves. Set num_leaves to {MAX_LEAVES} or fewer.")
        shape = len(trees), -(-(width - 1) // _SPLITS_AT_ONCE) * _SPLITS_AT_ONCE
        split_features, thresholds = np.zeros(shape, np.uint32), np.zeros(shape)
        leaf_masks = np.zeros(shape, np.uint32 if width <= 32 else np.uint64)
        leaf_values = np.zeros((len(trees), width))
        for row, tree in enumerate(trees):
            splits: list[tuple[int, float, int]] = []
            leaves = _flatten(tree["tree_structure"], splits, first_leaf=0)
            leaf_values[row, : len(leaves)] = leaves
            for column, split in enumerate(splits):
                cell = row, column
                split_features[cell], thresholds[cell], leaf_masks[cell] = split
        return cls(split_features, _round_down(thresholds), leaf_masks, leaf_values)

    def __post_init__(self) -> None:
        # Numba would compile once for fresh arrays and again for memory-mapped ones.
        for array in vars(self).values():
            array.flags.writeable = False

    def predict(self, matrix: Array) -> Array:
        """Raw scores, as `Booster.predict(matrix, raw_score=True)` gives for float32 rows."""
        return _score(np.ascontiguousarray(matrix, np.float32), *vars(self).values())


def _flatten(
    node: dict[str, Any], splits: list[tuple[int, float, int]], first_leaf: int
) -> list[float]:
    """Add a subtree's splits to `splits`, and return its leaf values from left to right."""
    if "leaf_value" in node:
        return [node["leaf_value"]]
    if node["decision_type"] != "<=" or node["missing_type"] == "Zero":
        raise InputError("Served models cannot use categorical_feature or zero_as_missing.")
    left = _flatten(node["left_child"], splits, first_leaf)
    right = _flatten(node["right_child"], splits, first_leaf + len(left))
    # A feature that was never missing in training is read as 0 when it is.
    goes_left = node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
    feature = 2 * node["split_feature"] + (not goes_left)
    splits.append((feature, node["threshold"], (2 ** len(left) - 1) << first_leaf))
    return left + right


def _round_down(thresholds: Array) -> Array:
    """The float32 thresholds that split float32 values exactly as the float64 ones do."""
    limits = np.finfo(np.float32)
    exact = thresholds.clip(limits.min, limits.max)
    nearest = exact.astype(np.float32)
    return np.nextafter(nearest, np.float32(-np.inf), out=nearest, where=nearest > exact)


@numba.njit(cache=True, nogil=True)
def _score(
    matrix: Array,
    split_features: Array,
    thresholds: Array,
    leaf_masks: Array,
    leaf_values: Array,
) -> Array:
    rows, features = matrix.shape
    scores = np.zeros(rows)
    values = np.zeros((2 * features, _BLOCK), np.float32)
    excluded, zero = np.empty(_BLOCK, leaf_masks.dtype), leaf_masks.dtype.type(0)
    for start in range(0, rows, _BLOCK):
        block, sums = matrix[start : start + _BLOCK], scores[start:]
        padded = len(block) if len(block) < 4 else -(-len(block) // _VECTOR_WIDTH) * _VECTOR_WIDTH
        for feature in range(features):
            for row in range(len(block)):
                value = block[row, feature]
                values[2 * feature, row] = -np.inf if np.isnan(value) else value
                values[2 * feature + 1, row] = np.inf if np.isnan(value) else value
        for tree in range(len(leaf_values)):
            for row in range(padded):
                excluded[row] = 0
            for split in range(0, split_features.shape[1], _SPLITS_AT_ONCE):
                a, b, c = _three_splits(split_features, tree, split)
                a_limit, b_limit, c_limit = _three_splits(thresholds, tree, split)
                a_leaves, b_leaves, c_leaves = _three_splits(leaf_masks, tree, split)
                for row in range(padded):
                    excluded[row] |= (
                        (a_leaves if values[a, row] > a_limit else zero)
                        | (b_leaves if values[b, row] > b_limit else zero)
                        | (c_leaves if values[c, row] > c_limit else zero)
                    )
            for row in range(len(block)):
                leaf = np.uint32(trailing_zeros(~excluded[row]))  # type: ignore[call-arg]
                sums[row] += leaf_values[tree, leaf]
    return scores


@numba.njit(inline="always")
def _three_splits(table: Array, row: int, first: int) -> tuple[Any, Any, Any]:
    return table[row, first], table[row, first + 1], table[row, first + 2]
