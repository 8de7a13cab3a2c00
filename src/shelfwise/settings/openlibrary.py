from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from shelfwise.settings.section import Section


class OpenLibrarySettings(Section):
    """How `shelfwise enrich` asks Open Library."""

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
    """How long to wait for an answer."""

    retry_unknown_after_days: NonNegativeFloat = 90.0
    """The longest wait before an unknown ISBN is asked for again. The first wait is a day."""
