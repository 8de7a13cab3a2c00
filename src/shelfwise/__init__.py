"""A feature store for books, with services that predict ratings and recommend what to read next."""

from __future__ import annotations

from typing import TYPE_CHECKING

# Feast and pandas take seconds to import, and `shelfwise --help` needs neither.
if TYPE_CHECKING:
    from collections.abc import Sequence

    import pandas as pd
    from feast import FeatureStore

    from shelfwise.settings import Settings

__all__ = ["feature_store", "historical_features"]


def feature_store(settings: Settings | None = None) -> FeatureStore:
    """A Feast store on the current release. It raises an error once that release is pruned."""
    from shelfwise.settings import load_settings
    from shelfwise.store.release_store import release_store

    return release_store(settings or load_settings())


def historical_features(
    frame: pd.DataFrame, features: str | Sequence[str], settings: Settings | None = None
) -> pd.DataFrame:
    """`frame`, row for row, with each feature as it was at the row's time.

    `features` names feature services, views or "view:feature"s; each feature becomes a column
    `view__feature`. Keys are columns such as `book_id` and `reader_id`. The time is in
    `event_timestamp` or `timestamp`, in UTC if naive; with neither, it is now.
    """
    from shelfwise.feedback.log import FeedbackLog
    from shelfwise.releases.home import Home
    from shelfwise.settings import load_settings
    from shelfwise.store.training_set import join_history

    settings = settings or load_settings()
    release = Home(settings.home).current()
    names = [features] if isinstance(features, str) else features
    with FeedbackLog(settings) as log:
        return join_history(release, frame, names, log, settings.ray_address)
