"""Where `feature_repo/`, `services/` and `training/` are: in a wheel, a bento or a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

ROOT = next(root for root in (_PACKAGE, *_PACKAGE.parents[:2]) if (root / "services").is_dir())
"""The parent of those three folders. In a wheel it is the package itself."""
