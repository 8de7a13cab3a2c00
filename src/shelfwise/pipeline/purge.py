"""Removing erased readers and expired events from the home and from Redis.

Nothing else alters a published release. Requests do not depend on it, since they check the list
of erasures. Every step is idempotent, so an interrupted purge can be run again.
"""

import csv
import re
import shutil
from collections.abc import Mapping, Set
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shelfwise.arrays import NO_ROW
from shelfwise.catalogue.interactions import unix_seconds
from shelfwise.errors import ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.home.layout import READER_HISTORY, TIMESTAMP
from shelfwise.home.release import Release, damage_error, damaged_files
from shelfwise.log.feedback_log import Erasure, FeedbackLog
from shelfwise.log.tables import released_tables, without_events_before
from shelfwise.progress import say
from shelfwise.recommend.recommenders import forget_readers
from shelfwise.recommend.registry import check_models
from shelfwise.settings import Settings
from shelfwise.spreadsheets import escape_formulas, write_csv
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
    """Returns the number of erased readers whose data were found in a release."""
    home, purged_ids = Home(settings.home), set[str]()
    _drop_unfinished_builds(home)
    cutoff = retention_cutoff(settings, home.current().manifest.imported_at)
    with FeedbackLog(settings) as log:
        if (has_erasures := log.erasure_count() > 0) or cutoff:
            _drop_unreadable(home)
        for release in filter(None, [*home.releases(), home.draft()]) if has_erasures else ():
            if erasures := log.erasures(_stored_reader_ids(release)):
                purged_ids |= _erase(release, erasures, log, client)
        if cutoff:
            log.purge_before(cutoff)
            for release in home.releases():
                _expire(release, cutoff, client)
        log.checkpoint()
    return len(purged_ids)


def _drop_unreadable(home: Home) -> None:
    """Delete old releases that cannot be purged, as a file is damaged or a model's code is gone."""
    for folder in home.release_folders():
        try:
            if damage := damaged_files(folder):
                raise damage_error(folder, damage[0])
            check_models(Release.open(folder).settings.recommendations)
        except ShelfwiseError as error:
            if folder.name == home.current_name():
                raise
            home.remove_release(folder.name)
            say(f"Release {folder.name} was deleted, as it cannot be purged: {error}")


def _drop_unfinished_builds(home: Home) -> None:
    """Delete partial build output, which cannot be searched reliably for a reader's data."""
    for folder in home.path.glob("scratch-*"):
        shutil.rmtree(folder)
    draft = home.draft()
    if home.draft_folder.exists() and not (draft and "train" in draft.manifest.stages):
        shutil.rmtree(home.draft_folder)
        say("An unfinished draft was discarded. Start its build again.")


def _stored_reader_ids(release: Release) -> list[str]:
    reader_ids = {*release.index.readers.all(), *_rejected_reader_ids(release.tables)}
    for file in _reader_files(release):
        reader_ids.update(pq.read_table(file, columns=["reader_id"])["reader_id"].to_pylist())
    return list(reader_ids - {""})


def _erase(
    release: Release, erasures: Mapping[str, Erasure], log: FeedbackLog, client: RedisClient | None
) -> set[str]:
    readers = release.index.readers
    # A reader who is in a release imported after their erasure has new events, and loses only the
    # history rows from before it. The others, `erased_ids`, are removed entirely.
    erased_ids = [
        reader
        for reader, erasure in erasures.items()
        if release.predates(erasure.received_at) or readers.row(reader) == NO_ROW
    ]
    received_at = {reader: erasure.received_at for reader, erasure in erasures.items()}
    until = received_at | dict.fromkeys(erased_ids, np.inf)
    delete_online(Home(release.home), client, {r: received_at[r] for r in erased_ids})
    for store in {client, None}:  # The release may be a draft, and may have an SQLite store too.
        backend_for(release, store).delete_entities("reader_id", erased_ids)
    for file in _reader_files(release):
        _erase_history_rows(file, until)
    _drop_rejected_rows(release.tables, set(erasures))
    rows = readers.rows(erased_ids)
    if len(rows := rows[rows != NO_ROW]):
        forget_readers(release, rows)
        released_tables(release, log).save(release.tables)
        # Last, because an interrupted purge uses the index to find these readers again.
        save(readers.without(rows), release.path / "index/ids/reader_id")
    return set(erased_ids)


def _expire(release: Release, cutoff: float, client: RedisClient | None) -> None:
    for file in (release.history / "reader").glob("*.parquet"):
        _expire_history_events(file, cutoff)
    events = release.catalogue().events
    reader_ids = events.reader_id[unix_seconds(events.timestamp) < cutoff]
    if len(reader_ids):
        forget_readers(release, release.index.readers.rows(reader_ids.unique()))
        # A rollback to this release fills its store again.
        for file in release.path.glob("online.*"):
            file.unlink()
        if client is not None:
            RedisBackend(client, release.project).drop()
        without_events_before(release.catalogue(), cutoff).save(release.tables)


def _reader_files(release: Release) -> list[Path]:
    """The history files keyed by reader, including those of views that are no longer declared."""
    files = release.history.glob("*/*.parquet")
    return [file for file in files if "reader_id" in pq.read_schema(file).names]


def _erase_history_rows(file: Path, until: Mapping[str, float]) -> None:
    rows = pq.read_table(file)
    seconds = rows[TIMESTAMP].cast(pa.int64()).to_numpy() / 1e6
    is_erased = seconds <= rows["reader_id"].to_pandas().map(until).to_numpy(float)
    if is_erased.any():
        history.write(file, rows.filter(~is_erased))


def _expire_history_events(file: Path, cutoff: float) -> None:
    """Remove the events before `cutoff` from each row's READER_HISTORY lists."""
    rows = pq.read_table(file)
    times = rows["times"].combine_chunks()
    is_old = times.flatten().to_numpy(zero_copy_only=False) < cutoff
    if not is_old.any():
        return
    lengths = np.bincount(pc.list_parent_indices(times).to_numpy()[~is_old], minlength=len(rows))
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    for name in READER_HISTORY:
        items = rows[name].combine_chunks().flatten().filter(~is_old)
        lists = pa.ListArray.from_arrays(offsets, items, mask=times.is_null())
        rows = rows.set_column(rows.schema.get_field_index(name), rows.field(name), lists)
    history.write(file, rows)


def _rejected_reader_ids(folder: Path) -> set[str]:
    """The ids in `rejected.csv`, with and without their spreadsheet formula escaping."""
    header, *rows = _read_rejected_rows(folder)
    cells = {row[header.index("reader_id")] for row in rows}
    return cells | {re.sub(r"(^|[;\t\r\n])'", r"\1", cell) for cell in cells}


def _drop_rejected_rows(folder: Path, readers: Set[str]) -> None:
    header, *rows = _read_rejected_rows(folder)
    escaped_ids = set(map(escape_formulas, readers))
    other_rows = [row for row in rows if row[header.index("reader_id")] not in escaped_ids]
    if len(other_rows) < len(rows):
        write_csv(folder / "rejected.csv", header, other_rows)


def _read_rejected_rows(folder: Path) -> list[list[str]]:
    with (folder / "rejected.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))
