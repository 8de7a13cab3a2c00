"""Whether a build is clearly worse than the release being served. Noise must not block."""

import math
from collections.abc import Iterator

from shelfwise.books.scales import needs_conversion
from shelfwise.home.release import Manifest
from shelfwise.settings.sections import ReleaseSettings


def gate_failures(new: Manifest, served: Manifest, limits: ReleaseSettings) -> list[str]:
    """A draft that has no models yet is judged by its rows and features alone."""
    return [*_losses(new, served, limits), *_lost_models(new, served), *_falls(new, served, limits)]


def _lost_models(new: Manifest, served: Manifest) -> Iterator[str]:
    """A model with too little data to be measured may come and go by chance."""
    lost = [name for name, measured in served.models.items() if measured and name not in new.models]
    if lost and "train" in new.stages:
        yield f"Its data are not enough for these models: {', '.join(lost)}."


def _losses(new: Manifest, served: Manifest, limits: ReleaseSettings) -> Iterator[str]:
    def sharp(before: int, after: int) -> bool:
        return before - after > max(limits.max_row_loss * before, limits.min_rows_lost)

    counted = ("books", "events", "ratings")
    shrunk = [name for name in counted if sharp(served.rows[name], new.rows[name])]
    for name in shrunk:
        yield f"The {name} fell from {served.rows[name]:,} to {new.rows[name]:,}."
    if shrunk:  # which explains why every feature has fewer values
        return
    for feature, after in new.coverage.items():
        before = served.coverage.get(feature, 0)
        if sharp(before, after) and after < before / 2:
            yield f"The values of {feature} fell from {before:,} to {after:,}."


def _falls(new: Manifest, served: Manifest, limits: ReleaseSettings) -> Iterator[str]:
    if needs_conversion(served.rating_scale, new.rating_scale):
        return  # Errors in rating points cannot be compared between scales.
    for name in new.metrics.keys() & served.metrics.keys():
        before, after = served.metrics[name], new.metrics[name]
        fall = (before.value - after.value) * (1 if before.higher_is_better else -1)
        noise = limits.standard_errors * math.hypot(before.standard_error, after.standard_error)
        if fall > max(limits.max_metric_fall * abs(before.value), noise):
            yield f"Held-out {name} went from {before.value:.4f} to {after.value:.4f}."
