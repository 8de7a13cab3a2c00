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
"""The Feast project that the `feast` CLI maintains. Its name is the same for every release."""
READER_HISTORY = ("book_ids", "ratings", "times")
"""The list features of the reader view, each with one element per event."""
NUMERIC_TYPES = ("FLOAT", "DOUBLE", "INT32", "INT64", "BOOL")


@dataclass(frozen=True, eq=False)  # hashed by identity, for speed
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
    """The features of one entity type, and their column indexes in a feature matrix."""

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
        """The distinct features in comma-separated services, views and "view:feature" refs."""
        by_ref = {f.ref: f for view in self.views.values() for f in view.features}
        features = []
        for name in map(str.strip, names.split(",")):
            if name in by_ref:
                features.append(by_ref[name])
            elif name in self.services:
                features += [by_ref[ref] for ref in self.services[name]]
            elif name in self.views:
                features += self.views[name].features
            else:
                raise InputError(
                    f"There is no feature or feature service {name!r}. Name a service "
                    f"({', '.join(self.services)}), a view ({', '.join(self.views)}) or "
                    "view:feature."
                )
        return list(dict.fromkeys(features))

    @cached_property
    def refs(self) -> Callable[[str], tuple[str, ...]]:
        """Like `resolve`, but cached, and returning each feature's "view:feature" ref."""
        return cache(lambda names: tuple(feature.ref for feature in self.resolve(names)))

    def blocks(self, service: str) -> list[EntityBlock]:
        features = self.resolve(service)
        if non_numeric := [
            feature.ref for feature in features if feature.type not in NUMERIC_TYPES
        ]:
            raise InputError(
                f"A model takes numbers only. Remove {', '.join(non_numeric)} from {service!r}."
            )
        columns: dict[str, list[int]] = {}
        for column, feature in enumerate(features):
            columns.setdefault(self.views[feature.view].join_key, []).append(column)
        return [EntityBlock(key, tuple(features[i] for i in ix), ix) for key, ix in columns.items()]
