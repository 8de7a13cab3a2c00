"""Point-in-time joins of feature history to a user's frame, normalising its keys and times."""

import warnings
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from shelfwise.arrays import Array
from shelfwise.books.text import clean_text
from shelfwise.catalogue.interactions import unix_seconds
from shelfwise.errors import InputError
from shelfwise.home.layout import TIMESTAMP
from shelfwise.home.release import HISTORY_PARTS, Release
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.store import history
from shelfwise.store.offline import HistoricalFeatures


def join_history(
    release: Release,
    frame: pd.DataFrame,
    names: Sequence[str],
    log: FeedbackLog,
    ray_address: str | None,
) -> pd.DataFrame:
    """`frame` with a `view__feature` column for each feature, as it was at each row's time."""
    release.require_intact(HISTORY_PARTS)
    layout, offline = release.layout, HistoricalFeatures(release, ray_address)
    features = layout.resolve(",".join(names))
    times = _row_times(frame, release)
    columns: dict[str, pd.api.extensions.ExtensionArray] = {}
    for name, group in groupby(sorted(features, key=lambda f: f.view), lambda f: f.view):
        view, view_features = layout.views[name], list(group)
        start = history.timestamps(release.history / name).min()
        if n_early := int((times < start).sum()):
            warnings.warn(
                f"{n_early} rows are from before {start:%Y-%m-%d %H:%M} UTC, when the history of "
                f"{name!r} begins, and get missing values. Where events have times, "
                "`shelfwise features --backfill` computes earlier history.",
                stacklevel=3,
            )
        ids = _row_ids(frame, view.join_key, release)
        if view.join_key == "reader_id":
            ids = ids.mask(_is_erased(ids, times, release, log))
        table = offline.at(view, view_features, ids, times)
        columns |= {f.ref: table[f.name].to_pandas().array for f in view_features}
    new_columns = {f"{f.view}__{f.name}": columns[f.ref] for f in features}
    feature_frame = pd.DataFrame(new_columns, index=frame.index, copy=False)
    frame = frame.drop(columns=list(new_columns), errors="ignore")
    return pd.concat([frame, feature_frame], axis=1, copy=False)


def _is_erased(ids: pd.Series, times: pd.Series, release: Release, log: FeedbackLog) -> Array:
    erasures = log.erasures(ids.dropna().unique().tolist())
    until = {
        reader_id: np.inf if release.predates(erasure.received_at) else erasure.received_at
        for reader_id, erasure in erasures.items()
    }
    return np.asarray(unix_seconds(times) <= ids.map(until).to_numpy(float))


def _row_times(frame: pd.DataFrame, release: Release) -> pd.Series:
    """Each row's time, with naive ones taken as UTC. Without such a column: the release's time."""
    column = next((name for name in (TIMESTAMP, "timestamp") if name in frame), None)
    if column is None:
        return pd.Series(pd.Timestamp(release.as_of), frame.index)
    is_numeric = pd.api.types.is_numeric_dtype(frame[column])
    options = {"unit": "s"} if is_numeric else {"format": "ISO8601"}
    try:
        return pd.to_datetime(frame[column], utc=True, **options)
    except ValueError as error:
        raise InputError(f"{column} must hold times, Unix seconds or ISO dates: {error}") from None


def _row_ids(frame: pd.DataFrame, join_key: str, release: Release) -> pd.Series:
    """A key column as text. A work, author or publisher can be implied by a book or a work."""
    if join_key in frame:
        # convert_dtypes restores integer ids that pandas made floats because one is missing.
        codes, texts = pd.factorize(frame[join_key].convert_dtypes().astype("string"))
        return pd.Series(np.array([*map(clean_text, texts), None], object)[codes], frame.index)
    index = release.index
    for source_key, keys_of in ("book_id", index.keys_of_books), ("work_id", index.keys_of_works):
        if source_key in frame:
            keys = keys_of(index.ids[source_key].rows(_row_ids(frame, source_key, release)))
            if join_key in keys:
                ids = np.array([*index.ids[join_key].all(), None], object)
                return pd.Series(ids[keys[join_key]])
    raise InputError(f"These features need a {join_key} column; there are {list(frame.columns)}.")
