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
from shelfwise.store.ownership import stable_backends
from shelfwise.store.redis_client import RedisClient, RedisFullError

_READ_BACK = 10  # rows of each batch
_PART = 1_000_000  # entities; each part reads through the history of its view


def fill(
    settings: Settings, release: Release, client: RedisClient | None, ray_address: str | None = None
) -> None:
    """Write every view for every entity, and read some back. Filling twice does no harm."""
    if client is None:
        _fill(settings, release, backend_for(release, None), None)
        return
    home, backend = Home(settings.home), backend_for(release, client)
    while True:
        try:
            ownership.claim(client, release.project, ownership.Owner.of(home))
            _fill(settings, release, backend, ray_address)
            return
        except RedisFullError:
            if idle := ownership.idle_projects(client, home):
                ownership.drop(client, idle)
                continue
            if not backend.is_filled():  # A part of a release is of no use, and keeps Redis full.
                ownership.drop(client, [release.project])
            raise


def _fill(settings: Settings, release: Release, backend: Backend, ray_address: str | None) -> None:
    with FeedbackLog(settings) as log:
        for view in release.layout.views.values():
            ids = release.index.ids[view.join_key].all()
            if view.join_key == "reader_id":
                erased = {"", *log.erased_from(release)}
                ids = [reader_id for reader_id in ids if reader_id not in erased]
            entities = pa.table({view.join_key: pa.array(ids, pa.string())})
            write = partial(_write, release, view, backend)
            for sample in map_batches(write, entities, _PART, ray_address):
                _read_back(backend, view, sample.combine_chunks().to_batches()[0])
        backend.mark_filled(True)
        backend.delete_entities("reader_id", log.erased_from(release))  # those erased meanwhile


def _write(release: Release, view: View, backend: Backend, entities: pa.Table) -> pa.Table:
    """Returns a sample of what it wrote."""
    sample = []

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in history.latest(release.history / view.name, view, release.as_of, entities):
            sample.append(batch.take(list(range(min(_READ_BACK, len(batch))))))
            yield batch

    backend.write(view, batches())
    return pa.Table.from_batches(sample)


def fill_if_empty(settings: Settings, release: Release, client: RedisClient | None) -> None:
    if not backend_for(release, client).is_filled():
        release.require_intact(HISTORY_PARTS)
        with step(f"Filling {'Redis' if client else 'SQLite, as no Redis is on PATH'}"):
            fill(settings, release, client)


def _read_back(backend: Backend, view: View, batch: pa.RecordBatch) -> None:
    columns = [encode(batch[f.name], f.type).to_pylist() for f in view.features]
    written = [cell for row in zip(*columns, strict=True) for cell in row]
    lookups = FeatureRequest(view.join_key, batch[view.join_key].to_pylist(), view.features)
    if backend.read([lookups]) != [written]:
        raise StoreUnavailableError(f"The online store gave back other values for {view.name!r}.")


def write_stable(
    backend: Backend, view: View, rows: Iterable[pa.RecordBatch], log: FeedbackLog, release: Release
) -> None:
    """Write a view of the current release to a project that stock Feast keeps."""
    if view.join_key != "reader_id":
        backend.write(view, rows)
        return
    erased = pa.array(log.erased_from(release), pa.string())
    backend.write(view, (r.filter(pc.invert(pc.is_in(r["reader_id"], erased))) for r in rows))
    backend.delete_entities("reader_id", log.erased_from(release))  # those erased meanwhile


def revert_stable_projects(
    settings: Settings, client: RedisClient, rolled_back: Release | None, release: Release
) -> None:
    """If stock Feast keeps a project of this home in Redis, take a rolled-back build out of it."""
    for stable in stable_backends(Home(settings.home), client):
        if not stable.is_filled():
            continue
        release.require_intact(HISTORY_PARTS)
        for key, ids in rolled_back.index.ids.items() if rolled_back else ():
            stable.delete_entities(key, list(set(ids.all()) - set(release.index.ids[key].all())))
        with FeedbackLog(settings) as log:
            for view in release.layout.views.values():
                rows = history.latest(release.history / view.name, view, release.as_of)
                write_stable(stable, view, rows, log, release)


def drop_unused(home: Home, client: RedisClient, kept: Iterable[str | None] | None = None) -> None:
    """Delete the keys of this home's releases, except those named. None keeps all that it has."""
    # Listed before the folders, and the draft before the releases, as a build may be running.
    unused = set(ownership.droppable_projects(client, home))
    if kept is None:
        draft = home.draft()
        kept = [draft.name if draft else None, *(folder.name for folder in home.release_folders())]
    ownership.drop(client, unused - {home.project(name) for name in kept if name})


def _fill_for_service(settings: Settings) -> None:
    home = Home(settings.home)
    client = RedisClient(settings.redis_url.get_secret_value()) if settings.redis_url else None
    # One worker of a machine fills and the others wait. The home may be read-only.
    lock = FileLock(Path(tempfile.gettempdir()) / f"shelfwise-{home.copy_id}.lock")
    with lock:
        if client is not None:
            drop_unused(home, client)
        fill_if_empty(settings, home.current(), client)


if __name__ == "__main__":
    try:
        _fill_for_service(load_settings())
    except ShelfwiseError as error:
        raise SystemExit(str(error)) from None
