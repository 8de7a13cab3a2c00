"""The draft: the one release of a home that is still being built."""

import shutil
from datetime import UTC, datetime, timedelta
from typing import Any

from shelfwise.books.scales import needs_conversion
from shelfwise.catalogue.index import build_index
from shelfwise.errors import InputError
from shelfwise.home.folder import Home
from shelfwise.home.release import HISTORY_PARTS, SERVED_PARTS, Manifest, Release, link_tree
from shelfwise.pipeline.programs import Programs
from shelfwise.progress import step
from shelfwise.storage import save

STAGE_FOLDERS = {
    "import": ("catalogue", "identities"),
    "features": ("history", "artifacts"),
}


def live_draft(home: Home) -> Release | None:
    """The draft, unless its import was cut short or a rollback has overtaken it."""
    draft = home.draft()
    usable = draft and draft.manifest.stages and draft.manifest.parent == home.current_name()
    return draft if usable else None


def draft_after(home: Home, stage: str) -> Release:
    """The draft, which must have passed `stage`. With none, one starts from the current release."""
    if draft := live_draft(home):
        if stage not in draft.manifest.stages:
            raise InputError(f"The draft has no {stage} yet. Run `shelfwise {stage}` first.")
        return draft
    served = home.current()
    served.require_intact(("catalogue", "identities", "artifacts", *HISTORY_PARTS))
    stages = list(STAGE_FOLDERS)[: list(STAGE_FOLDERS).index(stage) + 1]
    inherited = (
        "imported_at",
        "sources",
        "appended",
        "settings",
        "rows",
        "rating_scale",
        "coverage",
    )
    draft = new_draft(
        home,
        as_of=next_stamp(served, None),
        **{name: getattr(served.manifest, name) for name in inherited},
    )
    for folder in (folder for done in stages for folder in STAGE_FOLDERS[done]):
        link_tree(served.path / folder, draft.path / folder)
    # Not linked: an erasure leaves a gap in the index, and none in the tables.
    save(build_index(served.catalogue(), home.identity.reader_digest), draft.path / "index")
    if "features" in stages:
        for name in ("layout.json", "registry.db"):
            shutil.copyfile(served.path / name, draft.path / name)
    return draft.amended(stages=stages)


def new_draft(home: Home, **manifest: Any) -> Release:
    """An empty draft, in place of whatever earlier builds left unfinished."""
    for folder in (home.draft_folder, *home.path.glob("scratch-*")):
        shutil.rmtree(folder, ignore_errors=True)
    home.draft_folder.mkdir()
    home.make_private()
    name = f"{datetime.now(UTC):%Y%m%d_%H%M%S_%f}"[:-3]
    return Release(home.draft_folder, Manifest(name, home.current_name(), **manifest))


def needs_training(draft: Release, served: Release | None) -> bool:
    """Whether the served models cannot be carried over to a draft."""
    return (
        served is None
        or draft.manifest.refitted
        or needs_conversion(served.manifest.rating_scale, draft.manifest.rating_scale)
    )


def with_models_of(parent: Release, draft: Release, programs: Programs) -> Release:
    parent.require_intact(SERVED_PARTS)
    shutil.rmtree(draft.path / "models", ignore_errors=True)
    # The models are the parent's, and so are the settings that say what they read.
    trained = {name: parent.manifest.settings[name] for name in ("ratings", "recommendations")}
    draft = draft.amended(settings=draft.manifest.settings | trained)
    with step("Keeping the current models"):
        training = programs.training.values()
        lost = [name for p in training for name in p.carry_over(parent, draft, draft.settings)]
    return draft.amended(
        stages=["import", "features", "train"],
        models={name: m for name, m in parent.manifest.models.items() if name not in lost},
        metrics=parent.manifest.metrics,
        notes=parent.manifest.notes,
    )


def next_stamp(served: Release | None, as_of: datetime | None) -> str:
    """History only moves forwards, whatever the clock does."""
    now = datetime.now(UTC)
    if as_of is None:
        return (max(now, served.as_of + timedelta(microseconds=1)) if served else now).isoformat()
    as_of = as_of.astimezone(UTC) if as_of.tzinfo else as_of.replace(tzinfo=UTC)
    if as_of > now:
        raise InputError(
            f"--as-of {as_of:%Y-%m-%d %H:%M} is in the future. Give the export's date."
        )
    if served and as_of <= served.as_of:
        raise InputError(
            f"--as-of {as_of:%Y-%m-%d %H:%M} is not after the current release's "
            f"{served.as_of:%Y-%m-%d %H:%M}. Build old exports oldest first, in a new home."
        )
    return as_of.isoformat()
