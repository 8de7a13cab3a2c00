"""Filling an online store from a release, and deleting the keys of unused releases.

A service runs this module as a program when its online store lacks the current release.
"""

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from shelfwise.errors import ShelfwiseError, StoreUnavailableError
from shelfwise.home.folder import Home
from shelfwise.home.layout import View
from shelfwise.home.release import HISTORY_PARTS, Release
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.parallel import map_batches
from shelfwise.progress import step
from shelfwise.settings import Settings, load_settings
from shelfwise.store import history, ownership
from shelfwise.store.encoding import encode
from shelfwise.store.interfaces import Backend, FeatureRequest
from shelfwise.store.online import backend_for
from shelfwise.store.redis_client import RedisClient, RedisFullError

_VERIFIED_ROWS_PER_BATCH = 10
_ENTITIES_PER_TASK = 1_000_000  # Each task scans the view's whole history.


def fill(
    settings: Settings, release: Release, client: RedisClient | None, ray_address: str | None = None
) -> None:
    """Materialize every view for every entity, and verify a sample. Idempotent."""
    if client is None:
        _write_views(settings, release, backend_for(release, None), None)
        return
    home, backend = Home(settings.home), backend_for(release, client)
    while True:
        try:
            ownership.claim(client, release.project, ownership.Owner.of(home))
            _write_views(settings, release, backend, ray_address)
            return
        except RedisFullError:
            if idle := ownership.idle_projects(client, home):
                ownership.drop(client, idle)
                continue
            if not backend.is_filled():  # Free the memory of the partly written release.
                ownership.drop(client, [release.project])
            raise


def _write_views(
    settings: Settings, release: Release, backend: Backend, ray_address: str | None
) -> None:
    with FeedbackLog(settings) as log:
        for view in release.layout.views.values():
            ids = release.index.ids[view.join_key].all()
            if view.join_key == "reader_id":
                erased = {"", *log.erased_from(release)}
                ids = [reader_id for reader_id in ids if reader_id not in erased]
            entities = pa.table({view.join_key: pa.array(ids, pa.string())})
            write = partial(_write_entities, release, view, backend)
            for sample in map_batches(write, entities, _ENTITIES_PER_TASK, ray_address):
                _verify(backend, view, sample.combine_chunks().to_batches()[0])
        backend.mark_filled(True)
        backend.delete_entities("reader_id", log.erased_from(release))  # erased during the write


def _write_entities(release: Release, view: View, backend: Backend, entities: pa.Table) -> pa.Table:
    """Returns the first rows of each written batch, for verification."""
    sample = []

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in history.latest(release.history / view.name, view, release.as_of, entities):
            sample.append(batch.take(list(range(min(_VERIFIED_ROWS_PER_BATCH, len(batch))))))
            yield batch

    backend.write(view, batches())
    return pa.Table.from_batches(sample)


def fill_if_empty(settings: Settings, release: Release, client: RedisClient | None) -> None:
    if not backend_for(release, client).is_filled():
        release.require_intact(HISTORY_PARTS)
        with step(f"Filling {'Redis' if client else 'SQLite, as no Redis is on PATH'}"):
            fill(settings, release, client)


def _verify(backend: Backend, view: View, batch: pa.RecordBatch) -> None:
    columns = [encode(batch[f.name], f.type).to_pylist() for f in view.features]
    expected = [value for row in zip(*columns, strict=True) for value in row]
    lookup = FeatureRequest(view.join_key, batch[view.join_key].to_pylist(), view.features)
    if backend.read([lookup]) != [expected]:
        raise StoreUnavailableError(f"The online store returned wrong values for {view.name!r}.")


def write_stable(
    backend: Backend, view: View, rows: Iterable[pa.RecordBatch], log: FeedbackLog, release: Release
) -> None:
    """Write a view of the current release to a stable project, without the erased readers."""
    if view.join_key != "reader_id":
        backend.write(view, rows)
        return
    erased = pa.array(log.erased_from(release), pa.string())
    backend.write(view, (r.filter(pc.invert(pc.is_in(r["reader_id"], erased))) for r in rows))
    backend.delete_entities("reader_id", log.erased_from(release))  # erased during the write


def revert_stable_projects(
    settings: Settings, client: RedisClient, rolled_back: Release | None, release: Release
) -> None:
    """Replace the rolled-back release's values in this home's stable projects with `release`'s."""
    for stable in ownership.stable_backends(Home(settings.home), client):
        if not stable.is_filled():
            continue
        release.require_intact(HISTORY_PARTS)
        for key, ids in rolled_back.index.ids.items() if rolled_back else ():
            stable.delete_entities(key, list(set(ids.all()) - set(release.index.ids[key].all())))
        with FeedbackLog(settings) as log:
            for view in release.layout.views.values():
                rows = history.latest(release.history / view.name, view, release.as_of)
                write_stable(stable, view, rows, log, release)
        stable.mark_filled(True)


def drop_unused(home: Home, client: RedisClient, keep: Iterable[str | None] | None = None) -> None:
    """Delete the Redis keys of this home's releases, except `keep` (default: those on disk)."""
    # Listed before the folders, and the draft before the releases, as a build may be running.
    unused = set(ownership.droppable_projects(client, home))
    if keep is None:
        draft = home.draft()
        keep = [draft.name if draft else None, *(folder.name for folder in home.release_folders())]
    ownership.drop(client, unused - {home.project(name) for name in keep if name})


def _fill_for_service(settings: Settings) -> None:
    home = Home(settings.home)
    client = RedisClient(settings.redis_url.get_secret_value()) if settings.redis_url else None
    # One worker per machine fills the store. The lock is outside the home, which may be read-only.
    with FileLock(Path(tempfile.gettempdir()) / f"shelfwise-{home.copy_id}.lock"):
        if client is not None:
            drop_unused(home, client)
        fill_if_empty(settings, home.current(), client)


if __name__ == "__main__":
    try:
        _fill_for_service(load_settings())
    except ShelfwiseError as error:
        raise SystemExit(str(error)) from None
