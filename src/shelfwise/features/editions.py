"""Features of an edition's own metadata, for catalogue books and described ones alike."""

from collections.abc import Mapping

import numpy as np

from shelfwise.arrays import Array
from shelfwise.features.tokens import Metadata

_NUMERIC_INPUTS = ("pages", "year", "ratings_count", "text_reviews_count")
EDITION_INPUTS = ("title", "authors", "language", *_NUMERIC_INPUTS)
LANGUAGE_SHARES = "language_shares"
_DEFAULT_COUNT = 100  # ratings assumed behind an average that has no count


def engagement(reviews: Array, ratings: Array) -> Array:
    """Text reviews per rating; missing where nobody rated."""
    return reviews / np.where(ratings > 0, ratings, np.nan)


def shrinkage_weight(counts: Array, prior: float) -> Array:
    """n / (n + prior): the weight of an average of n ratings against `prior` pseudo-ratings."""
    # Some sources list an average with a count of 0, or with none.
    ratings = np.where(np.isnan(counts), _DEFAULT_COUNT, np.maximum(counts, 1))
    return ratings / (ratings + prior)


def edition_columns(metadata: Metadata, language_shares: Mapping[str, float]) -> dict[str, Array]:
    """The book view's numeric features, from one column for each of EDITION_INPUTS."""
    numbers = {name: np.array(metadata[name], float) for name in _NUMERIC_INPUTS}
    titles, authors = metadata["title"], metadata["authors"]
    return numbers | {
        "engagement": engagement(numbers["text_reviews_count"], numbers["ratings_count"]),
        "language_share": np.array([language_shares.get(c) for c in metadata["language"]], float),
        "title_length": np.array([len(title or "") or None for title in titles], float),
        "contributor_count": np.array([len(names) or None for names in authors], float),
    }
