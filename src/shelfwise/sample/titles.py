"""The sample's works and their editions."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shelfwise.books import TAG_KINDS

REISSUED_FROM_FAME = 4


@dataclass(frozen=True)
class Title:
    title: str
    authors: tuple[str, ...]
    year: int
    pages: int
    publisher: str
    fame: int
    """From 1 to 5: how many readers have heard of it."""
    series: str
    position: int
    """From 1 within a series; 0 for a book that stands alone."""
    tags: dict[str, tuple[str, ...]]

    @property
    def genre(self) -> str:
        return self.tags["subjects"][0]

    @property
    def book_ids(self) -> list[str]:
        """Such as `the-hobbit`. The best-known titles have a paperback too."""
        letters = unicodedata.normalize("NFKD", self.title).encode("ascii", "ignore").decode()
        slug = "-".join(re.findall(r"\w+", letters.lower().replace("'", "")))
        return [slug, f"{slug}-paperback"] if self.fame >= REISSUED_FROM_FAME else [slug]


def read_titles() -> list[Title]:
    """A row with no author is the next in a series: its empty cells are the first volume's."""
    titles = []
    with Path(__file__).with_name("titles.psv").open(encoding="utf-8", newline="") as file:
        for cells in csv.DictReader(file, delimiter="|", restval=""):
            if cells["authors"]:
                opening, position = cells, 0
            position += 1
            row = {column: cell or opening[column] for column, cell in cells.items()}
            titles.append(
                Title(
                    title=row["title"],
                    authors=tuple(row["authors"].split(";")),
                    year=int(row["year"]),
                    pages=int(row["pages"]),
                    publisher=row["publisher"],
                    fame=int(row["fame"]),
                    series=row["series"],
                    position=position if row["series"] else 0,
                    tags={kind: tuple(filter(None, row[kind].split(";"))) for kind in TAG_KINDS},
                )
            )
    return titles


def editions(title: Title) -> list[dict[str, Any]]:
    """Rows of the plain format. They carry no work id: import finds which belong together."""
    return [
        {
            "book_id": book_id,
            "title": title.title,
            "authors": "; ".join(title.authors),
            "publisher": title.publisher,
            "year": title.year + reissue,
            "pages": title.pages,
            "language": "en",
            "format": "paperback" if reissue else "hardcover",
            "series": title.series,
            "series_position": title.position or None,
            **{kind: "; ".join(tags) for kind, tags in title.tags.items()},
        }
        for reissue, book_id in enumerate(title.book_ids)
    ]
