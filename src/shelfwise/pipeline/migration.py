"""Bringing a home and its feedback log from format 1 to the present format.

The releases are rebuilt from their own tables in a staging folder, with new models. Renaming that
folder commits the migration: before that the home is unchanged, and after it any later run
finishes the move. The log only gains columns, so the older Shelfwise can still use it.
"""

import json
import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shelfwise.books import TAG_KINDS
from shelfwise.books.text import tidy
from shelfwise.catalogue.tables import SCHEMAS, SOURCE_SCHEMAS, Catalogue
from shelfwise.errors import DamagedReleaseError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.home.identity import FORMAT, fsync
from shelfwise.home.layout import STABLE_PROJECT, TIMESTAMP
from shelfwise.home.release import Manifest, Release, link_tree
from shelfwise.importing.appending import AppendedRows
from shelfwise.importing.catalogue import source_books
from shelfwise.log.feedback_log import FeedbackLog
from shelfwise.log.migration import migrate_log
from shelfwise.log.tables import without_erased
from shelfwise.pipeline.features import write_features
from shelfwise.pipeline.programs import Programs
from shelfwise.pipeline.publish import shared_redis
from shelfwise.pipeline.stages import save_tables, train_models
from shelfwise.progress import say, step
from shelfwise.settings import Settings
from shelfwise.store import feature_repo, history, ownership
from shelfwise.store.materialize import fill
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient

_GENERATED_WORK_ID = r"w[0-9a-f]{12}"
_FORMAT_1_ESTIMATE_WEIGHT = 5


def migrate(settings: Settings, programs: Programs) -> bool:
    """Returns whether anything was of an older format. The caller holds `Home.writing()`."""
    home, copies = Home(settings.home), feature_repo.outdated_copies(settings.feature_repo)
    scale_file = home.path / "current/catalogue/rating_scale.json"
    log_was_old = migrate_log(settings, lambda: _json(scale_file) if scale_file.exists() else None)
    if home_was_old := home.needs_migration():
        with step(f"Migrating to format {FORMAT}"), shared_redis(settings) as client:
            if not home.migration_folder.exists():
                _stage(settings, programs, home, client)
            _move_in(home)
            if client is not None and (current := home.current_if_any()):
                fill(settings, current, client)
    feature_repo.replace_copies(copies)
    return log_was_old or home_was_old or bool(copies)


def _stage(settings: Settings, programs: Programs, home: Home, client: RedisClient | None) -> None:
    staging = Home(home.path / "migration.partial")
    shutil.rmtree(staging.path, ignore_errors=True)
    staging.path.mkdir(mode=0o700)
    try:
        replace(home.stored_identity, format=FORMAT).save(staging.path)
        for folder in home.release_folders():
            # A build that was killed while it pruned may have left part of an old release.
            if (folder / "release.json").exists() or folder.name == home.current_name():
                with step(f"Rebuilding release {folder.name}"):
                    _rebuild(settings, programs, folder, staging)
        if client is not None:
            _record_projects(client, home)
        staging.path.rename(home.migration_folder)
        fsync(home.path)
    except (ValueError, OSError, pa.ArrowException, ShelfwiseError) as error:
        raise ShelfwiseError(f"The home is unchanged, as it cannot be migrated: {error}") from None
    finally:
        shutil.rmtree(staging.path, ignore_errors=True)


def _move_in(home: Home) -> None:
    """Each step can be repeated. The format changes first, to lock the older Shelfwise out."""
    replace(home.stored_identity, format=FORMAT).save(home.path)
    if (migrated := home.migration_folder / "releases").exists():
        shutil.rmtree(home.path / "releases", ignore_errors=True)
        migrated.rename(home.path / "releases")
    if home.draft_folder.exists():
        shutil.rmtree(home.draft_folder)
        say("The unpublished draft was discarded. Start its build again.")
    shutil.rmtree(home.migration_folder)
    home.make_private()
    fsync(home.path)


def _rebuild(settings: Settings, programs: Programs, old: Path, staging: Home) -> None:
    saved, catalogue = _json(old / "release.json"), _tables(old)
    sources, appended = saved["sources"], []
    if saved["appended"]:
        # Format 1 kept only the last sources. A parent that was no append has the main ones.
        parent, sources, appended = old.with_name(saved["parent"] or "none"), [], sources
        if parent.exists() and not (earlier := _json(parent / "release.json"))["appended"]:
            sources, catalogue = earlier["sources"], _with_appended(catalogue, _tables(parent))
    # The log has these readers' events, now under their normalised ids.
    renamed = [reader for reader in catalogue.readers.reader_id if reader != tidy(reader)]
    catalogue = without_erased(catalogue, dict.fromkeys(renamed, float("inf")))

    recorded = _recorded_settings(saved["settings"], settings)
    manifest = Manifest(
        name=saved["name"],
        parent=saved["parent"],
        imported_at=saved["imported_at"],
        # Features whose definition has changed get a new row, and their old rows stay.
        as_of=(datetime.fromisoformat(saved["as_of"]) + timedelta(microseconds=1)).isoformat(),
        sources=sources,
        appended=appended,
        settings=recorded,
        rows=catalogue.row_counts(),
        rating_scale=catalogue.rating_scale,
    )
    draft = Release(staging.draft_folder, manifest, catalogue)
    link_tree(old / "catalogue", draft.tables)
    link_tree(old / "history", draft.history)
    link_tree(old / "artifacts" / "kept", draft.artifacts / "kept")
    _rename_readers(draft.history, renamed, settings)
    save_tables(catalogue, draft, staging)
    own = draft.settings.model_copy(update={"home": settings.home})
    coverage = write_features(draft, catalogue, programs.definitions(own), own)
    staging.adopt(train_models(own, programs, draft.amended(coverage=coverage)))


