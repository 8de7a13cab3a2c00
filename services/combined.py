"""Both services in one process, on one port."""

import bentoml
from shelfwise.services.ratings import Ratings
from shelfwise.services.recommendations import Recommendations, app

from shelfwise.serving.bento import service_options


@bentoml.service(**service_options())
@bentoml.asgi_app(app)
class Shelfwise(Ratings.inner, Recommendations.inner):  # type: ignore[misc]
    """Rating predictions, recommendations, feedback and the console."""
