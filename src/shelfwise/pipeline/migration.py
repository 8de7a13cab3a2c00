"""Migrating a home and its feedback log from format 1 to the current format.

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
from shelfwise.books.text import clean_text
from shelfwise.catalogue.tables import SCHEMAS, SOURCE_SCHEMAS, Catalogue
from shelfwise.errors import DamagedReleaseError, ShelfwiseError
from shelfwise.home.folder import Home
from shelfwise.home.identity import FORMAT, fsync
from shelfwise.home.layout import STABLE_PROJECT, TIMESTAMP
from shelfwise.home.release import Manifest, Release, link_tree
from shelfwise.importing.appending import AppendedRows
from shelfwise.importing.catalogue import source_books
from shelfwise.importing.descriptions import clean_description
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
    """Returns whether anything was of an older format. The caller holds `Home.write_lock()`."""
    home, copies = Home(settings.home), feature_repo.outdated_copies(settings.feature_repo)
    scale = home.path / "current/catalogue/rating_scale.json"
    log_was_old = migrate_log(settings, lambda: _read_json(scale) if scale.exists() else None)
    if home_was_old := home.needs_migration():
        with step(f"Migrating to format {FORMAT}"), shared_redis(settings) as client:
            if not home.migration_folder.exists():
                _stage_releases(settings, programs, home, client)
            _install_staged_releases(home)
            if client is not None and (current := home.current_if_any()):
                fill(settings, current, client)
    feature_repo.replace_copies(copies)
    return log_was_old or home_was_old or bool(copies)


def _stage_releases(
    settings: Settings, programs: Programs, home: Home, client: RedisClient | None
) -> None:
    staging = Home(home.path / "migration.partial")
    shutil.rmtree(staging.path, ignore_errors=True)
    staging.path.mkdir(mode=0o700)
    try:
        replace(home.stored_identity, format=FORMAT).save(staging.path)
        for folder in home.release_folders():
            # A build that was killed while it pruned may have left part of an old release.
            if (folder / "release.json").exists() or folder.name == home.current_name():
                with step(f"Rebuilding release {folder.name}"):
                    _rebuild_release(settings, programs, folder, staging)
        if client is not None:
            _record_projects(client, home)
        staging.path.rename(home.migration_folder)
        fsync(home.path)
    except (ValueError, OSError, pa.ArrowException, ShelfwiseError) as error:
        raise ShelfwiseError(f"The home is unchanged, as it cannot be migrated: {error}") from None
    finally:
        shutil.rmtree(staging.path, ignore_errors=True)


def _install_staged_releases(home: Home) -> None:
    """Install the staged releases. Idempotent. The format changes first, locking out old code."""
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


def _rebuild_release(settings: Settings, programs: Programs, old: Path, staging: Home) -> None:
    old_manifest, catalogue = _read_json(old / "release.json"), _read_tables(old)
    sources, appended = old_manifest["sources"], []
    if old_manifest["appended"]:
        # Format 1 recorded only the last sources. The parent, unless appended, has the main ones.
        parent, sources, appended = old.with_name(old_manifest["parent"] or "none"), [], sources
        if parent.exists() and not (previous := _read_json(parent / "release.json"))["appended"]:
            sources = previous["sources"]
            catalogue = _with_appended(catalogue, _read_tables(parent))
    # Drop readers with unnormalised ids: the log has their events, under the normalised ids.
    raw_ids = [reader for reader in catalogue.readers.reader_id if reader != clean_text(reader)]
    catalogue = without_erased(catalogue, dict.fromkeys(raw_ids, float("inf")))

    # The old build's settings, with the current default weight and feature repo path.
    recorded = old_manifest["settings"]
    if recorded["ratings"]["estimate_weight"] == _FORMAT_1_ESTIMATE_WEIGHT:
        recorded["ratings"]["estimate_weight"] = settings.ratings.estimate_weight
    if recorded["feature_repo"] and settings.feature_repo:
        recorded["feature_repo"] = str(settings.feature_repo)
    # A microsecond later: features with a changed definition get a new row, and keep the old ones.
    as_of = datetime.fromisoformat(old_manifest["as_of"]) + timedelta(microseconds=1)
    manifest = Manifest(
        name=old_manifest["name"],
        parent=old_manifest["parent"],
        imported_at=old_manifest["imported_at"],
        as_of=as_of.isoformat(),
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
    _normalise_reader_ids(draft.history, raw_ids, settings)
    save_tables(catalogue, draft, staging)
    settings = draft.settings.model_copy(update={"home": settings.home})
    coverage = write_features(draft, catalogue, programs.definitions(settings), settings)
    staging.add_release(train_models(settings, programs, draft.save_manifest(coverage=coverage)))


def _read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_text())
    except ValueError:
        raise DamagedReleaseError(f"{file} is truncated. Restore it from a backup.") from None


def _read_tables(release: Path) -> Catalogue:
    """Format 1 has no listings table, so one is derived from each work's series and tags."""
    folder = release / "catalogue"
    tables = {n: pd.read_parquet(folder / f"{n}.parquet") for n in SCHEMAS if n != "listings"}
    work_columns = tables["works"][["work_id", "series", "series_position", *TAG_KINDS]]
    listings = tables["books"][["book_id", "work_id", "available"]].merge(work_columns, how="left")
    listings["work_id"] = listings.work_id.mask(listings.work_id.str.fullmatch(_GENERATED_WORK_ID))
    # It kept a column of descriptions like any other that it did not know, with its markup.
    cells = tables["books"].reindex(columns=["description"]).description.astype(object)
    tables["books"]["description"] = cells.map(clean_description, na_action="ignore")
    scale = _read_json(folder / "rating_scale.json")
    return Catalogue(
        **tables,
        listings=listings.astype({"available": float}),
        rating_scale=scale and tuple(scale),
    ).as_stored()


