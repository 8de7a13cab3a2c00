"""Searching a column of text with Arrow's RE2 engine, for speed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shelfwise.arrays import Array


def contains(texts: pd.Series, pattern: str) -> Array:
    """Whether each text has a match. The pattern must have no look-around."""
    found = pc.match_substring_regex(pa.array(texts, pa.string(), from_pandas=True), pattern)
    mask: Array = found.fill_null(False).to_numpy(zero_copy_only=False)
    return mask


def matching_rows(texts: pd.Series, pattern: str) -> list[int]:
    rows: list[int] = np.flatnonzero(contains(texts, pattern)).tolist()
    return rows
