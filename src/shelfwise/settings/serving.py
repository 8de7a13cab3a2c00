from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from shelfwise.settings.section import Section


class ServingSettings(Section):
    """The running services."""

    feature_cache_mb: NonNegativeInt = 256
    """Memory that each worker may fill with a release's catalogue features. 0 turns it off."""

    timeout_seconds: PositiveFloat = 2.0
    """How long a call to Redis or the feedback log may take before the answer is 503."""

    body_timeout_seconds: PositiveFloat = 10.0
    """How long a request's body may take to arrive before the answer is 408."""

    max_pending_requests: PositiveInt = 256
    """Requests that one worker holds at once. Further ones are refused with 429."""

    workers: PositiveInt = 1
    """Processes that answer requests. They share the models' memory."""
