"""Both services and the console, in one process on one port."""

from shelfwise.services import console, ratings, recommendations

from shelfwise.serving.bento import bento_service
from shelfwise.store.snapshot import Snapshot

ROUTES = (*ratings.ROUTES, *recommendations.ROUTES, *console.ROUTES)


def warm(snapshot: Snapshot) -> None:
    ratings.warm(snapshot)
    recommendations.warm(snapshot)


@bento_service(ROUTES, warm)
class Shelfwise:
    """Rating predictions, recommendations, feedback and the console."""
