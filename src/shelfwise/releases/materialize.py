"""Filling an online store from a release, and clearing out the releases that are gone."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from shelfwise.errors import StoreUnavailableError
from shelfwise.feedback.log import FeedbackLog
from shelfwise.progress import step
from shelfwise.releases.home import Home
from shelfwise.releases.release import Release
from shelfwise.settings import Settings
from shelfwise.spread import spread
from shelfwise.store import history
from shelfwise.store.backend import Backend, Lookups
from shelfwise.store.encoding import encode
from shelfwise.store.layout import STABLE_PROJECT, View
from shelfwise.store.online import backend_for
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient

_READ_BACK = 10  # rows of each batch
_PART = 1_000_000  # entities; each part reads through the history of its view


def fill(
    settings: Settings, release: Release, client: RedisClient | None, ray_address: str | None = None
) -> None:
    """Write every view for every entity, and read some back. Filling twice does no harm."""
    if client is not None:  # first, so that the keys of a killed build can be found
        client.call("SADD", _projects_key(Home(settings.home)), release.project)
    backend = backend_for(release, client)
    for view in release.layout.views.values():
        ids = release.index.ids[view.join_key].all()
        if view.join_key == "reader_id":
            with FeedbackLog(settings) as log:
                erased = {"", *release.erased_among(log.erasures(ids))}
            ids = [reader_id for reader_id in ids if reader_id not in erased]
        entities = pa.table({view.join_key: pa.array(ids, pa.string())})
        for sample in spread(partial(_write, release, view, backend), entities, _PART, ray_address):
            _read_back(backend, view, sample.combine_chunks().to_batches()[0])
    backend.mark_filled(True)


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
        with step(f"Filling {'Redis' if client else 'SQLite, as no Redis is on PATH'}"):
            fill(settings, release, client)


def _read_back(backend: Backend, view: View, batch: pa.RecordBatch) -> None:
    columns = [encode(batch[f.name], f.type).to_pylist() for f in view.features]
    written = [cell for row in zip(*columns, strict=True) for cell in row]
    lookups = Lookups(view.join_key, batch[view.join_key].to_pylist(), view.features)
    if backend.read([lookups]) != [written]:
        raise StoreUnavailableError(f"The online store gave back other values for {view.name!r}.")


def revert_stable_project(client: RedisClient, rolled_back: Release, release: Release) -> None:
    """If stock Feast keeps the stable project in this Redis, take a rolled-back build out of it."""
    stable = RedisBackend(client, STABLE_PROJECT)
    if stable.is_filled():
        for view in rolled_back.layout.views.values():
            added, known = (r.index.ids[view.join_key].all() for r in (rolled_back, release))
            stable.delete(view, list(set(added) - set(known)))
        for view in release.layout.views.values():
            stable.write(view, history.latest(release.history / view.name, view, release.as_of))


def drop_pruned(home: Home, client: RedisClient) -> None:
    """Delete this home's keys that belong to no kept release and no draft."""
    # Listed before the folders, so that a release which appears meanwhile is not taken.
    listed = [name.decode() for name in client.call("SMEMBERS", _projects_key(home))]
    kept = {release.project for release in [home.draft(), *home.releases()] if release}
    for project in set(listed) - kept:
        RedisBackend(client, project).drop()
        client.call("SREM", _projects_key(home), project)


def _projects_key(home: Home) -> str:
    return f"shelfwise_{home.identity.id}:projects"
