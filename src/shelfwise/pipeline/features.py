"""Computing every view's rows and adding them to history: for a build, a backfill or a hold-out."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pandas as pd
from feast import FeatureView

from shelfwise.catalogue.context import Context
from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import InputError
from shelfwise.features import embeddings
from shelfwise.home.layout import TIMESTAMP, View
from shelfwise.home.release import Release, link_tree
from shelfwise.settings import Settings
from shelfwise.store import history
from shelfwise.store.definitions import DATED, CatalogueView, Definitions
from shelfwise.store.registry import write_registry


def write_features(
    release: Release, catalogue: Catalogue, definitions: Definitions, settings: Settings
) -> dict[str, int]:
    """Record every view's rows as of the release's time. Returns each feature's non-null count.

    A user's Parquet file is copied in unless the release already has its copy.
    """
    layout = definitions.layout()
    release.artifacts.mkdir(exist_ok=True)
    context = Context(catalogue, settings, release.artifacts)
    coverage: dict[str, int] = {}
    for feast_view in definitions.views:
        view, folder = layout.views[feast_view.name], release.history / feast_view.name
        if isinstance(feast_view, CatalogueView):
            frame = context.cached(feast_view.compute)
            history.record(folder, view, frame, release.as_of)
        elif (copy := folder / "own.parquet").exists():
            frame = pd.read_parquet(copy)
        else:
            frame = _read_file_source(feast_view, view, definitions.folder)
            history.write(copy, history.conform(view, frame))
        coverage |= {f.ref: int(frame[f.name].count()) for f in view.features}
    layout.save(release.path / "layout.json")
    write_registry(release, definitions)
    return coverage


def _read_file_source(feast_view: FeatureView, view: View, repo: Path) -> pd.DataFrame:
    """The rows of a plain Feast view's Parquet file, which are already timestamped."""
    source = feast_view.batch_source
    path = repo / getattr(source, "path", "")
    if source is None or path == repo or not path.exists():
        raise InputError(f"The view {view.name!r} needs a FileSource that exists, not {path}.")
    frame = pd.read_parquet(path).rename(columns=source.field_mapping)
    time_column = source.timestamp_field or TIMESTAMP
    if missing := {view.join_key, time_column} - set(frame.columns):
        raise InputError(f"{path} lacks the column {min(missing)!r}; it has {list(frame.columns)}.")
    frame[TIMESTAMP] = pd.to_datetime(frame[time_column], utc=True)
    if source.created_timestamp_column:
        frame = frame.sort_values(source.created_timestamp_column, kind="stable")
    return frame.drop_duplicates([view.join_key, TIMESTAMP], keep="last")


def backfill(
    release: Release, definitions: Definitions, settings: Settings, interval: str
) -> list[datetime]:
    """Record the DATED features as of each interval's start, up to where their history begins.

    Returns the times that were written.
    """
    catalogue, layout = release.catalogue(), definitions.layout()
    times = catalogue.events.timestamp
    if times.isna().all():
        raise InputError("A backfill needs dated events, and no event has a time. Add a timestamp.")
    try:
        cutoffs = pd.date_range(times.min().floor("D"), release.as_of, freq=interval)
    except ValueError:
        raise InputError(f"{interval!r} is not an interval. Try MS, QS, W or 10D.") from None
    dated_views = {
        view: names
        for view in definitions.views
        if isinstance(view, CatalogueView)
        and (names := [f.name for f in view.features if DATED.items() <= f.tags.items()])
    }
    starts = {v.name: history.timestamps(release.history / v.name).min() for v in dated_views}
    written_times = []
    for cutoff in cutoffs:
        past = replace(catalogue, events=catalogue.events[times < cutoff])
        context = Context(past, settings, release.artifacts)
        for feast_view, names in dated_views.items():
            if cutoff < starts[feast_view.name]:
                view = layout.views[feast_view.name]
                frame = context.cached(feast_view.compute)
                undated = {f.name: None for f in view.features if f.name not in names}
                history.record(release.history / view.name, view, frame.assign(**undated), cutoff)
                written_times.append(cutoff)
    return sorted(set(written_times))


@contextmanager
def holdout(
    release: Release, catalogues: Mapping[datetime, Catalogue], definitions: Definitions
) -> Iterator[Release]:
    """A scratch release whose history has each catalogue's features at its time, oldest first.

    A catalogue may omit events and labels, but must keep the rows of books, works and readers.
    """
    # Inside the home, so that hard links work and the next build deletes it after a crash.
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=release.home) as folder:
        scratch = Release(Path(folder), release.manifest)
        link_tree(release.path / "index", scratch.path / "index")
        for name in ("kept", embeddings.FOLDER):
            link_tree(release.artifacts / name, scratch.artifacts / name)
        for view in definitions.file_views:
            link_tree(release.history / view.name, scratch.history / view.name)
        for as_of, catalogue in catalogues.items():
            dated = replace(scratch, manifest=replace(scratch.manifest, as_of=as_of.isoformat()))
            write_features(dated, catalogue, definitions, release.settings)
        yield scratch
