"""What an edition says about itself, for catalogue books and described ones alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shelfwise.arrays import Array

EDITION_INPUTS = (
    "title",
    "authors",
    "pages",
    "year",
    "language",
    "ratings_count",
    "text_reviews_count",
)
LANGUAGE_SHARES = "language_shares"
_UNCOUNTED = 100


def engagement(reviews: Array, ratings: Array) -> Array:
    """Text reviews per rating; missing where nobody rated."""
    per_rating: Array = reviews / np.where(ratings > 0, ratings, np.nan)
    return per_rating


def shrinkage_weight(counts: Array, prior: float) -> Array:
    """The weight, from 0 to 1, of an average of so many ratings against `prior` imagined ones."""
    # Some sources list an average with a count of 0, or with none.
    ratings = np.where(np.isnan(counts), _UNCOUNTED, np.maximum(counts, 1))
    shares: Array = ratings / (ratings + prior)
    return shares


def edition_columns(
    facts: Mapping[str, Sequence[Any]], language_shares: Mapping[str, float]
) -> dict[str, Array]:
    """The book view's numbers, from one column for each of EDITION_INPUTS."""
    numbers = {
        name: np.array(facts[name], float)
        for name in ("pages", "year", "ratings_count", "text_reviews_count")
    }
    return numbers | {
        "engagement": engagement(numbers["text_reviews_count"], numbers["ratings_count"]),
        "language_share": np.array([language_shares.get(c) for c in facts["language"]], float),
        "title_length": np.array([len(title or "") or None for title in facts["title"]], float),
        "contributor_count": np.array([len(names) or None for names in facts["authors"]], float),
    }
