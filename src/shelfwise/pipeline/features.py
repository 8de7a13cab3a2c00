"""Computing every view's rows and adding them to history: for a build, a backfill or a hold-out."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd
from feast import FeatureView

from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import InputError
from shelfwise.home.layout import TIMESTAMP, View
from shelfwise.home.release import Release, link_tree
from shelfwise.settings import Settings
from shelfwise.store import history
from shelfwise.store.definitions import DATED, CatalogueView, Context, Definitions
from shelfwise.store.registry import write_registry


def write_features(
    release: Release, catalogue: Catalogue, definitions: Definitions, settings: Settings
) -> dict[str, int]:
    """Bring the release's history up to its own time. Returns each feature's coverage.

    A user's Parquet file is copied in unless the release already has its copy.
    """
    layout = definitions.layout()
    release.artifacts.mkdir(exist_ok=True)
    context = Context(catalogue, settings, release.artifacts)
    coverage: dict[str, int] = {}
    for declared in definitions.views:
        view, folder = layout.views[declared.name], release.history / declared.name
        if isinstance(declared, CatalogueView):
            frame = context.once(declared.compute)
            history.record(folder, view, frame, release.as_of)
        elif (copy := folder / "own.parquet").exists():
            frame = pd.read_parquet(copy)
        else:
            frame = _own_rows(declared, view, definitions.folder)
            history.write(copy, history.conform(view, frame))
        coverage |= {f.ref: int(frame[f.name].count()) for f in view.features}
    layout.save(release.path / "layout.json")
    write_registry(release, definitions)
    return coverage


def _own_rows(declared: FeatureView, view: View, repo: Path) -> pd.DataFrame:
    """An ordinary Feast view's Parquet file, which has its own times and so is its own history."""
    source = declared.batch_source
    path = repo / getattr(source, "path", "")
    if source is None or path == repo or not path.exists():
        raise InputError(f"The view {view.name!r} needs a FileSource that exists, not {path}.")
    frame = pd.read_parquet(path).rename(columns=source.field_mapping)
    stamp = source.timestamp_field or TIMESTAMP
    if absent := {view.join_key, stamp} - set(frame.columns):
        raise InputError(f"{path} lacks the column {min(absent)!r}; it has {list(frame.columns)}.")
    frame[TIMESTAMP] = pd.to_datetime(frame[stamp], utc=True)
    if source.created_timestamp_column:
        frame = frame.sort_values(source.created_timestamp_column, kind="stable")
    return frame.drop_duplicates([view.join_key, TIMESTAMP], keep="last")


def backfill(
    release: Release, definitions: Definitions, settings: Settings, interval: str
) -> list[datetime]:
    """Record the dated features as of each interval's start, up to where their history begins.

    Returns the times that were written.
    """
    catalogue, layout = release.catalogue(), definitions.layout()
    times = catalogue.events.timestamp
    if times.isna().all():
        raise InputError("No event has a time, so there is no past to compute. Add a timestamp.")
    try:
        cutoffs = pd.date_range(times.min().floor("D"), release.as_of, freq=interval)
    except ValueError:
        raise InputError(f"{interval!r} is no interval. Try MS, QS, W or 10D.") from None
    dated = {
        view: names
        for view in definitions.views
        if isinstance(view, CatalogueView)
        and (names := [f.name for f in view.features if DATED.items() <= f.tags.items()])
    }
    begins = {view.name: history.stamps(release.history / view.name).min() for view in dated}
    written = []
    for cutoff in cutoffs:
        past = replace(catalogue, events=catalogue.events[times < cutoff])
        context = Context(past, settings, release.artifacts)
        for declared, names in dated.items():
            if cutoff < begins[declared.name]:
                view = layout.views[declared.name]
                frame = context.once(declared.compute)
                undated = {f.name: None for f in view.features if f.name not in names}
                history.record(release.history / view.name, view, frame.assign(**undated), cutoff)
                written.append(cutoff)
    return sorted(set(written))


@contextmanager
def holdout(release: Release, catalogue: Catalogue, definitions: Definitions) -> Iterator[Release]:
    """A scratch release whose features are computed from `catalogue`.

    That may lack events and labels, but has the release's books, works and readers, row for row.
    """
    # Inside the home, where files can be linked, and where the next build clears what a kill left.
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=release.home) as folder:
        scratch = Release(Path(folder), release.manifest, catalogue)
        link_tree(release.path / "index", scratch.path / "index")
        link_tree(release.artifacts / "kept", scratch.artifacts / "kept")
        for view in definitions.file_views:
            link_tree(release.history / view.name, scratch.history / view.name)
        write_features(scratch, catalogue, definitions, release.settings)
        yield scratch
