"""The services as `bentoml build` finds them from the project's root."""

from shelfwise.services.combined import Shelfwise
from shelfwise.services.ratings import Ratings
from shelfwise.services.recommendations import Recommendations

__all__ = ["Ratings", "Recommendations", "Shelfwise"]
