"""Prometheus metrics, summed over a service's workers. No label comes from a request."""

from functools import cache

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector

from shelfwise.arrays import Array

_registry = CollectorRegistry()
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)

_requests = Counter("shelfwise_requests", "Requests.", ["route", "status"], registry=_registry)
_latency = Histogram(
    "shelfwise_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=_registry
)
fallbacks = Counter(
    "shelfwise_fallbacks",
    "Answers that are not from the model asked for, such as popular books for an unknown reader.",
    ["route"],
    registry=_registry,
)
_values = Counter("shelfwise_feature_values", "Feature values given to models.", registry=_registry)
_missing = Counter("shelfwise_missing_feature_values", "Those missing.", registry=_registry)


def count_request(route: str, status: int, seconds: float) -> None:
    requests, latency = _series(route, status)
    requests.inc()
    latency.observe(seconds)


def count_features(matrix: Array) -> None:
    _values.inc(matrix.size)
    _missing.inc(int(np.count_nonzero(np.isnan(matrix))))


@cache
def _series(route: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(route, status), _latency.labels(route)


def exposition(release_age: float | None) -> bytes:
    registry = _registry
    if values.ValueClass is not values.MutexValue:  # as in BentoML's workers, which share files
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(registry) + (b"" if release_age is None else _age(release_age))


def _age(seconds: float) -> bytes:
    registry = CollectorRegistry()
    name = "shelfwise_release_age_seconds"
    Gauge(name, "Age of the features being served.", registry=registry).set_function(
        lambda: seconds
    )
    return generate_latest(registry)
