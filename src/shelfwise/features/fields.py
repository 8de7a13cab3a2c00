"""Declaring Float32 fields with the tags of `roles`, and DATED."""

from feast import Field
from feast.types import Float32

from shelfwise.features.roles import HOLDS, TOPIC, Holds
from shelfwise.store.definitions import DATED


def number(
    name: str,
    description: str,
    *,
    topic: str | None = None,
    holds: Holds | None = None,
    dated: bool = False,
) -> Field:
    tags = {TOPIC: topic, HOLDS: holds, **(DATED if dated else {})}
    set_tags = {key: str(value) for key, value in tags.items() if value}
    return Field(name=name, dtype=Float32, description=description, tags=set_tags)
