"""One immutable set of features, with the models that belong with them."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.releases.outcome import Metric
from shelfwise.settings import Settings
from shelfwise.store.layout import Layout

if TYPE_CHECKING:
    from shelfwise.catalogue.tables import Catalogue


@dataclass(frozen=True)
class Manifest:
    name: str
    project: str
    """Its own Feast project."""
    parent: str | None
    """The release that was being served when this one was built."""
    imported_at: float
    """Unix time before which feedback and erasures are part of its tables."""
    as_of: str
    """The time as of which its features are true."""
    sources: list[str]
    appended: bool
    """Whether the sources were added to the parent's tables, instead of replacing them."""
    settings: dict[str, Any]
    rows: dict[str, int]
    stages: list[str] = field(default_factory=list)
    refitted: bool = False
    """Whether the tag map is new, so that the parent's models do not fit it."""
    coverage: dict[str, int] = field(default_factory=dict)
    """For each feature, how many entities have a value."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Release:
    """Also a draft on its way to being published, and a hold-out's scratch build."""

    path: Path
    manifest: Manifest
    tables_in_hand: Catalogue | None = field(default=None, compare=False, repr=False)
    """Those of a hold-out, which are never written, or those that a build has just imported."""

    @classmethod
    def open(cls, path: Path) -> Self:
        saved = json.loads((path / "release.json").read_text())
        metrics = {name: Metric(**metric) for name, metric in saved["metrics"].items()}
        return cls(path, Manifest(**saved | {"metrics": metrics}))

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

    @property
    def project(self) -> str:
        return self.manifest.project

    @property
    def as_of(self) -> datetime:
        return datetime.fromisoformat(self.manifest.as_of)

    @property
    def tables(self) -> Path:
        """The catalogue's tables, and the import's report."""
        return self.path / "catalogue"

    @property
    def identities(self) -> Path:
        return self.path / "identities"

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

    def erased_among(self, erasures: Mapping[str, float]) -> list[str]:
        """The readers erased since the import. All that this release knows of them is void."""
        return [reader for reader, time in erasures.items() if time >= self.manifest.imported_at]

    def catalogue(self) -> Catalogue:
        return self.tables_in_hand or self._catalogue

    @cached_property
    def _catalogue(self) -> Catalogue:
        # Services open releases too, and have no use for pandas.
        from shelfwise.catalogue.tables import Catalogue

        return Catalogue.load(self.tables)

    @cached_property
    def index(self) -> CatalogueIndex:
        return CatalogueIndex.load(self.path / "index")

    @cached_property
    def layout(self) -> Layout:
        return Layout.load(self.path / "layout.json")

    @cached_property
    def settings(self) -> Settings:
        """As they were when it was built, whatever the file and the environment say now."""
        return Settings(**self.manifest.settings)


def link_tree(source: Path, target: Path) -> None:
    """Share a folder's files, if there is one, without copying them."""
    if source.exists():
        shutil.copytree(source, target, copy_function=os.link, dirs_exist_ok=True)
