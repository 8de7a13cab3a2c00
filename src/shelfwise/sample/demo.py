"""The demo's home, built again only when the code that built it has changed."""

import hashlib
import shutil
from pathlib import Path

from filelock import FileLock

import shelfwise
from shelfwise import paths
from shelfwise.progress import say, step
from shelfwise.sample import write_sample
from shelfwise.settings import Settings


def ensure_built(settings: Settings) -> None:
    """`settings.home` must be the demo's own: an outdated one is deleted."""
    stamp, fingerprint = settings.home / "built-by", _code_fingerprint()
    with FileLock(settings.home.with_suffix(".lock")):
        if stamp.exists() and stamp.read_text() == fingerprint:
            return
        say("Building the sample. Later starts skip this.")
        # Training's libraries take seconds to import, and a later start needs none of them.
        from shelfwise.releases.build import build

        shutil.rmtree(settings.home, ignore_errors=True)
        with step("Simulating readers"):
            sample = write_sample(settings.home.with_name("sample"))
        build(settings, [str(sample)])
        stamp.write_text(fingerprint)


def _code_fingerprint() -> str:
    folders = (
        Path(shelfwise.__file__).parent,
        paths.folder("feature_repo"),
        paths.folder("training"),
    )
    files = {
        path for folder in folders for kind in ("*.py", "*.psv") for path in folder.rglob(kind)
    }
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