def _with_appended(catalogue: Catalogue, parent: Catalogue) -> Catalogue:
    """Reconstruct the appended rows as the difference from the parent's tables."""
    appended = AppendedRows()
    for name, schema in SOURCE_SCHEMAS.items():
        before, after = (
            source_books(c)[~c.books.removed] if name == "books" else getattr(c, name)[schema.names]
            for c in (parent, catalogue)
        )
        if name == "readers":  # Readers with no attributes come from events, not from a source.
            after = after.dropna(subset=["age", "location"], how="all")
        appended.append(name, before, after)
    return replace(catalogue, appended=appended.appended, replaced=appended.replaced)


def _normalise_reader_ids(folder: Path, reader_ids: list[str], settings: Settings) -> None:
    """Normalise these ids in history, where an erasure must be able to find them."""
    if not reader_ids:
        return
    with FeedbackLog(settings) as log:
        erased = list(log.erasures(reader_ids))
    for file in folder.glob("*/*.parquet"):
        if "reader_id" in (table := pq.read_table(file)).column_names:
            keys = table.select(["reader_id", TIMESTAMP]).to_pandas()
            is_renamed, is_erased = keys.reader_id.isin(reader_ids), keys.reader_id.isin(erased)
            keys.loc[is_renamed, "reader_id"] = keys.reader_id[is_renamed].map(clean_text)
            # Where the normalised id has a row of the same time, that row stays.
            is_repeated = is_renamed & keys[~is_erased].duplicated(keep=False)
            position = table.schema.get_field_index("reader_id")
            table = table.set_column(position, "reader_id", pa.array(keys.reader_id, pa.string()))
            history.write(file, table.filter((~is_erased & ~is_repeated).to_numpy(bool)))


def _record_projects(client: RedisClient, home: Home) -> None:
    """Register format 1's Redis projects as owned by another copy of the home.

    All copies share them, and the original may still be serving them. If this home is the
    original, their owner counts as deleted (`Owner.is_deleted`), and the next build drops them.
    """
    registries = (folder / "registry.db" for folder in home.release_folders())
    built_here = any(
        f"{home.path}/current/".encode() in r.read_bytes() for r in registries if r.exists()
    )
    identity, owners = home.stored_identity, ownership.owners(client)
    owner = ownership.Owner.of(home)
    host = owner.host if built_here else ""
    owner = replace(owner, copy_id=f"format-1-{identity.id}", host=host)
    projects_key = f"shelfwise_{identity.id}:projects"
    projects = {name.decode(): owner for name in client.call("SMEMBERS", projects_key)}
    if RedisBackend(client, STABLE_PROJECT).is_filled() and (home.path / "feast").exists():
        projects[STABLE_PROJECT] = replace(owner, is_stable=True)
    for project, project_owner in projects.items():
        if project not in owners or (built_here and owners[project].copy_id == owner.copy_id):
            ownership.claim(client, project, project_owner)
    if built_here:
        client.call("UNLINK", projects_key)
