from pydantic import Field, NonNegativeInt, PositiveFloat

from shelfwise.settings.section import Section


class ReleaseSettings(Section):
    """When a build is too much worse than the release being served, and what is kept."""

    max_row_loss: float = Field(0.2, ge=0, le=1)
    """The share of books or events, or of a feature's values, that a build may lose."""

    min_rows_lost: NonNegativeInt = 100
    """A loss of this many rows or fewer never blocks."""

    max_metric_fall: float = Field(0.05, ge=0)
    """The share by which a held-out metric may get worse."""

    standard_errors: float = Field(3.0, ge=0)
    """A fall within this many standard errors is noise, and never blocks."""

    retention_days: PositiveFloat | None = None
    """Events older than this are purged as erased ones are. Unset: they are kept."""
