"""Saving a release to BentoML's model store, as a home that holds only that release."""

import os
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from shelfwise.home.folder import Home
from shelfwise.home.release import HISTORY_PARTS, SERVED_PARTS, record_sizes
from shelfwise.pipeline.publish import purge_now
from shelfwise.settings import Settings

# No service reads these: a rebuildable SQLite store, and the source rows that import rejected.
_LEFT_OUT = shutil.ignore_patterns("online.*", "rejected.csv")


def export_model(settings: Settings, name: str) -> str:
    """Export the current release, and return the model's tag. The caller holds the write lock."""
    os.environ["BENTOML_DO_NOT_TRACK"] = "true"
    import bentoml

    home = Home(settings.home)
    home.current().require_intact(("catalogue", *SERVED_PARTS, *HISTORY_PARTS))
    purge_now(settings)  # A model cannot be changed later, so it must hold no erased reader.
    release = home.current()
    metadata = {
        "release": release.name,
        "as_of": release.manifest.as_of,
        "rows": release.manifest.rows,
        "metrics": {key: asdict(metric) for key, metric in release.manifest.metrics.items()},
    }
    with bentoml.models.create(name, labels={"release": release.name}, metadata=metadata) as model:
        (folder := Path(model.path)).chmod(0o700)
        copy = shutil.copytree(release.path, folder / "releases" / release.name, ignore=_LEFT_OUT)
        record_sizes(copy)
        replace(home.identity, exported_release=release.name).save(folder)
    return str(model.tag)
