"""A user's feature repo: writing a new one, and upgrading one that holds copies of our views."""

import hashlib
import re
import shutil
from pathlib import Path

from shelfwise import paths
from shelfwise.errors import InputError
from shelfwise.progress import say

_ENTITIES = '''"""Entities: book, work, series, author, publisher, author_publisher and reader."""

from shelfwise.feature_repo.entities import *  # noqa: F403
'''
# The files that `shelfwise init` copied in format 1, with the start of each one's SHA-256.
_COPIED_ENTITIES = "be418df27125bb99"
_COPIED_VIEWS = {
    "catalogue_views": "c74b7a2691c8f8ad",
    "precedent_views": "8c0e144978819e69",
    "ranker_features": "64393b13e04af5f3",
    "rating_features": "de9b0f5422c1a38c",
    "reader_views": "56b3e0cf6c2cdc47",
}
_IMPORTS_A_COPY = re.compile(rf"^\s*(?:from|import) ({'|'.join(_COPIED_VIEWS)})\b", re.MULTILINE)


def write_repo(folder: Path) -> None:
    """Write those files of a new repo that the folder lacks. `built_in.py` comes last."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (entities := folder / "entities.py").exists():
        entities.write_text(_ENTITIES)
    for name in ("feature_store.yaml", "built_in.py"):
        if not (folder / name).exists():
            shutil.copyfile(paths.ROOT / "feature_repo" / name, folder / name)


def outdated_copies(folder: Path | None) -> list[Path]:
    """The unedited copies in a repo of format 1. Raises InputError if the user must act first."""
    if folder is None or (folder / "built_in.py").exists():
        return []
    copies = []
    for file in sorted(folder.glob("*.py")):
        text = file.read_text("utf-8", "replace")
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        if digest in (_COPIED_VIEWS.get(file.stem), _COPIED_ENTITIES):
            copies.append(file)
        elif file.stem in _COPIED_VIEWS:
            raise InputError(
                f"{file} is an edited copy of views that are now built in. Move what you added to "
                "a file of your own, delete this one, and run `shelfwise migrate`. The settings "
                "ratings.features and ranker.feature_service choose what the models read."
            )
        elif found := _IMPORTS_A_COPY.search(text):
            raise InputError(
                f"{file} imports {found[1]}, whose views are now built in. Import them from "
                "shelfwise.feature_repo.built_in instead, and run `shelfwise migrate`."
            )
    return copies


def replace_copies(copies: list[Path]) -> None:
    if copies:
        for file in sorted(copies, key=lambda file: file.stem != "entities"):
            file.unlink()
            if file.stem == "entities":
                file.write_text(_ENTITIES)
        write_repo(copies[0].parent)
        say(f"{copies[0].parent} now imports the built-in views, in place of its copies of them.")
