"""The stages of a build. Each works on the home's draft, and reads only what the last one wrote.

The caller holds `Home.writing()`.
"""

import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from shelfwise.catalogue.identity import write_identities
from shelfwise.catalogue.index import write_index
from shelfwise.errors import InputError
from shelfwise.feedback.log import FeedbackLog
from shelfwise.feedback.tables import with_feedback, without_erased, without_events_before
from shelfwise.importing import import_catalogue, public_source
from shelfwise.progress import say, step
from shelfwise.releases.draft import STAGE_FOLDERS, live_draft, new_draft, next_stamp
from shelfwise.releases.features import backfill, write_features
from shelfwise.releases.home import Home
from shelfwise.releases.programs import training_programs
from shelfwise.releases.publish import publish
from shelfwise.releases.purge import retention_cutoff
from shelfwise.releases.release import Release, link_tree
from shelfwise.settings import Settings
from shelfwise.store.definitions import Definitions


def build(
    settings: Settings,
    sources: Sequence[str] = (),
    train: bool = True,
    *,
    append: bool = False,
    as_of: datetime | None = None,
    force: bool = False,
) -> Release:
    """Import, compute features, train or keep the current models, materialize and publish."""
    with Home(settings.home).writing():
        if not train:
            Home(settings.home).current()
        draft = import_sources(settings, sources, append=append, as_of=as_of)
        draft = compute_features(settings, draft, refit=train)
        if train:
            # Without its tables, whose memory Redis is about to need.
            draft = replace(train_models(settings, draft), tables_in_hand=None)
        return publish(settings, draft, force=force)


def import_sources(
    settings: Settings, sources: Sequence[str], *, append: bool, as_of: datetime | None
) -> Release:
    """Start a new draft. Nothing changes unless the sources can be read."""
    home = Home(settings.home)
    served = home.find(home.current_name())
    last = served or home.draft()
    if not sources and last:
        sources, append = last.manifest.sources, append or last.manifest.appended
    if not sources:
        raise InputError("Name a source: a folder, some files or an SQL URL.")
    imported_at, stamp = time.time(), next_stamp(served, as_of)
    with step("Importing"), FeedbackLog(settings) as log:
        # An append adds to the draft's tables, so that several may follow one another.
        base = (append and live_draft(home)) or served
        catalogue, report = import_catalogue(
            sources, settings, base.catalogue() if base else None, append=append
        )
        catalogue = with_feedback(catalogue, log.entries())
        catalogue = without_erased(catalogue, log.erasures(catalogue.readers.reader_id.tolist()))
        if cutoff := retention_cutoff(settings, imported_at):
            catalogue = without_events_before(catalogue, cutoff)
        draft = new_draft(
            home,
            imported_at=imported_at,
            as_of=stamp,
            sources=list(map(public_source, sources)),
            appended=append,
            settings=_recorded(settings),
            rows={
                "books": int((~catalogue.books.removed).sum()),
                "works": int((~catalogue.works.removed).sum()),
                "readers": len(catalogue.readers),
                "events": len(catalogue.events),
            },
        )
        catalogue.save(draft.tables)
        report.save(draft.tables)
        write_index(catalogue, draft.path / "index")
        write_identities(catalogue, draft.identities)
        for line in report.lines():
            say(line)
    return replace(draft, tables_in_hand=catalogue).amended(stages=["import"])


def compute_features(
    settings: Settings, draft: Release, *, refit: bool, backfill_every: str | None = None
) -> Release:
    """Without `refit`, the tag map stays the one that the current models were trained on."""
    home = Home(settings.home)
    draft = draft.amended(stages=["import"], settings=_recorded(settings))
    for name in (*STAGE_FOLDERS["features"], "models"):
        shutil.rmtree(draft.path / name, ignore_errors=True)
    if parent := home.find(draft.manifest.parent):
        link_tree(parent.history, draft.history)
        if not refit:
            link_tree(parent.artifacts / "kept", draft.artifacts / "kept")
    with step("Computing features"):
        definitions = Definitions.load(settings)
        coverage = write_features(draft, draft.catalogue(), definitions, settings)
    if backfill_every:
        with step("Backfilling"):
            times = backfill(draft, definitions, settings, backfill_every)
            say(f"Wrote history as of {len(times)} earlier times.")
    return draft.amended(stages=["import", "features"], coverage=coverage, refitted=refit)


def train_models(settings: Settings, draft: Release) -> Release:
    draft = draft.amended(stages=["import", "features"], settings=_recorded(settings))
    shutil.rmtree(draft.path / "models", ignore_errors=True)
    outcomes = []
    for name, program in training_programs().items():
        with step(f"Training {name}"):
            outcomes.append(program.train(draft, settings))
    notes = [note for outcome in outcomes for note in outcome.notes]
    for note in notes:
        say(note)
    metrics = {name: metric for outcome in outcomes for name, metric in outcome.metrics.items()}
    return draft.amended(stages=["import", "features", "train"], metrics=metrics, notes=notes)


def _recorded(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude={"home"})
