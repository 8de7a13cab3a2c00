"""The folder that holds an installation's state, and the pointer to the release being served."""

import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from shelfwise.atomic import replacing
from shelfwise.errors import (
    DamagedReleaseError,
    MigrationNeededError,
    NoReleaseError,
    ShelfwiseError,
)
from shelfwise.home.identity import FORMAT, IDENTITY_FILE, HomeIdentity, fsync
from shelfwise.home.release import Release, damage_error, project_name, record_sizes

_PRIVATE = ("home.*", "releases", "draft", "feedback.db*", "migration*")
"""The entries of a home that hold readers' data or the erasure key."""
_NOT_PRIVATE = (
    "current*",
    "build.lock",
    "scratch-*",
    "embeddings",
    "evaluations",
    "feast",
    "openlibrary",
    "lost+found",
)


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def draft_folder(self) -> Path:
        return self.path / "draft"

    @property
    def migration_folder(self) -> Path:
        """Holds fully migrated releases until they replace the old ones."""
        return self.path / "migration"

    @property
    def embedding_cache(self) -> Path:
        """Holds a file of vectors for each text model. It is safe to delete."""
        return self.path / "embeddings"

    @property
    def stored_identity(self) -> HomeIdentity:
        """The contents of `home.json`, even if its format is an older one."""
        try:
            return HomeIdentity.load(self.path)
        except FileNotFoundError:
            raise self._no_release_error() from None

    @cached_property
    def identity(self) -> HomeIdentity:
        """Also read as a check: it raises if the home does not exist or needs migration."""
        if self.needs_migration():
            raise MigrationNeededError(str(self.path))
        return self.stored_identity

    def needs_migration(self) -> bool:
        return self.stored_identity.format < FORMAT or self.migration_folder.exists()

    @property
    def copy_id(self) -> str:
        return self.stored_identity.copy_id(self.path)

    def project(self, release_name: str) -> str:
        return project_name(self.copy_id, release_name)

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Create the home if necessary and hold its exclusive write lock."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / "build.lock").acquire(blocking=False)
        except Timeout:
            raise ShelfwiseError(
                f"Another command is writing to {self.path}. Run this one when it has finished."
            ) from None
        with lock:
            self.make_private()
            if not (self.path / IDENTITY_FILE).exists():
                HomeIdentity.new().save(self.path)
                self.make_private()
            _ = self.stored_identity  # Raises if home.json is damaged or has a newer format.
            yield

    def world_accessible_entries(self) -> list[Path]:
        """The world-accessible entries that hold private data."""
        entries = [entry for pattern in _PRIVATE for entry in self.path.glob(pattern)]
        return (
            list(filter(_is_world_accessible, entries)) if _is_world_accessible(self.path) else []
        )

    def make_private(self) -> None:
        """Restrict a world-accessible home to its owner. Group-only access is left unchanged.

        If another user owns the folder, or it has unrelated files, restrict the private entries.
        """
        entries = (entry for entry in self.path.iterdir() if not entry.name.startswith("."))
        is_dedicated = all(any(map(entry.match, _PRIVATE + _NOT_PRIVATE)) for entry in entries)
        if is_dedicated and _is_world_accessible(self.path):
            with suppress(PermissionError):
                self.path.chmod(0o700)
        for entry in self.world_accessible_entries():
            with suppress(FileNotFoundError):  # SQLite may have deleted its -wal or -shm file.
                entry.chmod(entry.stat().st_mode & stat.S_IRWXU)

    def current_name(self) -> str | None:
        with suppress(FileNotFoundError):
            return (self.path / "current").readlink().name
        with suppress(NoReleaseError):
            return self.stored_identity.exported_release
        return None

    def current(self) -> Release:
        if release := self.find(name := self.current_name()):
            return release
        if name and name == self.current_name():
            raise damage_error(self.path / "releases" / name, "release.json")
        raise self._no_release_error()

    def current_if_any(self) -> Release | None:
        _ = self.identity
        return self.current() if self.current_name() else None

    def find(self, name: str | None) -> Release | None:
        _ = self.identity
        with suppress(FileNotFoundError):
            return Release.open(self.path / "releases" / name) if name else None
        return None

    def draft(self) -> Release | None:
        """None if there is no draft, or its manifest is missing or truncated."""
        _ = self.identity
        with suppress(FileNotFoundError, DamagedReleaseError):
            return Release.open(self.draft_folder)
        return None

    def release_folders(self) -> list[Path]:
        """Newest first."""
        return sorted(self.path.glob("releases/*"), reverse=True)

    def releases(self) -> list[Release]:
        """The releases with a readable manifest, newest first."""
        releases = []
        for folder in self.release_folders():
            with suppress(DamagedReleaseError):
                releases.append(self.find(folder.name))
        return list(filter(None, releases))

    def remove_release(self, name: str) -> None:
        shutil.rmtree(self.path / "releases" / name)
        self.evaluation_file(name).unlink(missing_ok=True)

    def evaluation_file(self, name: str) -> Path:
        """The results of `shelfwise evaluate`, stored outside the immutable release folder."""
        return self.path / "evaluations" / f"{name}.json"

    def add_release(self, draft: Release) -> Release:
        """Flush a finished draft to disk and move it into `releases/`."""
        folder = self.path / "releases" / draft.name
        folder.parent.mkdir(exist_ok=True)
        self.make_private()
        record_sizes(draft.path)
        for path in draft.path.rglob("*"):
            fsync(path)
        draft.path.rename(folder)
        fsync(folder.parent)
        return Release.open(folder)

    def set_current(self, release: Release) -> None:
        """Replace the `current` symlink atomically."""
        with replacing(self.path / "current") as link:
            link.unlink(missing_ok=True)
            link.symlink_to(Path("releases") / release.name)
        fsync(self.path)

    def _no_release_error(self) -> NoReleaseError:
        return NoReleaseError(
            f"Nothing is published in {self.path}. Run `shelfwise build SOURCE`, or set "
            "SHELFWISE_HOME."
        )


def _is_world_accessible(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return bool(path.stat().st_mode & stat.S_IRWXO)
    return False
