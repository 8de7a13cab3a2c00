"""The streaming writer: it follows the log, and updates the activity and reader views online.

A service runs this module as a program. It writes whole values that it computes from the release
and the log, and never adds to what a store holds, so it can be killed and replaced at any time.
"""

import secrets
import sys
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
import orjson
import pandas as pd

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.activity import ACTIVITY_VIEWS, DatedEvents, top_trending
from shelfwise.catalogue.interactions import unix_seconds
from shelfwise.errors import ShelfwiseError, StoreUnavailableError
from shelfwise.features.live import LiveActivity, ReleaseReaders
from shelfwise.home.folder import Home
from shelfwise.home.layout import TIMESTAMP
from shelfwise.home.release import Release
from shelfwise.log.feedback_log import FeedbackLog, erased_after_import
from shelfwise.log.follower import LogFollower
from shelfwise.processes import stop_with_parent
from shelfwise.settings import Settings, load_settings
from shelfwise.store import history, ownership
from shelfwise.store.interfaces import Backend, StreamState
from shelfwise.store.online import backend_for
from shelfwise.store.redis_client import RedisClient

STEP_SECONDS = 1.0
_ROWS_PER_WRITE = 10_000
_MAX_LISTED_ROWS = 5_000
"""With more changed rows, workers drop all their cached rows of the streamed views."""


class StoreChangedError(StoreUnavailableError):
    """A store was filled again, or another writer wrote to it. A new writer must start over."""


