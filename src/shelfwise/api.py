"""The Python API. Each function imports what it needs, so that `import shelfwise` is quick."""

from collections.abc import Sequence
from functools import partial
from os import PathLike, fspath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from feast import FeatureStore

    from shelfwise.connection import Connection
    from shelfwise.pipeline.programs import Programs
    from shelfwise.settings import Settings


def build(
    *sources: str | PathLike[str],
    train: bool = True,
    append: bool = False,
    force: bool = False,
    home: str | PathLike[str] | None = None,
) -> str:
    """What `shelfwise build` does, with the same settings. Returns the new release's name."""
    from shelfwise.pipeline.build import build_release
    from shelfwise.settings import load_settings

    settings, named = load_settings(home=home), [fspath(source) for source in sources]
    return build_release(settings, programs(), named, train, append=append, force=force).name


def connect(home: str | PathLike[str] | None = None) -> Connection:
    """Answer in this process from a home's current release. By default it is the settings' home."""
    from shelfwise.connection import Connection
    from shelfwise.settings import load_settings

    return Connection(load_settings(home=home))


def feature_store(settings: Settings | None = None) -> FeatureStore:
    """A Feast store on the current release. It raises an error once that release is pruned."""
    from shelfwise.settings import load_settings
    from shelfwise.store.registry import release_store

    return release_store(settings or load_settings())


def historical_features(
    frame: pd.DataFrame, features: str | Sequence[str], settings: Settings | None = None
) -> pd.DataFrame:
    """`frame`, row for row, with each feature as it was at the row's time.

    `features` names feature services, views or "view:feature"s; each feature becomes a column
    `view__feature`. Keys are columns such as `book_id` and `reader_id`. The time is in
    `event_timestamp` or `timestamp`, in UTC if naive; with neither, it is now.
    """
    from shelfwise.home.folder import Home
    from shelfwise.log.feedback_log import FeedbackLog
    from shelfwise.settings import load_settings
    from shelfwise.store.training_set import join_history

    settings = settings or load_settings()
    release = Home(settings.home).current()
    names = [features] if isinstance(features, str) else features
    with FeedbackLog(settings) as log:
        return join_history(release, frame, names, log, settings.ray_address)


def programs() -> Programs:
    """What a build runs from `training/` and `feature_repo/`. Lower layers import neither."""
    from shelfwise.pipeline.programs import Programs
    from shelfwise.store.definitions import Definitions
    from shelfwise.training import train_ratings, train_recommenders

    training = {"ratings": train_ratings, "recommenders": train_recommenders}
    return Programs(training, partial(Definitions.load, "shelfwise.feature_repo"))
