"""Rating scales."""

Scale = tuple[float, float]
"""The lowest and the highest rating that a reader can give."""

STARS: Scale = (1.0, 5.0)
"""The scale of readers' exports, and of ratings sent to a catalogue that has none."""


def rescale(rating: float, old: Scale, new: Scale) -> float:
    """Convert in proportion to the top of each scale, so that 4 of 5 is 8 of 10.

    If either scale has negative ratings, the conversion is linear from end to end.
    """
    if min(old[0], new[0]) >= 0:
        return max(new[0], rating * (new[1] / old[1]))
    return max(new[0], new[0] + (rating - old[0]) * (new[1] - new[0]) / (old[1] - old[0]))


def needs_conversion(old: Scale | None, new: Scale | None) -> bool:
    """Whether a rating on the old scale is another number on the new one."""
    if old is None or new is None or old == new:
        return False
    return old[1] != new[1] or min(old[0], new[0]) < 0
