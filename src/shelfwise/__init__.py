"""A feature store for books, with services that predict ratings and recommend what to read next."""

from shelfwise.api import build, connect, feature_store, historical_features
from shelfwise.paths import ROOT

__all__ = ["build", "connect", "feature_store", "historical_features"]

# `shelfwise.feature_repo`, `.services` and `.training` are then importable in a checkout too.
if str(ROOT) not in __path__:
    __path__.append(str(ROOT))