def _json(file: Path) -> Any:
    try:
        return json.loads(file.read_text())
    except ValueError:
        raise DamagedReleaseError(f"{file} is cut short. Restore it from a backup.") from None


def _recorded_settings(recorded: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """The settings that a release was built with, and the feature repo where it is now."""
    if recorded["ratings"]["estimate_weight"] == _FORMAT_1_ESTIMATE_WEIGHT:
        recorded["ratings"]["estimate_weight"] = settings.ratings.estimate_weight
    if recorded["feature_repo"] and settings.feature_repo:
        recorded["feature_repo"] = str(settings.feature_repo)
    return recorded


def _tables(release: Path) -> Catalogue:
    """Format 1 has no listings, so each book is taken to have listed its work's series and tags."""
    folder = release / "catalogue"
    tables = {n: pd.read_parquet(folder / f"{n}.parquet") for n in SCHEMAS if n != "listings"}
    of_work = tables["works"][["work_id", "series", "series_position", *TAG_KINDS]]
    listings = tables["books"][["book_id", "work_id", "available"]].merge(of_work, how="left")
    listings["work_id"] = listings.work_id.mask(listings.work_id.str.fullmatch(_GENERATED_WORK_ID))
    scale = _json(folder / "rating_scale.json")
    return Catalogue(
        **tables,
        listings=listings.astype({"available": float}),
        rating_scale=scale and tuple(scale),
    ).as_stored()


def _with_appended(catalogue: Catalogue, parent: Catalogue) -> Catalogue:
    """What an append added is whatever differs from the parent's tables."""
    appended = AppendedRows()
    for name, schema in SOURCE_SCHEMAS.items():
        before, after = (
            source_books(c)[~c.books.removed] if name == "books" else getattr(c, name)[schema.names]
            for c in (parent, catalogue)
        )
        if name == "readers":  # The rest are there only for their events.
            after = after.dropna(subset=["age", "location"], how="all")
        appended.append(name, before, after)
    return replace(catalogue, appended=appended.appended, replaced=appended.replaced)


def _rename_readers(folder: Path, reader_ids: list[str], settings: Settings) -> None:
    """Normalise these ids in history, where an erasure must be able to find them."""
    if not reader_ids:
        return
    with FeedbackLog(settings) as log:
        erased = list(log.erasures(reader_ids))
    for file in folder.glob("*/*.parquet"):
        if "reader_id" in (table := pq.read_table(file)).column_names:
            keys = table.select(["reader_id", TIMESTAMP]).to_pandas()
            is_renamed, is_erased = keys.reader_id.isin(reader_ids), keys.reader_id.isin(erased)
            keys.loc[is_renamed, "reader_id"] = keys.reader_id[is_renamed].map(tidy)
            # Where the normalised id has a row of the same time, that row stays.
            is_repeated = is_renamed & keys[~is_erased].duplicated(keep=False)
            place = table.schema.get_field_index("reader_id")
            table = table.set_column(place, "reader_id", pa.array(keys.reader_id, pa.string()))
            history.write(file, table.filter((~is_erased & ~is_repeated).to_numpy(bool)))


def _record_projects(client: RedisClient, home: Home) -> None:
    """Record format 1's keys in Redis as another copy's, so that the rules for those apply.

    They are shared by all copies of the home, and the original may still be serving them. If this
    is the original, that copy counts as gone, and the next build deletes them.
    """
    registries = (folder / "registry.db" for folder in home.release_folders())
    built_here = any(
        f"{home.path}/current/".encode() in r.read_bytes() for r in registries if r.exists()
    )
    identity, known = home.stored_identity, ownership.owners(client)
    owner = ownership.Owner.of(home)
    owner = replace(owner, copy_id=f"format-1-{identity.id}", host=owner.host * built_here)
    listing = f"shelfwise_{identity.id}:projects"
    projects = {name.decode(): owner for name in client.call("SMEMBERS", listing)}
    if RedisBackend(client, STABLE_PROJECT).is_filled() and (home.path / "feast").exists():
        projects[STABLE_PROJECT] = replace(owner, is_stable=True)
    for project, its_owner in projects.items():
        if project not in known or (built_here and known[project].copy_id == owner.copy_id):
            ownership.claim(client, project, its_owner)
    if built_here:
        client.call("UNLINK", listing)
