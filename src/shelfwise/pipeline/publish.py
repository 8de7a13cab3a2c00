"""Publishing is all or nothing: a release is written, read back, and then one pointer moves."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from shelfwise.errors import DamagedReleaseError, InputError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.home.integrity import damaged_files
from shelfwise.home.release import HISTORY_PARTS, Release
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
    """A draft that has no models of its own gets the current release's."""
    home = Home(settings.home)
    served = home.current_if_any()
    trained = "train" in draft.manifest.stages
    if not trained and needs_training(draft, served):
        raise InputError("No models fit these features yet. Run `shelfwise train` first.")
    gated = None if force else served
    _pass_gate(settings, draft, gated)
    with shared_redis(settings) as client:
        if client is not None:  # What killed builds and rollbacks left goes before the fill.
            kept = [served.name, served.manifest.parent] if served else []
            drop_unused(home, client, [draft.name, *kept])
        with filling(settings, draft, client):
            if served and not trained:
                draft = with_models_of(served, draft, programs)
        _pass_gate(settings, draft, gated)
        release = home.adopt(draft.amended(refused=False))
        home.point_at(release)
        for folder in home.release_folders():
            if folder.name not in (release.name, release.manifest.parent):
                home.remove_release(folder.name)
        say(f"Published release {release.name}.")
        if client is not None:
            drop_unused(home, client)
        purge(settings, client)
    return release


def _pass_gate(settings: Settings, draft: Release, served: Release | None) -> None:
    if served and (reasons := gate_failures(draft.manifest, served.manifest, settings.releases)):
        draft.amended(refused=True)
        raise ShelfwiseError(
            f"Not published: it is clearly worse than the current release. {' '.join(reasons)} "
            "If that is intended, run `shelfwise materialize --force`."
        )


def roll_back(settings: Settings) -> Release:
    """It needs nothing of the current release, which may be damaged."""
    home = Home(settings.home)
    releases, name = home.releases(), home.current_name() or home.current().name
    current = next((release for release in releases if release.name == name), None)
    if current:
        earlier = home.find(current.manifest.parent)
    else:
        earlier = next((release for release in releases if release.name < name), None)
    if earlier is None:
        raise InputError(f"No release before {name} is kept. Build again to replace it.")
    damage = damaged_files(home.path / "releases" / name)
    # Releases share files. One that is damaged in both is no reason to stay.
    if worse := sorted(set(damaged_files(earlier.path)) - set(damage)):
        raise DamagedReleaseError(
            f"{earlier.path / worse[0]} is missing or cut short. Restore it from a backup."
        )
    with shared_redis(settings) as client:
        if not (_is_private(client) or backend_for(earlier, client).is_filled()):
            _fill(settings, earlier, client)
        home.point_at(earlier)
        if client is not None:
            readable = not any(file.startswith("index/") for file in damage)
            revert_stable_projects(settings, client, current if readable else None, earlier)
    return earlier


def refill(settings: Settings) -> None:
    """Write the current release to the online store again."""
    home = Home(settings.home)
    current = home.current()
    with shared_redis(settings) as client:
        if client is not None:
            drop_unused(home, client, [current.name, current.manifest.parent])
        _fill(settings, current, client)


def purge_now(settings: Settings) -> int:
    with shared_redis(settings) as client:
        return purge(settings, client)


@contextmanager
def shared_redis(settings: Settings) -> Iterator[RedisClient | None]:
    if settings.redis_url is None:
        yield None
    else:
        with RedisClient(settings.redis_url.get_secret_value()) as client:
            yield client


def _is_private(client: RedisClient | None) -> bool:
    """Whether no store outlasts this command, as each one starts a Redis of its own."""
    return client is None and redis_program() is not None


def _fill(settings: Settings, release: Release, client: RedisClient | None) -> None:
    release.require_intact(HISTORY_PARTS)
    with filling(settings, release, client):
        pass


@contextmanager
def filling(settings: Settings, release: Release, client: RedisClient | None) -> Iterator[None]:
    """Fill a store that outlasts this command. That mostly waits for Redis, so work can go on."""
    if _is_private(client):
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
