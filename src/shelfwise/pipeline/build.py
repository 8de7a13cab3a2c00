"""A whole build: every stage, in order."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from shelfwise.home.folder import Home
from shelfwise.home.release import Release
from shelfwise.pipeline.draft import needs_training
from shelfwise.pipeline.migration import migrate
from shelfwise.pipeline.programs import Programs
from shelfwise.pipeline.publish import publish
from shelfwise.pipeline.stages import compute_features, import_sources, train_models
from shelfwise.progress import say
from shelfwise.recommend.registry import check_models
from shelfwise.settings import Settings


def build_release(
    settings: Settings,
    programs: Programs,
    sources: Sequence[str] = (),
    train: bool = True,
    *,
    append: bool = False,
    drop_appended: bool = False,
    as_of: datetime | None = None,
    force: bool = False,
) -> Release:
    """Import, compute features, train or keep the current models, materialize and publish.

    It starts from the current release, never from a draft.
    """
    if train:
        check_models(settings.recommendations)
    with (home := Home(settings.home)).write_lock():
        migrate(settings, programs)
        current = home.current_if_any() if train else home.current()
        draft = import_sources(
            settings, sources, current, append=append, drop_appended=drop_appended, as_of=as_of
        )
        if not train and needs_training(draft, current):
            say("The rating scale has changed, so the models are retrained.")
            train = True
        draft = compute_features(settings, programs, draft, refit=train, force=force)
        if train:
            # Free the tables' memory before materializing to Redis.
            draft = replace(train_models(settings, programs, draft), preloaded_catalogue=None)
        return publish(settings, programs, draft, force=force)
