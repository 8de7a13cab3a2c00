"""The folder that holds an installation's state, and the pointer to the release being served."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from shelfwise.errors import NoReleaseError, ShelfwiseError
from shelfwise.releases.release import Release

FORMAT = 1


@dataclass(frozen=True)
class Identity:
    format: int
    id: str
    """Keeps this home's keys apart from another's in one Redis."""
    erasure_key: str


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def draft_folder(self) -> Path:
        return self.path / "draft"

    @cached_property
    def identity(self) -> Identity:
        try:
            saved = json.loads((self.path / "home.json").read_text())
        except FileNotFoundError:
            raise self._nothing_published() from None
        if saved["format"] > FORMAT:
            raise ShelfwiseError(
                f"{self.path} has format {saved['format']}, and this Shelfwise reads up to "
                f"{FORMAT}. Upgrade Shelfwise."
            )
        return Identity(**saved)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Create the home if need be, and hold it against other writers."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)  # reading histories are private
        try:
            lock = FileLock(self.path / "build.lock").acquire(blocking=False)
        except Timeout:
            raise ShelfwiseError(
                f"Another command is writing to {self.path}. Run this one when it has finished."
            ) from None
        with lock:
            if not (self.path / "home.json").exists():
                identity = Identity(FORMAT, secrets.token_hex(4), secrets.token_hex(32))
                (partial := self.path / "home.partial").write_text(json.dumps(vars(identity)))
                _flush(partial)
                partial.replace(self.path / "home.json")
            _ = self.identity
            yield

    def current_name(self) -> str | None:
        try:
            return (self.path / "current").readlink().name
        except FileNotFoundError:
            return None

    def current(self) -> Release:
        if release := self.find(self.current_name()):
            return release
        raise self._nothing_published()

    def find(self, name: str | None) -> Release | None:
        _ = self.identity
        return self._open(self.path / "releases" / name) if name else None

    def draft(self) -> Release | None:
        return self._open(self.draft_folder)

    def releases(self) -> list[Release]:
        """Newest first."""
        folders = sorted(self.path.glob("releases/*"), reverse=True)
        return [release for folder in folders if (release := self.find(folder.name))]

    def evaluation(self, name: str) -> Path:
        """What `shelfwise evaluate` found. It lies outside the release, which never changes."""
        return self.path / "evaluations" / f"{name}.json"

    def adopt(self, draft: Release) -> Release:
        """Move a finished draft among the releases, durably."""
        folder = self.path / "releases" / draft.name
        folder.parent.mkdir(exist_ok=True)
        for path in draft.path.rglob("*"):
            _flush(path)
        draft.path.rename(folder)
        _flush(folder.parent)
        return Release.open(folder)

    def point_at(self, release: Release) -> None:
        link = self.path / "current.partial"
        link.unlink(missing_ok=True)
        link.symlink_to(Path("releases") / release.name)
        link.replace(self.path / "current")
        _flush(self.path)

    def _open(self, folder: Path) -> Release | None:
        try:
            return Release.open(folder)
        except FileNotFoundError:
            return None

    def _nothing_published(self) -> NoReleaseError:
        return NoReleaseError(
            f"Nothing is published in {self.path}. Run `shelfwise build SOURCE`, or set "
            "SHELFWISE_HOME."
        )


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
