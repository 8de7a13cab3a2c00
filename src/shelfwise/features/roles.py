"""The tags that tell a model how to treat a feature."""

from enum import StrEnum

from shelfwise.home.layout import Feature

HOLDS = "holds"
TOPIC = "topic"


class Holds(StrEnum):
    """What of a work's own reception went into a feature."""

    LABEL = "label"
    """Its rating. No model of a book sees such a feature, whatever its feature service lists."""
    COUNTS = "counts"
    """Its counts. An unpublished book has none, and hits are foretold without them."""


def holds(feature: Feature) -> str | None:
    return feature.tags.get(HOLDS)


def topic(feature: Feature) -> str:
    """The name under which explanations show it. A topic's features tend to go missing together."""
    return feature.tags.get(TOPIC) or feature.name.replace("_", " ").capitalize()
