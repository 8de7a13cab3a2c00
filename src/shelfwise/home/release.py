"""One immutable set of features with its models, and what training reported on them."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from shelfwise.books.scales import Scale
from shelfwise.catalogue.identity import Identities
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.errors import DamagedReleaseError
from shelfwise.home.identity import IDENTITY_FILE, HomeIdentity
from shelfwise.home.integrity import damaged_files
from shelfwise.home.layout import FeatureLayout
from shelfwise.settings import RecordedSettings, Settings
from shelfwise.storage import load

if TYPE_CHECKING:
    from shelfwise.catalogue.tables import Catalogue


@dataclass(frozen=True)
class Metric:
    """Measured on a hold-out chosen by a hash of ids, so that two builds can be compared."""

    value: float
    standard_error: float
    higher_is_better: bool


@dataclass(frozen=True)
class TrainingResult:
    metrics: dict[str, Metric] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""
    models: dict[str, bool] = field(default_factory=dict)
    """For each model that was fitted, whether it was measured on a hold-out."""

    def __add__(self, other: TrainingResult) -> TrainingResult:
        return TrainingResult(
            self.metrics | other.metrics, self.notes + other.notes, self.models | other.models
        )


@dataclass(frozen=True)
class ResultTable:
    title: str
    rows: list[dict[str, Any]]


SERVED_PARTS = ("index", "identities", "artifacts", "models", "layout.json")
"""What requests read of a release."""
HISTORY_PARTS = ("index", "history", "layout.json", "registry.db")
"""What materializing and historical retrieval read."""


@dataclass(frozen=True)
class Manifest:
    name: str
    parent: str | None
    """The release that was being served when this one was built."""
    imported_at: float
    """Unix time before which feedback and erasures are part of its tables."""
    as_of: str
    """The time as of which its features are true."""
    sources: list[str]
    """The main sources, which a build with no source reads again."""
    appended: list[str]
    """The latest sources whose rows were appended to them."""
    settings: dict[str, Any]
    rows: dict[str, int]
    rating_scale: Scale | None
    stages: list[str] = field(default_factory=list)
    refitted: bool = False
    """Whether the tag map is new, so that the parent's models do not fit it."""
    refused: bool = False
    """Whether the gate has refused this draft."""
    coverage: dict[str, int] = field(default_factory=dict)
    """For each feature, how many entities have a value."""
    models: dict[str, bool] = field(default_factory=dict)
    """For each model that was fitted, whether there was enough data to measure it too."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def all_sources(self) -> list[str]:
        return [*self.sources, *self.appended]


@dataclass(frozen=True)
class Release:
    """Also a draft on its way to being published, and a hold-out's scratch build."""

    path: Path
    manifest: Manifest
    tables_in_hand: Catalogue | None = field(default=None, compare=False, repr=False)
    """Those of a hold-out, which are never written, or those that a build has just imported."""

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            saved = json.loads((path / "release.json").read_text())
        except ValueError:
            raise damage_error(path, "release.json") from None
        metrics = {name: Metric(**metric) for name, metric in saved["metrics"].items()}
        scale = saved["rating_scale"] and tuple(saved["rating_scale"])
        return cls(path, Manifest(**saved | {"metrics": metrics, "rating_scale": scale}))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the files for itself."""
        return Release, (self.path, self.manifest)

    def amended(self, **changes: Any) -> Self:
        """Save the manifest, with changes."""
        manifest = replace(self.manifest, **changes)
        partial = self.path / "release.partial"
        partial.write_text(json.dumps(asdict(manifest), indent=1, default=float))
        partial.replace(self.path / "release.json")
        return replace(self, manifest=manifest)

    @property
    def name(self) -> str:
        return self.manifest.name

    @cached_property
    def home(self) -> Path:
        return next(folder for folder in self.path.parents if (folder / IDENTITY_FILE).exists())

    @cached_property
    def project(self) -> str:
        """Its Feast project in Redis, which differs between copies of the home."""
        return project_name(HomeIdentity.load(self.home).copy_id(self.home), self.name)

    @property
    def as_of(self) -> datetime:
        return datetime.fromisoformat(self.manifest.as_of)

    @property
    def tables(self) -> Path:
        """The catalogue's tables, and the import's report."""
        return self.path / "catalogue"

    @cached_property
    def identities(self) -> Identities:
        return load(Identities, self.path / "identities")

    @property
    def artifacts(self) -> Path:
        return self.path / "artifacts"

    @property
    def history(self) -> Path:
        return self.path / "history"

    @property
    def registry(self) -> Path:
        return self.path / "registry.db"

    def model(self, name: str) -> Path:
        return self.path / "models" / name

    def predates(self, erasure_time: float) -> bool:
        """Whether it was imported before an erasure, and so must not serve that reader's data."""
        return self.manifest.imported_at <= erasure_time

    def require_intact(self, parts: Collection[str]) -> None:
        """Raise DamagedReleaseError if any of these folders or files is damaged."""
        for file in damaged_files(self.path):
            if file.partition("/")[0] in parts:
                raise damage_error(self.path, file)

    def catalogue(self) -> Catalogue:
        return self.tables_in_hand or self._catalogue

    @cached_property
    def _catalogue(self) -> Catalogue:
        # Services open releases too, and have no use for pandas.
        from shelfwise.catalogue.tables import Catalogue

        return Catalogue.load(self.tables)

    @cached_property
    def index(self) -> CatalogueIndex:
        return load(CatalogueIndex, self.path / "index")

    @cached_property
    def layout(self) -> FeatureLayout:
        return FeatureLayout.load(self.path / "layout.json")

    @cached_property
    def settings(self) -> Settings:
        """As they were when it was built, whatever the file and the environment say now."""
        return RecordedSettings(**self.manifest.settings)


def project_name(copy_id: str, release_name: str) -> str:
    return f"shelfwise_{copy_id}_{release_name}"


def damage_error(folder: Path, file: str) -> DamagedReleaseError:
    return DamagedReleaseError(
        f"{folder / file} is missing or cut short. Restore it from a backup, or run `shelfwise "
        "rollback`."
    )


def link_tree(source: Path, target: Path) -> None:
    """Share a folder's files, if there is one, without copying them."""
    if source.exists():
        shutil.copytree(source, target, copy_function=os.link, dirs_exist_ok=True)
