"""What the catalogue says about books, works, authors and publishers."""

from functools import partial

from feast import Field
from feast.types import Array, Float32, String

import entities
from shelfwise.books import TAG_KINDS
from shelfwise.features import makers, works
from shelfwise.features.fields import number
from shelfwise.features.roles import HOLDS, Holds
from shelfwise.features.tag_map import AXES
from shelfwise.store.definitions import catalogue_view

EDITION = "Length, year and language"

count = partial(number, holds=Holds.COUNTS, topic="Popularity")
label = partial(number, holds=Holds.LABEL)


def counts(of: str) -> list[Field]:
    return [
        count("ratings_count", f"Ratings of {of}: the source's count, else from events."),
        count("text_reviews_count", f"Written reviews of {of}."),
        count("engagement", f"Written reviews per rating of {of}; missing without ratings."),
    ]


def tag_places(of: str, topic: str) -> list[Field]:
    return [
        number(
            f"{kind}_{axis}",
            f"{of} on the {kind} map, {axis} axis; missing without tags.",
            topic=topic,
        )
        for kind in TAG_KINDS
        for axis in AXES
    ]


def statistics(of: str, topic: str) -> list[Field]:
    return [
        number("work_count", f"Works {of}.", topic=topic),
        *counts(f"all books {of}"),
        count("rated_works", f"Works {of} that have an average rating."),
        label("mean_rating", f"Mean of the average ratings of works {of}."),
        label("rating_spread", "Standard deviation of those averages; missing under two works."),
        label("lowest_rating", f"Lowest average rating of a work {of}."),
        label("highest_rating", f"Highest average rating of a work {of}."),
    ]


book = catalogue_view(
    name="book",
    entity=entities.book,
    compute=works.book_features,
    description="One edition.",
    schema=[
        number("pages", "Pages.", topic=EDITION),
        number("year", "Year in which the edition was published.", topic=EDITION),
        Field(name="language", dtype=String, description="ISO 639-1 code, where there is one."),
        number("language_share", "Share of all books in its language, 0 to 1.", topic=EDITION),
        number("title_length", "Characters in the title.", topic="Title"),
        number("contributor_count", "Authors, translators and others named.", topic="Contributors"),
        *counts("the edition"),
    ],
)

work = catalogue_view(
    name="work",
    entity=entities.work,
    compute=works.work_features,
    description="All editions of one book. Removed editions still add to its counts.",
    schema=[
        count("edition_count", "Editions in the catalogue."),
        number("year", "Year of the earliest edition.", topic=EDITION),
        Field(name="series", dtype=String, description="Name of the series."),
        number("series_position", "Volume number in the series.", topic="Series"),
        *counts("all editions"),
        count("reader_count", "Readers who have any event with the work.", dated=True),
        count("explicit_events", "Readers who rated the work.", dated=True),
        count("implicit_events", "Events without a rating.", dated=True),
        label("average_rating", "The source's average rating, else the readers'."),
        label("settled_rating", "The source's average rating, if many ratings back it."),
        label("reader_rating", "Mean of each reader's last rating, on their scale.", dated=True),
        label("reader_rating_spread", "Their standard deviation; missing under two.", dated=True),
    ],
)

work_tags = catalogue_view(
    name="work_tags",
    entity=entities.work,
    compute=works.work_tag_features,
    description="Each kind of tag, less those that no other work has, by TF-IDF and UMAP.",
    schema=tag_places("The work's place", "Tags"),
)

author = catalogue_view(
    name="author",
    entity=entities.author,
    compute=makers.author_features,
    description="All works of a first author.",
    schema=[
        *statistics("by the author", "Author"),
        *tag_places("Mean place of the author's works", "Author"),
        Field(
            name="publication_years",
            dtype=Array(Float32),
            description="Years in which the author's works first came out, ascending.",
        ),
        Field(
            name="cumulative_ratings",
            dtype=Array(Float32),
            description="For each of those years, today's ratings of all works out by then.",
            tags={HOLDS: Holds.COUNTS.value},
        ),
    ],
)

publisher = catalogue_view(
    name="publisher",
    entity=entities.publisher,
    compute=makers.publisher_features,
    description="All editions from a publisher.",
    schema=[
        *statistics("from the publisher", "Publisher"),
        *tag_places("Mean place of the publisher's works", "Publisher"),
    ],
)

author_publisher = catalogue_view(
    name="author_publisher",
    entity=entities.author_publisher,
    compute=makers.author_publisher_features,
    description="The editions of one first author from one publisher.",
    schema=statistics("by the author from the publisher", "Author"),
)
