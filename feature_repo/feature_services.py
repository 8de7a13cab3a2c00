"""The stored features that each model reads, and the sets that `shelfwise evaluate` compares."""

from feast import FeatureService

from .activity_views import author_activity, reader_activity, series_activity, work_activity
from .views import (
    author,
    author_publisher,
    book,
    book_precedents,
    publisher,
    reader_view,
    work,
    work_tags,
    work_track_record,
)

COUNTS = ["ratings_count", "text_reviews_count", "engagement"]
EDITION = ["pages", "year", "language_share", "title_length", "contributor_count", *COUNTS]

# The author and publisher views include the book itself, so they would differ between training
# and a book that is only described. book_precedents is out-of-fold, and does not.
book_rating = FeatureService(
    name="book_rating",
    description="For a book's average rating, and whether it will be a hit.",
    features=[
        book[EDITION],
        work[["series_position"]],
        work_tags,
        work_track_record,
        book_precedents,
    ],
)

observed_rating = FeatureService(
    name="observed_rating",
    description="A work's own rating: the label in training, and weighed in when serving.",
    features=[work[["average_rating", "ratings_count"]]],
)

# Nothing here may depend on the rating that is being predicted, as a work's counts do.
reader_rating = FeatureService(
    name="reader_rating",
    description="For one reader's rating of a book, beside what their history says.",
    features=[
        book[["pages", "year", "title_length"]],
        work[["series_position", "implicit_events", "settled_rating"]],
        work_tags[["subjects_x", "subjects_y"]],
        reader_view[["age"]],
    ],
)

rating_plain = FeatureService(
    name="rating_plain",
    description="The book, its work and its tags, with nothing on its author or publisher.",
    features=[book[EDITION], work[["edition_count", "series_position", *COUNTS]], work_tags],
)

rating_aggregates = FeatureService(
    name="rating_aggregates",
    description="The size, popularity and engagement of a book's author and publisher.",
    features=[view[["work_count", *COUNTS]] for view in (author, publisher, author_publisher)],
)

_OF_A_WORK = ["year", "series_position", "reader_count", "explicit_events", "implicit_events"]
_SHARES = ["author_reader_share", "series_reader_share"]
_RECENT = ["readers_30d", "readers_365d", "momentum", "returning_share", "days_since_first_event"]

ranker = FeatureService(
    name="ranker",
    description="How widely and lately a work, its author and its series are read, and by whom.",
    features=[
        # Not edition_count: where a catalogue lists only what was read, it leaks held-out events.
        work[[*_OF_A_WORK, *_SHARES, *COUNTS, "average_rating", "reader_rating"]],
        author[["work_count", "works_per_reader", "ratings_count", "mean_rating"]],
        publisher[["work_count", "ratings_count"]],
        reader_view[["age", "rating_count", "mean_rating"]],
        work_activity,
        series_activity[_RECENT],
        author_activity[_RECENT],
        reader_activity,
    ],
)
