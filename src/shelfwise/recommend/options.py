"""What a caller may ask of a list. The CLI imports it, so it needs no heavy library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Filters:
    """Tests that an edition must pass. A book whose language, say, is unknown fails that test."""

    languages: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()
    audiences: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    exclude_authors: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    """A book needs all of these. Of the lists above it needs one."""
    exclude_tags: tuple[str, ...] = ()
    min_year: int | None = None
    max_year: int | None = None
    only_book_ids: tuple[str, ...] | None = None
    """The only books allowed. An empty tuple allows none."""
    exclude_book_ids: tuple[str, ...] = ()
    """Another edition of the work may still be offered."""
    exclude_work_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class ListOptions:
    """Everything about a list except its reader."""

    n: int = 10
    model: str | None = None
    filters: Filters = Filters()
    max_per_author: int | None = None
    max_per_series: int | None = None
    novelty: float = 0.0
    """From 0, the model's own order, to 1, the least read of its good candidates first."""
    series_in_order: bool = True
    """False offers any volume of a series that the reader has not started."""
