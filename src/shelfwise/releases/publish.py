"""Publishing is all or nothing: a release is written, read back, and then one pointer moves."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.progress import say, step
from shelfwise.releases.draft import with_models_of
from shelfwise.releases.gate import objections
from shelfwise.releases.home import Home
from shelfwise.releases.materialize import drop_pruned, fill, revert_stable_project
from shelfwise.releases.purge import purge
from shelfwise.releases.release import Release
from shelfwise.settings import Settings
from shelfwise.store.online import backend_for
from shelfwise.store.private_redis import redis_program
from shelfwise.store.redis_client import RedisClient


def publish(settings: Settings, draft: Release, *, force: bool = False) -> Release:
    """A draft that has no models of its own gets the current release's."""
    home = Home(settings.home)
    served = home.find(home.current_name())
    trained = "train" in draft.manifest.stages
    if not trained and (served is None or draft.manifest.refitted):
        raise InputError("No models fit these features yet. Run `shelfwise train` first.")
    reasons = objections(draft.manifest, served.manifest, settings.releases) if served else []
    if reasons and not force:
        raise ShelfwiseError(
            f"Not published: it is clearly worse than the current release. {' '.join(reasons)} "
            "If that is intended, run `shelfwise materialize --force`."
        )
    with _shared_redis(settings) as client:
        with _filling(settings, draft, client):
            if served and not trained:
                draft = with_models_of(served, draft)
        release = home.adopt(draft)
        home.point_at(release)
        for folder in home.path.glob("releases/*"):
            if folder.name not in (release.name, release.manifest.parent):
                shutil.rmtree(folder)
                home.evaluation(folder.name).unlink(missing_ok=True)
        say(f"Published release {release.name}.")
        if client is not None:
            drop_pruned(home, client)
        purge(settings, client)
    return release


def roll_back(settings: Settings) -> Release:
    home = Home(settings.home)
    current = home.current()
    if (earlier := home.find(current.manifest.parent)) is None:
        raise InputError(f"No release before {current.name} is kept. Build again to replace it.")
    with _shared_redis(settings) as client:
        if not backend_for(earlier, client).is_filled():
            _fill(settings, earlier, client)
        home.point_at(earlier)
        if client is not None:
            revert_stable_project(client, current, earlier)
    return earlier


def refill(settings: Settings) -> None:
    """Write the current release to the online store again."""
    with _shared_redis(settings) as client:
        _fill(settings, Home(settings.home).current(), client)


def purge_now(settings: Settings) -> int:
    with _shared_redis(settings) as client:
        return purge(settings, client)


@contextmanager
def _shared_redis(settings: Settings) -> Iterator[RedisClient | None]:
    if settings.redis_url is None:
        yield None
    else:
        with RedisClient(settings.redis_url.get_secret_value()) as client:
            yield client


def _fill(settings: Settings, release: Release, client: RedisClient | None) -> None:
    with _filling(settings, release, client):
        pass


@contextmanager
def _filling(settings: Settings, release: Release, client: RedisClient | None) -> Iterator[None]:
    """Fill a store that outlasts this command. That mostly waits for Redis, so work can go on."""
    if client is None and redis_program():
        say("SHELFWISE_REDIS_URL is not set, so each command fills a private Redis as it starts.")
        yield
        return
    if client is None:
        say("No redis-server or valkey-server is on PATH, so online features are kept in SQLite.")
    with step("Materializing"), ThreadPoolExecutor(1) as beside:
        ray_address = settings.ray_address if client else None
        filled = beside.submit(fill, settings, release, client, ray_address)
        yield
        filled.result()
