"""Declaring feature views, and loading a feature repo's declarations."""

import importlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd
from feast import Entity, FeatureService, FeatureView, Field, FileSource
from feast.repo_operations import get_repo_files
from feast.types import String

from shelfwise.catalogue.context import Context
from shelfwise.catalogue.index import JOIN_KEYS
from shelfwise.errors import InputError
from shelfwise.home.layout import TIMESTAMP, Feature, FeatureLayout, View
from shelfwise.settings import Settings
from shelfwise.store.feature_repo import outdated_copies

DATED = {"dated": "true"}
"""Tags a field that depends on events alone, so that a backfill may compute it for the past."""

COMPUTED = {"computed_by": "shelfwise"}
"""Tags a CatalogueView, because a Feast registry does not preserve the subclass."""

_BUILT_IN_FILES = ("entities", "views", "activity_views", "feature_services", "built_in")


class CatalogueView(FeatureView):
    """A view whose rows each build computes and adds to history."""

    compute: Callable[[Context], pd.DataFrame]


def catalogue_view(
    *,
    name: str,
    entity: Entity,
    compute: Callable[[Context], pd.DataFrame],
    description: str,
    schema: Sequence[Field],
    tags: Mapping[str, str] | None = None,
) -> CatalogueView:
    """`compute` returns the entity's join key and the schema's columns, one row per entity."""
    home = Path(os.environ.get("SHELFWISE_HOME", ""))
    if not home.is_absolute():
        raise InputError("Set SHELFWISE_HOME to the absolute path of the home folder for Feast.")
    history = home / "current" / "history" / name
    view = CatalogueView(
        name=name,
        entities=[entity],
        schema=[Field(name=entity.join_key, dtype=String), *schema],
        source=FileSource(name=f"{name}_history", path=str(history), timestamp_field=TIMESTAMP),
        description=description,
        tags={**(tags or {}), **COMPUTED},
    )
    view.compute = compute
    return view


@dataclass(frozen=True)
class Definitions:
    folder: Path
    entities: list[Entity]
    views: list[FeatureView]
    services: list[FeatureService]

    @classmethod
    def load(cls, built_in: str, settings: Settings) -> Self:
        """Import the package `built_in`, and the user's repo as `feast apply` does."""
        names, folder = [f"{built_in}.{file}" for file in _BUILT_IN_FILES], settings.feature_repo
        if folder:
            if not (folder / "feature_store.yaml").exists():
                raise InputError(f"{folder} is not a feature repo. `shelfwise init` writes one.")
            files = sorted(set(get_repo_files(folder)) - set(outdated_copies(folder)))
            names += [".".join(file.relative_to(folder).with_suffix("").parts) for file in files]
        with _isolated_imports(folder, names, settings.home):
            modules = [importlib.import_module(name) for name in names]
        objects = {id(value): value for module in modules for value in vars(module).values()}

        def instances[T](kind: type[T]) -> list[T]:
            return [value for value in objects.values() if isinstance(value, kind)]

        entities = list({entity.name: entity for entity in instances(Entity)}.values())
        return cls(folder or Path(), entities, instances(FeatureView), instances(FeatureService))

    @property
    def file_views(self) -> list[FeatureView]:
        """The ordinary Feast views, whose rows come from a user's own Parquet file."""
        return [view for view in self.views if not isinstance(view, CatalogueView)]

    def for_services(self, services: Sequence[str]) -> Self:
        """These definitions, restricted to the views that the named feature services use."""
        layout = self.layout()
        names = {feature.view for name in services for feature in layout.resolve(name)}
        views = [view for view in self.views if view.name in names]
        usable = [s for s in self.services if {p.name for p in s.feature_view_projections} <= names]
        return replace(self, views=views, services=usable)

    def layout(self) -> FeatureLayout:
        names = [("views", v.name) for v in self.views]
        names += [("services", s.name) for s in self.services]
        for (kind, name), count in Counter(names).items():
            if count > 1:
                raise InputError(f"Two feature {kind} are named {name!r}. Rename one.")
        join_keys = {entity.name: entity.join_key for entity in self.entities}
        views: dict[str, View] = {}
        for view in self.views:
            keys = [join_keys.get(name, name) for name in view.entities]
            if len(keys) != 1 or keys[0] not in JOIN_KEYS or not view.features or view.ttl:
                raise InputError(
                    f"The view {view.name!r} needs a schema, no ttl, and one entity from "
                    f"entities.py; it has {view.entities}."
                )
            views[view.name] = view_layout(view, keys[0])
        services = {
            service.name: [
                f"{projection.name}:{field.name}"
                for projection in service.feature_view_projections
                for field in projection.features
            ]
            for service in self.services
        }
        return FeatureLayout(views, services)


def view_layout(view: FeatureView, join_key: str) -> View:
    features = (
        Feature(view.name, f.name, f.dtype.to_value_type().name, f.description, dict(f.tags))
        for f in view.features
    )
    return View(view.name, join_key, view.description, tuple(features))


@contextmanager
def _isolated_imports(folder: Path | None, names: list[str], home: Path) -> Iterator[None]:
    """Import a repo's files by bare name, then unload them: two repos may use the same names."""
    names = [*names, "entities"]
    shadowed = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    previous_home, previous_path = os.environ.get("SHELFWISE_HOME"), sys.path[:]
    os.environ["SHELFWISE_HOME"] = str(home)
    sys.path[:0] = [str(folder)] if folder else []
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = previous_path
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(shadowed)
        del os.environ["SHELFWISE_HOME"]
        if previous_home is not None:
            os.environ["SHELFWISE_HOME"] = previous_home
