"""Where `feature_repo/`, `services/` and `training/` are: in a wheel, a bento or a checkout."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Literal

Folder = Literal["feature_repo", "services", "training"]


def folder(name: Folder) -> Path:
    package = Path(__file__).resolve().parent
    return next(root / name for root in (package, *package.parents[:2]) if (root / name).is_dir())


def program(name: Folder, module: str) -> ModuleType:
    """Import a file of one of the folders, whose files import one another by bare name."""
    if str(folder(name)) not in sys.path:
        sys.path.insert(0, str(folder(name)))
    return importlib.import_module(module)
