"""Filling an online store from a release, and clearing out the releases that are gone."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import redis

from shelfwise.errors import StoreUnavailableError
from shelfwise.feedback.log import FeedbackLog
from shelfwise.progress import step
from shelfwise.releases.home import Home
from shelfwise.releases.release import Release
from shelfwise.settings import Settings
from shelfwise.store import history
from shelfwise.store.backend import Backend, Lookups
from shelfwise.store.encoding import encode
from shelfwise.store.layout import STABLE_PROJECT, View
from shelfwise.store.online import backend_for
from shelfwise.store.redis_backend import RedisBackend, reaching_redis

_READ_BACK = 10  # rows of each batch


def fill(settings: Settings, release: Release, client: redis.Redis | None) -> None:
    """Write every view for every entity, and read some back. Filling twice does no harm."""
    if client is not None:
        with reaching_redis():  # first, so that the keys of a killed build can be found
            client.sadd(_projects_key(Home(settings.home)), release.project)
    backend = backend_for(release, client)
    samples: list[tuple[View, pa.RecordBatch]] = []

    def sampled(view: View, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            samples.append((view, batch.take(list(range(min(_READ_BACK, len(batch)))))))
            yield batch

    for view in release.layout.views.values():
        ids = release.index.ids[view.join_key].all()
        if view.join_key == "reader_id":
            with FeedbackLog(settings) as log:
                erased = {"", *release.erased_among(log.erasures(ids))}
            ids = [reader_id for reader_id in ids if reader_id not in erased]
        batches = history.latest(release.history / view.name, view, release.as_of, ids=ids)
        backend.write(view, sampled(view, batches))
    for view, batch in samples:
        _read_back(backend, view, batch)
    backend.mark_filled(True)


def fill_if_empty(settings: Settings, release: Release, client: redis.Redis | None) -> None:
    if not backend_for(release, client).is_filled():
        with step(f"Filling {'Redis' if client else 'SQLite, as no Redis is on PATH'}"):
            fill(settings, release, client)


def _read_back(backend: Backend, view: View, batch: pa.RecordBatch) -> None:
    columns = [encode(batch[f.name], f.type).to_pylist() for f in view.features]
    written = [cell for row in zip(*columns, strict=True) for cell in row]
    lookups = Lookups(view.join_key, batch[view.join_key].to_pylist(), view.features)
    if backend.read([lookups]) != [written]:
        raise StoreUnavailableError(f"The online store gave back other values for {view.name!r}.")


def revert_stable_project(client: redis.Redis, rolled_back: Release, release: Release) -> None:
    """If stock Feast keeps the stable project in this Redis, take a rolled-back build out of it."""
    stable = RedisBackend(client, STABLE_PROJECT)
    if stable.is_filled():
        for view in rolled_back.layout.views.values():
            added, known = (r.index.ids[view.join_key].all() for r in (rolled_back, release))
            stable.delete(view, list(set(added) - set(known)))
        for view in release.layout.views.values():
            stable.write(view, history.latest(release.history / view.name, view, release.as_of))


def drop_pruned(home: Home, client: redis.Redis) -> None:
    """Delete this home's keys that belong to no kept release and no draft."""
    with reaching_redis():
        # Listed before the folders, so that a release which appears meanwhile is not taken.
        listed = [name.decode() for name in client.smembers(_projects_key(home))]  # type: ignore[union-attr]
        kept = {release.project for release in [home.draft(), *home.releases()] if release}
        for project in set(listed) - kept:
            RedisBackend(client, project).drop()
            client.srem(_projects_key(home), project)


def _projects_key(home: Home) -> str:
    return f"shelfwise_{home.identity.id}:projects"