class StreamingWriter:
    """After `step` has raised an error, replace the writer."""

    def __init__(
        self, settings: Settings, release: Release, client: RedisClient | None, log: FeedbackLog
    ) -> None:
        self._home, self._release = Home(settings.home), release
        self._client, self._log = client, log
        self._backends = self._filled_backends()
        self._states = [backend.stream_state() for backend in self._backends]
        self._follower, self._readers = LogFollower(log, release), ReleaseReaders(release)
        self._activity = LiveActivity(release, self._readers.dated_events)
        self._ids = {key: release.index.ids[key].all() for key in ACTIVITY_VIEWS}
        self._new_readers: dict[str, int] = {}
        self._absent = set(np.flatnonzero(np.array(self._ids["reader_id"], object) == "").tolist())
        """The rows of readers who must have no online features, as they are erased or unknown."""
        # The stores hold the release's values, unless an earlier writer changed them. A purge
        # changes the release's events. In either case every row is written, a part in each step.
        may_be_stale = any(self._states) or log.erasure_count()
        self._unwritten = {key: len(ids) if may_be_stale else 0 for key, ids in self._ids.items()}

    def step(self) -> None:
        states = [backend.stream_state() for backend in self._backends]
        if self._filled_backends() != self._backends or states != self._states:
            raise StoreChangedError
        erasure_count = self._log.erasure_count()
        reader_ids = sorted(self._follower.changed_readers())
        if not (reader_ids or any(self._unwritten.values())):
            return
        changed = self._update_readers(reader_ids)
        for key, rows in changed.items():
            self._write_activity(key, rows)
        is_complete = self._write_unwritten()
        if self._log.erasure_count() != erasure_count:  # An erasure overtook these writes.
            self._delete(sorted(self._erased(self._ids["reader_id"])))
        has_too_many_rows = sum(map(len, changed.values())) > _MAX_LISTED_ROWS
        self._publish(None if is_complete or has_too_many_rows else changed)

    def _filled_backends(self) -> list[Backend]:
        """The release's own store, and the stable Feast projects that this home has written."""
        backends = [backend_for(self._release, self._client)]
        if not backends[0].is_filled():
            raise StoreChangedError
        stable = ownership.own_stable_backends(self._home, self._client) if self._client else []
        return backends + [backend for backend in stable if backend.is_filled()]

    def _update_readers(self, reader_ids: Sequence[str]) -> dict[str, Array]:
        """Write these readers' rows of the reader view. Returns the changed rows of each entity."""
        index, erased = self._release.index, self._erased(reader_ids)
        entries = self._log.entries(reader_ids, index.rating_scale)
        merged = self._readers.merged([r for r in reader_ids if r not in erased], entries)
        row_of = dict(zip(reader_ids, self._reader_rows(reader_ids), strict=True))
        # An erased reader's new events count for their works, but they get no row before a build.
        present = set(merged.readers.reader_id) - erased
        self._absent -= {row_of[reader_id] for reader_id in present}
        self._absent |= {row for reader_id, row in row_of.items() if reader_id not in present}
        frame = self._readers.reader_view(merged)
        self._write("reader", frame[frame.reader_id.isin(present)])
        self._delete([reader_id for reader_id in reader_ids if reader_id not in present])

        events = DatedEvents.of(
            merged.events.reader_id.map(row_of).to_numpy(np.int32),
            index.works.rows_of(merged.events.work_id),
            unix_seconds(merged.events.timestamp),
        )
        rows = np.array(list(row_of.values()), np.int32)
        changed = self._activity.replace_readers(rows, events)
        return changed | {"reader_id": np.union1d(changed["reader_id"], rows)}

    def _erased(self, reader_ids: Sequence[str]) -> set[str]:
        return erased_after_import(self._release, self._log.erasures(reader_ids))

    def _reader_rows(self, reader_ids: Sequence[str]) -> list[int]:
        """A reader whom the release lacks gets the next free row."""
        rows, ids = self._release.index.readers.rows(reader_ids).tolist(), self._ids["reader_id"]
        for position, reader_id in enumerate(reader_ids):
            if rows[position] == NO_ROW:
                rows[position] = self._new_readers.setdefault(reader_id, len(ids))
                if rows[position] == len(ids):
                    ids.append(reader_id)
        return [*rows]

    def _write_unwritten(self) -> bool:
        """Write the next part of the unwritten rows. Returns whether it was the last."""
        if not any(self._unwritten.values()):
            return False
        for key, end in self._unwritten.items():
            self._unwritten[key] = max(end - _ROWS_PER_WRITE, 0)
            self._write_activity(key, np.arange(self._unwritten[key], end))
        return not any(self._unwritten.values())

    def _write_activity(self, join_key: str, rows: Array) -> None:
        if join_key == "reader_id":
            rows = np.setdiff1d(rows, list(self._absent))
        ids = [self._ids[join_key][row] for row in rows.tolist()]
        frame = self._activity.values[join_key].iloc[rows].assign(**{join_key: ids})
        self._write(ACTIVITY_VIEWS[join_key], frame)

    def _write(self, view_name: str, frame: pd.DataFrame) -> None:
        if len(frame):
            view = self._release.layout.views[view_name]
            table = history.conform(view, frame.assign(**{TIMESTAMP: datetime.now(UTC)}))
            for backend in self._backends:
                backend.write(view, table.to_batches(_ROWS_PER_WRITE))

    def _delete(self, reader_ids: Sequence[str]) -> None:
        for backend in self._backends:
            backend.delete_entities("reader_id", reader_ids)

    def _publish(self, changed: Mapping[str, Array] | None) -> None:
        """Tell the workers what has changed. The swap also shows if another process has written."""
        works, trends = top_trending(self._activity.values["work_id"].trend.to_numpy())
        listed = {key: rows.tolist() for key, rows in changed.items()} if changed else None
        for position, backend in enumerate(self._backends):
            before = self._states[position]
            previous = orjson.loads(before)["version"] if before else None
            state = StreamState(
                secrets.token_hex(8), previous, listed, works.tolist(), trends.tolist()
            )
            self._states[position] = serialized = orjson.dumps(state)
            if backend.swap_stream_state(serialized) != before:
                raise StoreChangedError


def _follow(settings: Settings, release_name: str) -> None:
    stop_with_parent()
    url = settings.redis_url and settings.redis_url.get_secret_value()
    client, release = RedisClient(url) if url else None, Home(settings.home).find(release_name)
    with FeedbackLog(settings) as log:
        while release:
            try:
                writer = StreamingWriter(settings, release, client, log)
                while True:
                    writer.step()
                    time.sleep(STEP_SECONDS)
            except StoreUnavailableError:  # The service reports a store that is down.
                time.sleep(STEP_SECONDS)


if __name__ == "__main__":
    try:
        _follow(load_settings(), sys.argv[1])
    except ShelfwiseError as error:
        raise SystemExit(str(error)) from None
