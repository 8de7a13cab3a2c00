"""The checks of `shelfwise doctor`. Each returns a status, or raises an error with the fix."""

import importlib
import os
import shutil
import time
from collections.abc import Callable

from shelfwise.api import programs
from shelfwise.errors import ShelfwiseError
from shelfwise.features.embeddings import TextEmbeddings
from shelfwise.home.folder import Home
from shelfwise.home.release import damaged_files
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.settings import Settings
from shelfwise.settings.models import NO_TEXT_MODEL
from shelfwise.store import ownership
from shelfwise.store.online import backend_for
from shelfwise.store.private_redis import redis_program
from shelfwise.store.redis_client import RedisClient

_STALE_DAYS = 2


def is_healthy(settings: Settings) -> bool:
    """Run every check, and print a line for each."""
    healthy = True
    checks: dict[str, Callable[[Settings], str]] = {
        "libraries": _libraries,
        "release": _release,
        "files": _files,
        "privacy": _privacy,
        "disk": _disk,
        "feature repo": _feature_repo,
        "text": _text,
        "online store": _online_store,
        "feedback log": _feedback_log,
        "keys": _keys,
    }
    for name, check in checks.items():
        try:
            print(f"ok     {name}: {check(settings)}")
        except (ShelfwiseError, OSError, ImportError) as error:
            healthy = False
            print(f"FAULT  {name}: {error}")
    return healthy


def _libraries(_: Settings) -> str:
    for library in ("lightgbm", "lightfm", "numba"):
        try:
            importlib.import_module(library)
        except (ImportError, OSError) as error:
            raise ShelfwiseError(
                f"{library} does not load ({error}). Install OpenMP (`brew install libomp`, or "
                "Debian's libgomp1), then Shelfwise again."
            ) from None
    return "LightGBM, LightFM and numba load."


def _release(settings: Settings) -> str:
    release = Home(settings.home).current()
    days = (time.time() - release.as_of.timestamp()) / 86_400
    advice = " Is the nightly `shelfwise build --no-train` running?" if days > _STALE_DAYS else ""
    return f"{release.name}, {release.manifest.rows['books']:,} books, {days:.1f} days old.{advice}"


def _files(settings: Settings) -> str:
    home = Home(settings.home)
    _ = home.identity  # raises if the home is missing or needs migration
    folders = home.release_folders()
    if damage := [str(folder / file) for folder in folders for file in damaged_files(folder)]:
        raise ShelfwiseError(
            f"Missing or truncated: {', '.join(damage[:5])}. Restore from a backup, or run "
            "`shelfwise rollback` or `shelfwise build --force`."
        )
    return f"the files of {len(folders)} releases are intact."


def _privacy(settings: Settings) -> str:
    if exposed := Home(settings.home).world_accessible_entries():
        raise ShelfwiseError(f"Any user can read {exposed[0]}. Run `chmod 700 {settings.home}`.")
    return "other users cannot read the home."


def _disk(settings: Settings) -> str:
    folder = next(path for path in (settings.home, *settings.home.parents) if path.exists())
    files = (settings.home / "current").rglob("*")
    needed = 2 * sum(file.stat().st_size for file in files if file.exists())
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise ShelfwiseError(f"{free >> 20:,} MB are free. Make room for {needed >> 20:,} MB.")
    return f"{free >> 20:,} MB free" + ("." if os.access(folder, os.W_OK) else ", read-only.")


def _feature_repo(settings: Settings) -> str:
    layout = programs().definitions(settings).layout()
    return f"{len(layout.views)} views and {len(layout.services)} feature services."


def _text(settings: Settings) -> str:
    release = Home(settings.home).current()
    release.require_intact(("artifacts",))
    if not (embeddings := TextEmbeddings.load(release.artifacts)):
        is_wanted = settings.text.model != NO_TEXT_MODEL
        return "words alone." + f" The next build tries to get {settings.text.model}." * is_wanted
    embedded, works = len(embeddings.works.rows), release.manifest.rows["works"]
    return f"{embeddings.model} has embedded {embedded:,} of {works:,} works."


def _online_store(settings: Settings) -> str:
    if settings.redis_url is None:
        if program := redis_program():
            return f"each command starts {program}. Set SHELFWISE_REDIS_URL to share one."
        return "SQLite. For speed, install redis-server or set SHELFWISE_REDIS_URL."
    url = settings.redis_url.get_secret_value()
    with RedisClient(url, settings.serving.timeout_seconds) as client:
        home = Home(settings.home)
        current = home.current()
        if not backend_for(current, client).is_filled():
            raise ShelfwiseError(
                "Redis lacks the current release. Run `shelfwise materialize --current`."
            )
        owners, (used, limit) = ownership.owners(client), client.memory()
        release_projects = {
            project
            for project, owner in owners.items()
            if owner.copy_id == home.copy_id and not owner.is_stable
        }
        # A build needs room for the current release, its parent and the new one.
        needed = used + (3 - len(release_projects)) * used // max(len(owners), 1)
        if 0 < limit < needed:
            raise ShelfwiseError(
                f"Redis has no room for three releases. Raise maxmemory from {limit >> 20:,} MB "
                f"to about {needed >> 20:,} MB."
            )
    in_use = {home.project(name) for name in (current.name, current.manifest.parent) if name}
    note = " The next build deletes an unused release's keys." if release_projects - in_use else ""
    return f"Redis holds the current release.{note}"


def _feedback_log(settings: Settings) -> str:
    with FeedbackLog(settings) as log:
        log.erasure_count()  # any query tests the connection
    return "reachable."


def _keys(settings: Settings) -> str:
    if settings.api_key and settings.api_key == settings.admin_key:
        raise ShelfwiseError("SHELFWISE_API_KEY is also the admin key. Give each its own value.")
    api = "callers need the API key" if settings.api_key else "only local callers are accepted"
    return f"{api}; admin routes {'need the admin key' if settings.admin_key else 'are off'}."
