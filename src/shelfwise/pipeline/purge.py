"""Removing erased readers and expired events from all that the home and Redis hold.

Nothing else alters a published release. Requests do not wait for it: they consult the list of
erasures themselves. Every step can be repeated, so a purge that is cut short is simply run again.
"""

import csv
import re
import shutil
from collections.abc import Callable, Mapping, Set
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shelfwise.arrays import NO_ROW
from shelfwise.catalogue.interactions import unix_seconds
from shelfwise.home.folder import Home
from shelfwise.home.integrity import damaged_files
from shelfwise.home.layout import READER_HISTORY, TIMESTAMP
from shelfwise.home.release import Release, damage_error
from shelfwise.log.feedback_log import Erasure, FeedbackLog
from shelfwise.log.tables import released_tables, without_events_before
from shelfwise.progress import say
from shelfwise.recommend.recommenders import forget_readers
from shelfwise.settings import Settings
from shelfwise.spreadsheets import defused, write_csv
from shelfwise.storage import save
from shelfwise.store import history
from shelfwise.store.online import backend_for
from shelfwise.store.ownership import delete_online
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient


def retention_cutoff(settings: Settings, imported_at: float) -> float | None:
    days = settings.releases.retention_days
    return days and imported_at - days * 86_400


def purge(settings: Settings, client: RedisClient | None) -> int:
    """Returns how many erased readers were still to be found."""
    home, found = Home(settings.home), set[str]()
    _drop_leftovers(home)
    cutoff = retention_cutoff(settings, home.current().manifest.imported_at)
    with FeedbackLog(settings) as log:
        if (has_erasures := log.has_erasures()) or cutoff:
            _drop_damaged(home)
        for release in filter(None, [*home.releases(), home.draft()]) if has_erasures else ():
            if erasures := log.erasures(_named_readers(release)):
                found |= _erase(release, erasures, log, client)
        if cutoff:
            log.purge_before(cutoff)
            for release in home.releases():
                _expire(release, cutoff, client)
        log.checkpoint()
    return len(found)


def _drop_damaged(home: Home) -> None:
    """A damaged file cannot be searched for a reader, so a release that has one is not kept."""
    for folder in home.release_folders():
        if damage := damaged_files(folder):
            if folder.name == home.current_name():
                raise damage_error(folder, damage[0])
            home.remove_release(folder.name)
            say(f"Release {folder.name} was deleted, as {damage[0]} is missing or cut short.")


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


def _erase(
    release: Release, erasures: Mapping[str, Erasure], log: FeedbackLog, client: RedisClient | None
) -> set[str]:
    readers = release.index.readers
    # A reader who is in a release imported after their erasure has returned, and stays.
    gone = [
        reader
        for reader, erasure in erasures.items()
        if release.predates(erasure.received) or readers.row(reader) == NO_ROW
    ]
    until = {reader: e.received for reader, e in erasures.items()} | dict.fromkeys(gone, np.inf)
    delete_online(
        Home(release.home), client, {reader: erasures[reader].received for reader in gone}
    )
    for store in {client, None}:  # The release may be a draft, and may have an SQLite store too.
        backend_for(release, store).delete_entities("reader_id", gone)
    for file in _reader_files(release):
        _rewrite(file, partial(_without_rows_until, until))
    drop_rejections(release.tables, set(erasures))
    rows = readers.rows(gone)
    if len(rows := rows[rows != NO_ROW]):
        forget_readers(release, rows)
        released_tables(release, log).save(release.tables)
        # Last, since the index is how a purge that was cut short finds the readers again.
        save(readers.without(rows), release.path / "index/ids/reader_id")
    return set(gone)


def _expire(release: Release, cutoff: float, client: RedisClient | None) -> None:
    for file in (release.history / "reader").glob("*.parquet"):
        _rewrite(file, partial(_without_events_before, cutoff))
    events = release.catalogue().events
    affected = events.reader_id[unix_seconds(events.timestamp) < cutoff]
    if len(affected):
        forget_readers(release, release.index.readers.rows(affected.unique()))
        # A rollback to this release fills its store again.
        for file in release.path.glob("online.*"):
            file.unlink()
        if client is not None:
            RedisBackend(client, release.project).drop()
        without_events_before(release.catalogue(), cutoff).save(release.tables)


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


def rejected_readers(folder: Path) -> set[str]:
    """With and without the apostrophes that keep an id from being read as a formula."""
    header, *rows = _read(folder)
    cells = {row[header.index("reader_id")] for row in rows}
    return cells | {re.sub(r"(^|[;\t\r\n])'", r"\1", cell) for cell in cells}


def drop_rejections(folder: Path, readers: Set[str]) -> None:
    header, *rows = _read(folder)
    written = set(map(defused, readers))
    kept = [row for row in rows if row[header.index("reader_id")] not in written]
    if len(kept) < len(rows):
        write_csv(partial := folder / "rejected.partial", header, kept)
        partial.replace(folder / "rejected.csv")


def _read(folder: Path) -> list[list[str]]:
    with (folder / "rejected.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))
