"""The settings of sources, Open Library, releases and the services."""

import codecs
from typing import Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)


class Section(BaseModel):
    """One table of `shelfwise.toml`. A field's docstring is its documentation for users."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


MainTable = Literal["books", "ratings", "readers", "descriptions"]


class SourceSettings(Section):
    """How sources are read."""

    columns: dict[MainTable, dict[str, str]] = Field(default_factory=dict)
    """Source column for each field: `[source.columns.books] title = "Titel"`. "" skips one."""

    tables: dict[MainTable, str] = Field(default_factory=dict)
    """The database's table or view for each kind of table. Unset: found by its columns."""

    queries: dict[MainTable, str] = Field(default_factory=dict)
    """A SELECT to read in place of a table."""

    rating_scale: tuple[float, float] | None = None
    """The lowest and highest rating. Unset: inferred, with 0 meaning read but not rated."""

    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February. Unset: inferred from the column's dates."""

    encoding: str | None = None
    """The encoding of text files. Unset: UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""

    separator: str | None = Field(default=None, min_length=1, max_length=1)
    """The delimiter of text files. Unset: the header's comma, semicolon, tab or vertical bar."""

    max_file_mb: int = Field(default=4096, ge=1)
    """The most data that one file may hold once it is decompressed. Import needs more memory."""

    series_author_share: float = Field(default=0.6, gt=0, le=1)
    """An unnumbered name in brackets is a series if one author wrote this share of its works."""

    longest_shared_series: int = Field(default=150, ge=1)
    """A name shared by many authors is an imprint, not a series, if its median number is higher."""

    @field_validator("rating_scale")
    @classmethod
    def _check_scale_order(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and not scale[0] < scale[1]:
            raise ValueError("give the lowest rating, then the highest, as in [1, 5]")
        return scale

    @field_validator("encoding")
    @classmethod
    def _canonical_encoding(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding; try one such as 'cp1251'") from None


class OpenLibrarySettings(Section):
    """How `shelfwise enrich` queries Open Library."""

    contact: str | None = Field(None, pattern=r"^[!-~]+@[!-~]+\.[!-~]+$", exclude=True)
    """Your email address, sent in the User-Agent so that Open Library can reach you."""

    url: str = "https://openlibrary.org"
    """The site, or your own mirror of it."""

    requests_per_second: PositiveFloat = 1.0
    """Open Library allows up to 3 to a client that gives a contact."""

    isbns_per_request: int = Field(40, ge=1, le=100)
    """ISBNs in one search."""

    max_api_isbns: PositiveInt = 15_000
    """More new ISBNs than this are bulk use, which the API does not allow: use the dumps."""

    attempts: PositiveInt = 6
    """Tries for one request before the run stops."""

    backoff_seconds: NonNegativeFloat = 2.0
    """The wait after a first failure. It doubles with each further one."""

    timeout_seconds: PositiveFloat = 30.0
    """How long to wait for a response."""

    retry_unknown_after_days: NonNegativeFloat = 90.0
    """The longest wait before an unknown ISBN is looked up again. The first wait is a day."""


class ReleaseSettings(Section):
    """How much worse than the current release a build may be, and how long events are kept."""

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


class ServingSettings(Section):
    """The running services."""

    feature_cache_mb: NonNegativeInt = 256
    """Memory that each worker may fill with a release's catalogue features. 0 turns it off."""

    timeout_seconds: PositiveFloat = 2.0
    """How long a call to Redis or the feedback log may take before the response is 503."""

    body_timeout_seconds: PositiveFloat = 10.0
    """How long a request's body may take to arrive before the response is 408."""

    max_pending_requests: PositiveInt = 256
    """Requests that one worker accepts at once. Further ones are refused with 429."""

    access_log: bool = True
    """Log each request's id, route, status and time. False logs only those that fail."""

    direct_dispatch: bool = True
    """Skip BentoML's middleware while none of it is configured. The answers are the same."""

    workers: PositiveInt = 1
    """Worker processes. They share the models' memory."""
