import codecs
from typing import Literal

from pydantic import Field, field_validator

from shelfwise.settings.section import Section

MainTable = Literal["books", "ratings", "readers"]


class SourceSettings(Section):
    """How sources are read."""

    columns: dict[MainTable, dict[str, str]] = Field(default_factory=dict)
    """Your name for each of ours, as in `[source.columns.books] title = "Titel"`. "" ignores."""

    tables: dict[MainTable, str] = Field(default_factory=dict)
    """The database's table or view for books, ratings or readers. Unset: known by its columns."""

    queries: dict[MainTable, str] = Field(default_factory=dict)
    """A SELECT to read in place of a table."""

    rating_scale: tuple[float, float] | None = None
    """The lowest and highest rating. Unset: inferred, with 0 meaning read but not rated."""

    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February. Unset: the other dates in the column tell."""

    encoding: str | None = None
    """Of text files. Unset: UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""

    separator: str | None = Field(default=None, min_length=1, max_length=1)
    """Between the cells of text files. Unset: the header's comma, semicolon, tab or bar."""

    max_file_mb: int = Field(default=4096, ge=1)
    """The most data that one file may hold once it is decompressed. Import needs more memory."""

    series_author_share: float = Field(default=0.6, gt=0, le=1)
    """An unnumbered name in brackets is a series if one author wrote this share of its works."""

    longest_shared_series: int = Field(default=150, ge=1)
    """Numbered books by many authors are a publisher's line if most numbers are above this."""

    @field_validator("rating_scale")
    @classmethod
    def _rising(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and not scale[0] < scale[1]:
            raise ValueError("give the lowest rating, then the highest, as in [1, 5]")
        return scale

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding!r} is no encoding; try one such as 'cp1251'") from None
