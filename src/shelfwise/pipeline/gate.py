"""The quality gate: whether a draft is worse than the current release by more than noise."""

import math

from shelfwise.books.scales import needs_conversion
from shelfwise.features import embeddings
from shelfwise.home.release import Manifest
from shelfwise.settings.sections import ReleaseSettings


def gate_failures(new: Manifest, current: Manifest, limits: ReleaseSettings) -> list[str]:
    """One message per failed check. An untrained draft is checked on rows and coverage only."""

    def is_large_loss(before: int, after: int) -> bool:
        return before - after > max(limits.max_row_loss * before, limits.min_rows_lost)

    failures = [
        f"The {name} fell from {current.rows[name]:,} to {new.rows[name]:,}."
        for name in ("books", "events", "ratings")
        if is_large_loss(current.rows[name], new.rows[name])
    ]
    if not failures:  # Lost rows would also lower the coverage of every feature.
        for feature, count in new.coverage.items():
            # Embeddings are lost only when `text.model` is changed, and later builds restore them.
            is_embedding = feature.endswith(f"_embedding:{embeddings.FIELD}")
            previous = 0 if is_embedding else current.coverage.get(feature, 0)
            if is_large_loss(previous, count) and count < previous / 2:
                failures.append(f"The values of {feature} fell from {previous:,} to {count:,}.")

    # Models with too little data for a hold-out are exempt: whether they are fitted is chance.
    own_before, own_now = (m.settings["recommendations"]["models"].keys() for m in (current, new))
    expected = [n for n, measured in current.models.items() if measured]
    missing = [n for n in expected if n not in new.models and n not in own_before - own_now]
    if missing and "train" in new.stages:
        failures.append(f"Its data are not enough for these models: {', '.join(missing)}.")

    if needs_conversion(current.rating_scale, new.rating_scale):
        return failures  # Errors in rating points cannot be compared between scales.
    for name in new.metrics.keys() & current.metrics.keys():
        before, after = current.metrics[name], new.metrics[name]
        regression = (before.value - after.value) * (1 if before.higher_is_better else -1)
        noise = limits.standard_errors * math.hypot(before.standard_error, after.standard_error)
        if regression > max(limits.max_metric_fall * abs(before.value), noise):
            failures.append(f"Held-out {name} went from {before.value:.4f} to {after.value:.4f}.")
    return failures
