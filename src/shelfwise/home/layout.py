"""What a release's Feast registry declares, in a form that services read without Feast."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from shelfwise.errors import InputError

TIMESTAMP = "event_timestamp"
STABLE_PROJECT = "shelfwise"
READER_HISTORY = ("book_ids", "ratings", "times")
"""The reader view's parallel lists."""
NUMERIC_TYPES = ("FLOAT", "DOUBLE", "INT32", "INT64", "BOOL")


@dataclass(frozen=True, eq=False)  # hashed by identity, which is quick
class Feature:
    view: str
    name: str
    type: str
    """The name of its `feast.ValueType`, such as "FLOAT" or "STRING_LIST"."""
    description: str
    tags: Mapping[str, str]

    @property
    def ref(self) -> str:
        return f"{self.view}:{self.name}"


@dataclass(frozen=True)
class View:
    name: str
    join_key: str
    description: str
    features: tuple[Feature, ...]


@dataclass(frozen=True)
class EntityBlock:
    """The part of a model's input that belongs to one entity, and the columns it fills."""

    join_key: str
    features: tuple[Feature, ...]
    columns: list[int]


@dataclass(frozen=True)
class FeatureLayout:
    views: Mapping[str, View]
    services: Mapping[str, list[str]]

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text())
        views = {
            name: View(**view | {"features": tuple(Feature(**f) for f in view["features"])})
            for name, view in saved["views"].items()
        }
        return cls(views, saved["services"])

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1))

    def resolve(self, names: str) -> list[Feature]:
        """The features of services, views and "view:feature"s, named with commas between."""
        return list(
            dict.fromkeys(f for name in names.split(",") for f in self._named(name.strip()))
        )

    @cached_property
    def refs(self) -> Callable[[str], tuple[str, ...]]:
        """From what `resolve` takes to each feature's "view:feature". Results are cached."""
        return cache(lambda names: tuple(feature.ref for feature in self.resolve(names)))

    def _named(self, name: str) -> list[Feature]:
        known = {f.ref: f for view in self.views.values() for f in view.features}
        if name in known:
            return [known[name]]
        if name in self.services:
            return [known[ref] for ref in self.services[name]]
        if name in self.views:
            return list(self.views[name].features)
        raise InputError(
            f"There is no feature or feature service {name!r}. Name a service "
            f"({', '.join(self.services)}), a view ({', '.join(self.views)}) or view:feature."
        )

    def blocks(self, service: str) -> list[EntityBlock]:
        features = self.resolve(service)
        if others := [feature.ref for feature in features if feature.type not in NUMERIC_TYPES]:
            raise InputError(
                f"A model takes numbers only. Remove {', '.join(others)} from {service!r}."
            )
        columns: dict[str, list[int]] = {}
        for column, feature in enumerate(features):
            columns.setdefault(self.views[feature.view].join_key, []).append(column)
        return [EntityBlock(key, tuple(features[c] for c in at), at) for key, at in columns.items()]
