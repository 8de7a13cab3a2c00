"""What a caller may ask of a list. The CLI imports it, so it needs no heavy library."""

from dataclasses import dataclass

CALIBRATION = 0.75
SIMILAR_MAX_PER_AUTHOR = 4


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
    infer_audience: bool = True
    """`audiences` also tests the audience that was inferred for a book's work."""
    infer_language: bool = False
    """`languages` also tests the language that was inferred for a book that states none."""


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
    """False offers any volume of any series, in any order."""
    skip_volumes: bool = False
    """True offers any volume of a series that the reader has started."""
    overlapping_sets: bool = False
    """True treats a set as unrelated to its volumes."""
    calibration: float = CALIBRATION
    """Each taste in the history gets at least this fraction of its share of the list."""
    match_audience: bool = True
    """False offers any book to a reader who has liked only children's books."""
    match_language: bool = True
    """False offers any language, and not only those of the books that the request gives."""
