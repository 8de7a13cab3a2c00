"""Field tags that prevent target leakage and group features in explanations."""

from enum import StrEnum

from shelfwise.home.layout import Feature

HOLDS = "holds"
TOPIC = "topic"


class Holds(StrEnum):
    """Which of a work's own labels a feature is computed from."""

    LABEL = "label"
    """Its rating. The book models drop such a feature, even if their feature service lists it."""
    COUNTS = "counts"
    """Its counts. They are missing for an unpublished book, and the hit classifier drops them."""


def holds(feature: Feature) -> str | None:
    return feature.tags.get(HOLDS)


def topic(feature: Feature) -> str:
    """The name under which explanations show it. A topic's features tend to go missing together."""
    return feature.tags.get(TOPIC) or feature.name.replace("_", " ").capitalize()
