"""The text of each work."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shelfwise.catalogue.tables import Catalogue

_MAX_SUBJECTS = 10
MAX_CHARACTERS = 1000
"""More than the encoder reads. The rest is left out, so that a change to it changes no hash."""


def work_descriptions(catalogue: Catalogue) -> list[str]:
    """For each work, the description of the most rated edition that has one, or ""."""
    books = catalogue.books[["work_id", "description", "removed", "ratings_count"]]
    ranked = books.dropna(subset="description").sort_values(
        ["removed", "ratings_count"], ascending=[True, False], kind="stable"
    )
    by_work = dict(zip(ranked.work_id[::-1], ranked.description[::-1], strict=True))
    return [by_work.get(work_id, "") for work_id in catalogue.works.work_id]


def work_texts(catalogue: Catalogue) -> list[str]:
    """For each work, the text to embed: "Title by Author. Subject, Subject. Description"."""
    works, texts = catalogue.works, []
    columns = works.title, works.authors, works.subjects, work_descriptions(catalogue)
    for title, authors, subjects, description in zip(*columns, strict=True):
        parts = " by ".join([title, *authors[:1]]), ", ".join(subjects[:_MAX_SUBJECTS]), description
        texts.append(". ".join(filter(None, parts))[:MAX_CHARACTERS])
    return texts
