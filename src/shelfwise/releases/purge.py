"""Removing erased readers and expired events from all that the home and Redis hold.

Nothing else alters a published release. Requests do not wait for it: they consult the list of
erasures themselves. Every step can be repeated, so a purge that is cut short is simply run again.
"""

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shelfwise.feedback.log import FeedbackLog
from shelfwise.feedback.tables import without_erased, without_events_before
from shelfwise.progress import say
from shelfwise.releases.home import Home
from shelfwise.releases.programs import training_programs
from shelfwise.releases.rejections import drop_rejections, rejected_readers
from shelfwise.releases.release import Release
from shelfwise.settings import Settings
from shelfwise.store import history
from shelfwise.store.layout import READER_HISTORY, STABLE_PROJECT, TIMESTAMP
from shelfwise.store.online import backend_for
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient


def retention_cutoff(settings: Settings, imported_at: float) -> float | None:
    days = settings.releases.retention_days
    return days and imported_at - days * 86_400


def purge(settings: Settings, client: RedisClient | None) -> int:
    """Returns how many erased readers were still to be found."""
    home, found = Home(settings.home), set[str]()
    _drop_leftovers(home)
    with FeedbackLog(settings) as log:
        for release in filter(None, [*home.releases(), home.draft()]):
            if log.has_erasures() and (erasures := log.erasures(_named_readers(release))):
                found |= _erase(release, erasures, client)
        if cutoff := retention_cutoff(settings, home.current().manifest.imported_at):
            log.purge_before(cutoff)
            for release in home.releases():
                _expire(release, cutoff, client)
        log.compact()
    return len(found)


def _drop_leftovers(home: Home) -> None:
    """What a killed build wrote cannot be read, and so cannot be searched for a reader."""
    for folder in home.path.glob("scratch-*"):
        shutil.rmtree(folder)
    draft = home.draft()
    if home.draft_folder.exists() and not (draft and "train" in draft.manifest.stages):
        shutil.rmtree(home.draft_folder)
        say("An unfinished draft was discarded. Start its build again.")


def _named_readers(release: Release) -> list[str]:
    named = {*release.index.readers.all(), *rejected_readers(release.tables)}
    for file in _reader_files(release):
        named.update(pq.read_table(file, columns=["reader_id"])["reader_id"].to_pylist())
    return list(named - {""})


def _erase(release: Release, erasures: Mapping[str, float], client: RedisClient | None) -> set[str]:
    readers = release.index.readers
    # Somebody who came back after an erasure keeps what they have done since.
    returned = {reader for reader in erasures if readers.row(reader) >= 0}
    returned -= set(release.erased_among(erasures))
    gone = {reader: np.inf for reader in erasures if reader not in returned}
    for file in _reader_files(release):
        _rewrite(file, partial(_without_rows_until, {**erasures, **gone}))
    drop_rejections(release.tables, set(erasures))
    if not gone:
        return set()
    rows = readers.rows(gone)
    rows = rows[rows >= 0]
    if len(rows):
        _forget_in_models(release, rows)
        without_erased(release.catalogue(), gone).save(release.tables)
    backends = [backend_for(release, None)]
    if client is not None:
        backends += [backend_for(release, client), RedisBackend(client, STABLE_PROJECT)]
    for backend in backends:
        for view in release.layout.views.values():
            if view.join_key == "reader_id":
                backend.delete(view, list(gone))
    readers.without(rows).save(release.path / "index" / "reader_id")
    return set(gone)


def _expire(release: Release, cutoff: float, client: RedisClient | None) -> None:
    for file in (release.history / "reader").glob("*.parquet"):
        _rewrite(file, partial(_without_events_before, cutoff))
    events = release.catalogue().events
    affected = events.reader_id[events.timestamp < pd.Timestamp(cutoff, unit="s", tz="UTC")]
    if len(affected):
        _forget_in_models(release, release.index.readers.rows(affected.unique()))
        # A rollback to this release fills its store again.
        for file in release.path.glob("online.*"):
            file.unlink()
        if client is not None:
            RedisBackend(client, release.project).drop()
        without_events_before(release.catalogue(), cutoff).save(release.tables)


def _forget_in_models(release: Release, rows: np.ndarray) -> None:
    for program in training_programs().values():
        program.forget(release, rows)


def _reader_files(release: Release) -> list[Path]:
    """Also those of views that are no longer declared."""
    files = release.history.glob("*/*.parquet")
    return [file for file in files if "reader_id" in pq.read_schema(file).names]


def _rewrite(file: Path, change: Callable[[pa.Table], pa.Table | None]) -> None:
    if (changed := change(pq.read_table(file))) is not None:
        history.write(file, changed)


def _without_rows_until(until: Mapping[str, float], rows: pa.Table) -> pa.Table | None:
    seconds = rows[TIMESTAMP].cast(pa.int64()).to_numpy() / 1e6
    void = seconds <= rows["reader_id"].to_pandas().map(until).to_numpy(float)
    return rows.filter(~void) if void.any() else None


def _without_events_before(cutoff: float, rows: pa.Table) -> pa.Table | None:
    times = rows["times"].combine_chunks()
    old = times.flatten().to_numpy(zero_copy_only=False) < cutoff
    if not old.any():
        return None
    kept = np.bincount(pc.list_parent_indices(times).to_numpy()[~old], minlength=len(rows))
    offsets = np.append(0, kept.cumsum()).astype(np.int32)
    for name in READER_HISTORY:
        items = rows[name].combine_chunks().flatten().filter(~old)
        lists = pa.ListArray.from_arrays(offsets, items, mask=times.is_null())
        rows = rows.set_column(rows.schema.get_field_index(name), rows.field(name), lists)
    return rows
