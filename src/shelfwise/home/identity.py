"""`home.json`: a home's format, its random id, and the key that hashes erased readers' ids."""

import hashlib
import hmac
import json
import os
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from shelfwise.atomic import replacing
from shelfwise.errors import DamagedReleaseError, ShelfwiseError

FORMAT = 2
IDENTITY_FILE = "home.json"


@dataclass(frozen=True)
class HomeIdentity:
    format: int
    id: str
    """The same in every copy of the home."""
    erasure_key: str
    exported_release: str | None = None
    """Set in a BentoML model, which is a home with this one release and no `current` link."""

    @classmethod
    def new(cls) -> Self:
        return cls(FORMAT, secrets.token_hex(4), secrets.token_hex(32))

    @classmethod
    def load(cls, home: Path) -> Self:
        try:
            saved = json.loads((home / IDENTITY_FILE).read_text())
        except ValueError:
            raise DamagedReleaseError(
                f"{home / IDENTITY_FILE} is damaged. Restore it from a backup."
            ) from None
        if saved["format"] > FORMAT:
            raise ShelfwiseError(
                f"{home} has format {saved['format']}, and this Shelfwise reads up to {FORMAT}. "
                "Upgrade Shelfwise."
            )
        return cls(**saved)

    def save(self, home: Path) -> None:
        with replacing(home / IDENTITY_FILE) as partial:
            partial.write_text(json.dumps(asdict(self)))
            fsync(partial)
        fsync(home)

    def reader_digest(self, reader_id: str) -> str:
        key = bytes.fromhex(self.erasure_key)
        return hmac.digest(key, reader_id.encode(errors="replace"), "sha256").hex()

    def copy_id(self, home: Path) -> str:
        """An id that differs between copies of a home, derived from the folder's inode.

        Moving the folder within a file system, or mounting it elsewhere, keeps the inode. An
        exported release never changes, so all its copies have one id and share their Redis keys.
        """
        key = f"{self.id}:{self.exported_release or home.stat().st_ino}"
        return hashlib.blake2s(key.encode(), digest_size=4).hexdigest()


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
