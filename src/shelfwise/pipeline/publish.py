"""Atomic publishing and rollback: materialize a release, then switch the `current` symlink."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext

from shelfwise.errors import DamagedReleaseError, InputError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.home.release import HISTORY_PARTS, Release, damaged_files
from shelfwise.pipeline.draft import needs_training, with_models_of
from shelfwise.pipeline.gate import gate_failures
from shelfwise.pipeline.programs import Programs
from shelfwise.pipeline.purge import purge
from shelfwise.progress import say, step
from shelfwise.settings import Settings
from shelfwise.store.materialize import drop_unused, fill, revert_stable_projects
from shelfwise.store.online import backend_for
from shelfwise.store.private_redis import redis_program
from shelfwise.store.redis_client import RedisClient


def publish(
    settings: Settings, programs: Programs, draft: Release, *, force: bool = False
) -> Release:
    """Check, materialize and publish a draft. An untrained one gets the current models."""
    home = Home(settings.home)
    current = home.current_if_any()
    trained = "train" in draft.manifest.stages
    if not trained and needs_training(draft, current):
        raise InputError("No models fit these features yet. Run `shelfwise train` first.")
    baseline = None if force else current
    _check_gate(settings, draft, baseline)
    with shared_redis(settings) as client:
        if client is not None:  # First free the keys left by killed builds and by rollbacks.
            in_use = [current.name, current.manifest.parent] if current else []
            drop_unused(home, client, [draft.name, *in_use])
        with _materializing(settings, draft, client):
            if current and not trained:
                draft = with_models_of(current, draft, programs)
        _check_gate(settings, draft, baseline)
        release = home.add_release(draft.save_manifest(refused=False))
        home.set_current(release)
        for folder in home.release_folders():
            if folder.name not in (release.name, release.manifest.parent):
                home.remove_release(folder.name)
        say(f"Published release {release.name}.")
        if client is not None:
            drop_unused(home, client)
        purge(settings, client)
    return release


def _check_gate(settings: Settings, draft: Release, current: Release | None) -> None:
    if current and (reasons := gate_failures(draft.manifest, current.manifest, settings.releases)):
        draft.save_manifest(refused=True)
        raise ShelfwiseError(
            f"Not published: it is clearly worse than the current release. {' '.join(reasons)} "
            "If that is intended, run `shelfwise materialize --force`."
        )


def roll_back(settings: Settings) -> Release:
    """Make the previous release current. This works even if the current one is damaged."""
    home = Home(settings.home)
    releases, name = home.releases(), home.current_name() or home.current().name
    current = next((release for release in releases if release.name == name), None)
    if current:
        previous = home.find(current.manifest.parent)
    else:
        previous = next((release for release in releases if release.name < name), None)
    if previous is None:
        raise InputError(f"No release before {name} is kept. Build again to replace it.")
    damage = damaged_files(home.path / "releases" / name)
    # Releases share hard-linked files. A file that is damaged in both does not block a rollback.
    if new_damage := sorted(set(damaged_files(previous.path)) - set(damage)):
        raise DamagedReleaseError(
            f"{previous.path / new_damage[0]} is missing or truncated. Restore it from a backup."
        )
    with shared_redis(settings) as client:
        if not (_uses_private_redis(client) or backend_for(previous, client).is_filled()):
            _materialize(settings, previous, client)
        home.set_current(previous)
        if client is not None:
            index_is_intact = not any(file.startswith("index/") for file in damage)
            revert_stable_projects(settings, client, current if index_is_intact else None, previous)
    return previous


def refill(settings: Settings) -> None:
    """Write the current release to the online store again."""
    home = Home(settings.home)
    current = home.current()
    with shared_redis(settings) as client:
        if client is not None:
            drop_unused(home, client, [current.name, current.manifest.parent])
        _materialize(settings, current, client)


def purge_now(settings: Settings) -> int:
    with shared_redis(settings) as client:
        return purge(settings, client)


def shared_redis(settings: Settings) -> AbstractContextManager[RedisClient | None]:
    """A client of the configured Redis, or None if there is none."""
    url = settings.redis_url
    return nullcontext() if url is None else RedisClient(url.get_secret_value())


def _uses_private_redis(client: RedisClient | None) -> bool:
    """Whether each command starts its own Redis, so that there is no persistent online store."""
    return client is None and redis_program() is not None


def _materialize(settings: Settings, release: Release, client: RedisClient | None) -> None:
    release.require_intact(HISTORY_PARTS)
    with _materializing(settings, release, client):
        pass


@contextmanager
def _materializing(
    settings: Settings, release: Release, client: RedisClient | None
) -> Iterator[None]:
    """Fill the persistent online store, if any, in a background thread while the block runs."""
    if _uses_private_redis(client):
        say("SHELFWISE_REDIS_URL is not set, so each command fills a private Redis as it starts.")
        yield
        return
    if client is None:
        say("No redis-server or valkey-server is on PATH, so online features are kept in SQLite.")
    with step("Materializing"), ThreadPoolExecutor(1) as executor:
        ray_address = settings.ray_address if client else None
        future = executor.submit(fill, settings, release, client, ray_address)
        yield
        future.result()
