"""The stored features that the ranker sees beside its candidates' scores."""

from feast import FeatureService

import catalogue_views as views
from reader_views import reader_view

ranker = FeatureService(
    name="ranker",
    description="How widely a work, its author and its publisher are read and liked, and by whom.",
    features=[
        # Not edition_count: where a catalogue lists only what was read, it betrays hidden events.
        views.work[
            [
                "ratings_count",
                "text_reviews_count",
                "engagement",
                "explicit_events",
                "implicit_events",
                "average_rating",
            ]
        ],
        views.author[["work_count", "ratings_count", "mean_rating"]],
        views.publisher[["work_count", "ratings_count"]],
        reader_view[["age", "rating_count", "mean_rating"]],
    ],
)
