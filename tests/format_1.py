"""The home that commit c2ea9fb wrote: see migration/make_format_1.sh."""

import tarfile
from pathlib import Path

from shelfwise.settings import Settings


def unpack(folder, **overrides):
    with tarfile.open(Path(__file__).parent / "migration/format-1.tar.xz") as archive:
        archive.extractall(folder, filter="tar")
    return Settings(home=folder / ".shelfwise", feature_repo=folder / "feature_repo", **overrides)


def contents(folder):
    files = (f for f in folder.rglob("*") if f.is_file() and "feedback.db" not in f.name)
    return {file: file.read_bytes() for file in files if file.name != "build.lock"}
