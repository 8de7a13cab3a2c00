"""The stages of a build. Each updates the home's draft, using the previous stage's output.

The caller holds `Home.write_lock()`.
"""

import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from shelfwise.catalogue.authors import AuthorSpellings
from shelfwise.catalogue.identity import build_identities
from shelfwise.catalogue.index import build_index
from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import DamagedReleaseError, InputError
from shelfwise.home.folder import Home
from shelfwise.home.release import Release, TrainingResult, damaged_files, link_tree
from shelfwise.importing.catalogue import import_catalogue
from shelfwise.importing.sources import public_source
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.log.tables import (
    released_tables,
    with_feedback,
    without_erased,
    without_events_before,
)
from shelfwise.pipeline.draft import STAGE_FOLDERS, new_draft, next_as_of
from shelfwise.pipeline.embedding import embed_works
from shelfwise.pipeline.features import backfill, write_features
from shelfwise.pipeline.programs import Programs
from shelfwise.pipeline.purge import retention_cutoff
from shelfwise.progress import say, step
from shelfwise.settings import Settings
from shelfwise.storage import save

_MAX_APPENDED_NAMES = 100


def import_sources(
    settings: Settings,
    sources: Sequence[str],
    base: Release | None,
    *,
    append: bool,
    drop_appended: bool = False,
    as_of: datetime | None = None,
) -> Release:
    """Start a new draft from `base`. Nothing changes unless the sources can be read."""
    home = Home(settings.home)
    current = home.current_if_any()
    if current:
        current.require_intact(("catalogue",))
    previous = base or home.draft()
    main_sources = previous.manifest.sources if previous else []
    appended = previous.manifest.appended if previous else []
    if append and (drop_appended or not sources):
        raise InputError("--append needs a source to append, and cannot go with --drop-appended.")
    if not (sources := sources or main_sources):
        raise InputError("Name a source: a folder, some files or an SQL URL.")
    source_names = list(map(public_source, sources))
    keep_appended = append or (set(source_names) == set(main_sources) and not drop_appended)
    imported_at, timestamp = time.time(), next_as_of(current, as_of)
    with step("Importing"), FeedbackLog(settings) as log:
        catalogue, report = import_catalogue(
            sources,
            settings,
            released_tables(base, log) if base else None,
            append=append,
            keep_appended=keep_appended,
        )
        if appended and not keep_appended:
            report.notes.append(f"These sources replace what was appended: {', '.join(appended)}.")
        catalogue = _with_log(catalogue, log, retention_cutoff(settings, imported_at))
        appended = appended + source_names if append else appended
        appended = list(dict.fromkeys(appended)) if catalogue.appended else []
        draft = new_draft(
            home,
            imported_at=imported_at,
            as_of=timestamp,
            sources=main_sources if append else source_names,
            appended=appended[-_MAX_APPENDED_NAMES:],
            settings=_dump_settings(settings),
            rows=catalogue.row_counts(),
            rating_scale=catalogue.rating_scale,
        )
        report.save(draft.tables)
        save_tables(catalogue, draft, home)
        for line in report.lines():
            say(line)
    return replace(draft, preloaded_catalogue=catalogue).save_manifest(stages=["import"])


def _with_log(catalogue: Catalogue, log: FeedbackLog, cutoff: float | None) -> Catalogue:
    """Apply erasures first: any entry still in the log was received after its reader's erasure."""
    erasures = log.erasures(catalogue.readers.reader_id.tolist())
    catalogue = without_erased(catalogue, {reader: e.until for reader, e in erasures.items()})
    log.compact()
    catalogue = with_feedback(catalogue, log.stream(catalogue.rating_scale))
    return without_events_before(catalogue, cutoff) if cutoff else catalogue


def save_tables(catalogue: Catalogue, draft: Release, home: Home) -> None:
    """Write a draft's tables, and the indexes that requests read instead of them."""
    catalogue.save(draft.tables)
    save(build_index(catalogue, home.identity.reader_digest), draft.path / "index")
    save(build_identities(catalogue), draft.path / "identities")
    AuthorSpellings.write(draft.path, catalogue)


def compute_features(
    settings: Settings,
    programs: Programs,
    draft: Release,
    *,
    refit: bool,
    backfill_every: str | None = None,
    force: bool = False,
) -> Release:
    """Without `refit`, the tag map and text model stay those that the models were trained on.

    With `force`, the parent's damaged history files are left out instead of stopping the build.
    """
    home = Home(settings.home)
    draft = draft.save_manifest(stages=["import"], settings=_dump_settings(settings))
    for name in (*STAGE_FOLDERS["features"], "models"):
        shutil.rmtree(draft.path / name, ignore_errors=True)
    definitions = programs.definitions(settings)
    if parent := home.find(draft.manifest.parent):
        _inherit_history(parent, draft, force)
        for view in definitions.file_views:  # Each build takes a new copy of the user's file.
            shutil.rmtree(draft.history / view.name, ignore_errors=True)
        if not refit:
            parent.require_intact(("artifacts",))
            link_tree(parent.artifacts / "kept", draft.artifacts / "kept")
    with step("Computing features"):
        embed_works(draft, parent, settings.text, refit=refit)
        coverage = write_features(draft, draft.catalogue(), definitions, settings)
    if backfill_every:
        with step("Backfilling"):
            times = backfill(draft, definitions, settings, backfill_every)
            say(f"Wrote history as of {len(times)} earlier times.")
    return draft.save_manifest(stages=["import", "features"], coverage=coverage, refitted=refit)


def _inherit_history(parent: Release, draft: Release, force: bool) -> None:
    link_tree(parent.history, draft.history)
    for file in damaged_files(parent.path):
        if file.startswith("history/"):
            if not force:
                raise DamagedReleaseError(
                    f"{parent.path / file} is missing or truncated. Restore it from a backup, or "
                    "run `shelfwise build --force` to go on without that part of the history."
                )
            (draft.path / file).unlink(missing_ok=True)


def train_models(settings: Settings, programs: Programs, draft: Release) -> Release:
    draft = draft.save_manifest(stages=["import", "features"], settings=_dump_settings(settings))
    shutil.rmtree(draft.path / "models", ignore_errors=True)
    result, definitions = TrainingResult(), programs.definitions(settings)
    for name, program in programs.training.items():
        with step(f"Training {name}"):
            result += program.train(draft, settings, definitions)
    for note in result.notes:
        say(note)
    return draft.save_manifest(stages=["import", "features", "train"], **vars(result))


def _dump_settings(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude={"home"})
