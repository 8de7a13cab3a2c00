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

STAGE_FOLDERS = {"import": ("catalogue", "identities"), "features": ("history", "artifacts")}


def usable_draft(home: Home) -> Release | None:
    """The draft, unless its import was interrupted or its parent is no longer current."""
    draft = home.draft()
    usable = draft and draft.manifest.stages and draft.manifest.parent == home.current_name()
    return draft if usable else None


def draft_after(home: Home, stage: str) -> Release:
    """The draft, which must have completed `stage`, or else a new one from the current release."""
    if draft := usable_draft(home):
        if stage not in draft.manifest.stages:
            raise InputError(f"The draft has no {stage} yet. Run `shelfwise {stage}` first.")
        return draft
    current = home.current()
    current.require_intact(("catalogue", "identities", "artifacts", *HISTORY_PARTS))
    stages = list(STAGE_FOLDERS)[: list(STAGE_FOLDERS).index(stage) + 1]
    kept = "imported_at", "sources", "appended", "settings", "rows", "rating_scale", "coverage"
    inherited = {name: getattr(current.manifest, name) for name in kept}
    draft = new_draft(home, as_of=next_as_of(current, None), **inherited)
    for folder in (folder for name in stages for folder in STAGE_FOLDERS[name]):
        link_tree(current.path / folder, draft.path / folder)
    # Rebuilt, not linked: an erasure blanks a reader's row in the index but deletes it from the
    # tables, so their row numbers may differ.
    save(build_index(current.catalogue(), home.identity.reader_digest), draft.path / "index")
    if "features" in stages:
        for name in ("layout.json", "registry.db"):
            shutil.copyfile(current.path / name, draft.path / name)
    return draft.save_manifest(stages=stages)


def new_draft(home: Home, **manifest: Any) -> Release:
    """Delete any earlier draft and hold-out folders, and start an empty draft."""
    for folder in (home.draft_folder, *home.path.glob("scratch-*")):
        shutil.rmtree(folder, ignore_errors=True)
    home.draft_folder.mkdir()
    home.make_private()
    name = f"{datetime.now(UTC):%Y%m%d_%H%M%S_%f}"[:-3]
    return Release(home.draft_folder, Manifest(name, home.current_name(), **manifest))


def needs_training(draft: Release, current: Release | None) -> bool:
    """Whether the current models cannot be carried over to a draft."""
    return (
        current is None
        or draft.manifest.refitted
        or needs_conversion(current.manifest.rating_scale, draft.manifest.rating_scale)
    )


def with_models_of(parent: Release, draft: Release, programs: Programs) -> Release:
    parent.require_intact(SERVED_PARTS)
    shutil.rmtree(draft.path / "models", ignore_errors=True)
    # The parent's models need the settings that they were trained with, which select their inputs.
    sections = {name: parent.manifest.settings[name] for name in ("ratings", "recommendations")}
    draft = draft.save_manifest(settings=draft.manifest.settings | sections)
    with step("Keeping the current models"):
        training = programs.training.values()
        dropped = [name for p in training for name in p.carry_over(parent, draft, draft.settings)]
    return draft.save_manifest(
        stages=["import", "features", "train"],
        models={name: m for name, m in parent.manifest.models.items() if name not in dropped},
        metrics=parent.manifest.metrics,
        notes=parent.manifest.notes,
    )


def next_as_of(current: Release | None, as_of: datetime | None) -> str:
    """A new release's timestamp: later than the current one's, even if the clock went back."""
    now = datetime.now(UTC)
    if as_of is None:
        return (max(now, current.as_of + timedelta(microseconds=1)) if current else now).isoformat()
    as_of = as_of.astimezone(UTC) if as_of.tzinfo else as_of.replace(tzinfo=UTC)
    if as_of > now:
        raise InputError(
            f"--as-of {as_of:%Y-%m-%d %H:%M} is in the future. Give the export's date."
        )
    if current and as_of <= current.as_of:
        raise InputError(
            f"--as-of {as_of:%Y-%m-%d %H:%M} is not after the current release's "
            f"{current.as_of:%Y-%m-%d %H:%M}. Build old exports oldest first, in a new home."
        )
    return as_of.isoformat()
