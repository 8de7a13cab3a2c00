"""A release: one immutable set of features, with its models, manifest and file sizes."""

import json
import os
import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shelfwise.atomic import replacing
from shelfwise.books.scales import Scale
from shelfwise.catalogue.authors import AuthorSpellings
from shelfwise.catalogue.identity import Identities
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.errors import DamagedReleaseError
from shelfwise.home.identity import IDENTITY_FILE, HomeIdentity
from shelfwise.home.layout import FeatureLayout
from shelfwise.settings import RecordedSettings, Settings
from shelfwise.storage import load

if TYPE_CHECKING:
    from shelfwise.catalogue.tables import Catalogue

_SIZES_FILE = "files.json"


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
    """Messages that say which models or features were skipped, and why."""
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
"""The folders and files of a release that requests read."""
HISTORY_PARTS = ("index", "history", "layout.json", "registry.db")
"""The folders and files that materialization and historical retrieval read."""


@dataclass(frozen=True)
class Manifest:
    name: str
    parent: str | None
    """The release that was being served when this one was built."""
    imported_at: float
    """Unix time of the import. The tables reflect the feedback and erasures received before it."""
    as_of: str
    """The event timestamp of its feature values, in ISO format."""
    sources: list[str]
    """The main sources, which a build with no source reads again."""
    appended: list[str]
    """The latest sources whose rows were appended to them."""
    settings: dict[str, Any]
    rows: dict[str, int]
    rating_scale: Scale | None
    stages: list[str] = field(default_factory=list)
    refitted: bool = False
    """Whether the tag map was refitted, which makes the parent's models incompatible."""
    refused: bool = False
    """Whether this draft failed the quality gate."""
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
    """A published release, a draft, or the temporary release of a hold-out."""

    path: Path
    manifest: Manifest
    preloaded_catalogue: Catalogue | None = field(default=None, compare=False, repr=False)
    """Used instead of the saved tables: set after an import."""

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
        """Pickle only the path and manifest, not the loaded tables and indexes."""
        return Release, (self.path, self.manifest)

    def save_manifest(self, **changes: Any) -> Self:
        """Write the manifest with `changes` applied, and return the updated release."""
        manifest = replace(self.manifest, **changes)
        with replacing(self.path / "release.json") as partial:
            partial.write_text(json.dumps(asdict(manifest), indent=1, default=float))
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
        """The folder of the catalogue tables and the import report."""
        return self.path / "catalogue"

    @cached_property
    def identities(self) -> Identities:
        return load(Identities, self.path / "identities")

    @cached_property
    def author_spellings(self) -> AuthorSpellings:
        return AuthorSpellings(self.path)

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
        return self.preloaded_catalogue or self._catalogue

    @cached_property
    def _catalogue(self) -> Catalogue:
        # Imported here so that services, which also open releases, do not load pandas.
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
        """The settings recorded at build time, unaffected by the current file and environment."""
        return RecordedSettings(**self.manifest.settings)


def project_name(copy_id: str, release_name: str) -> str:
    return f"shelfwise_{copy_id}_{release_name}"


def damage_error(folder: Path, file: str) -> DamagedReleaseError:
    return DamagedReleaseError(
        f"{folder / file} is missing or truncated. Restore it from a backup, or run `shelfwise "
        "rollback`."
    )


def link_tree(source: Path, target: Path) -> None:
    """Hard-link the files under `source` into `target`. Does nothing if `source` is absent."""
    if source.exists():
        shutil.copytree(source, target, copy_function=os.link, dirs_exist_ok=True)


def record_sizes(folder: Path) -> None:
    """Record a finished release's file sizes, except for its rebuildable SQLite online store."""
    sizes = {
        file.relative_to(folder).as_posix(): file.stat().st_size
        for file in folder.rglob("*")
        if file.is_file() and file.name != _SIZES_FILE and not file.name.startswith("online.")
    }
    with replacing(folder / _SIZES_FILE) as partial:
        partial.write_text(json.dumps(sizes, indent=0))


def damaged_files(folder: Path) -> list[str]:
    """The missing or truncated files of a published release, as paths relative to `folder`."""
    try:
        sizes = json.loads((folder / _SIZES_FILE).read_text())
    except FileNotFoundError, ValueError:
        return [_SIZES_FILE]
    return [name for name, size in sizes.items() if _is_damaged(folder / name, size)]


def _is_damaged(file: Path, size: int) -> bool:
    """A purge rewrites some files, so a file whose size changed is checked by its format."""
    try:
        if file.stat().st_size == size:
            return False
        with file.open("rb") as content:
            match file.suffix:
                case ".npy":
                    np.load(file, mmap_mode="r")
                    return False
                case ".parquet":
                    content.seek(-4, 2)
                    return content.read() != b"PAR1"
                case ".csv":
                    return not content.read().endswith(b"\n")
                case ".json":
                    json.load(content)
                    return False
    except OSError, ValueError, EOFError:
        pass
    return True
