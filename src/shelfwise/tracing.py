"""OpenTelemetry spans within a request. Outside a traced request they cost almost nothing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

tracer: ContextVar[Tracer | None] = ContextVar("tracer", default=None)
"""Set by a service for a request that BentoML traces."""


def span(name: str) -> AbstractContextManager[object]:
    if (current := tracer.get()) is None:
        return nullcontext()
    # An exception's message could quote a reader's id.
    return current.start_as_current_span(
        name, record_exception=False, set_status_on_exception=False
    )


def traced[**P, R](name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A decorator that runs each call in a span."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            if tracer.get() is None:
                return function(*args, **kwargs)
            with span(name):
                return function(*args, **kwargs)

        return call

    return decorate
