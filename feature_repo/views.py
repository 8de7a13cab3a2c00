"""The built-in feature views. A build computes each one's rows with its `compute` function."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from feast import Entity, Field
from feast.types import Array, Float32, Float64, String

from shelfwise.books import TAG_KINDS
from shelfwise.catalogue.context import Context
from shelfwise.features import aggregates, embedding_views, works
from shelfwise.features.embeddings import FIELD
from shelfwise.features.fields import number
from shelfwise.features.readers import reader_features
from shelfwise.features.roles import HOLDS, Holds
from shelfwise.features.tag_map import AXES
from shelfwise.features.target_encoding import HIT_GROUPS
from shelfwise.features.target_encoding_fit import target_encoding_features
from shelfwise.store.definitions import DATED, CatalogueView, catalogue_view

from . import entities

EDITION = "Length, year and language"

count = partial(number, holds=Holds.COUNTS, topic="Popularity")
label = partial(number, holds=Holds.LABEL)
track_record = partial(number, topic="Author's track record")


def counts(of: str) -> list[Field]:
    return [
        count("ratings_count", f"Ratings of {of}: the source's count, else from events."),
        count("text_reviews_count", f"Written reviews of {of}."),
        count("engagement", f"Written reviews per rating of {of}; missing without ratings."),
    ]


def tag_coordinates(of: str, topic: str) -> list[Field]:
    missing = "missing without tags"
    return [
        number(f"{kind}_{axis}", f"{of} on the {kind} map, {axis} axis; {missing}.", topic=topic)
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


def embedding_view(
    entity: Entity, compute: Callable[[Context], pd.DataFrame], description: str
) -> CatalogueView:
    return catalogue_view(
        name=f"{entity.name}_embedding",
        entity=entity,
        compute=compute,
        description=f"The {entity.name}'s sentence embedding. Missing without a text model.",
        schema=[Field(name=FIELD, dtype=Array(Float32), description=description)],
    )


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
        count("author_reader_share", "Share of its author's readers who read it.", dated=True),
        count("series_reader_share", "Share of its series' readers who read it.", dated=True),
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
    schema=tag_coordinates("The work's place", "Tags"),
)

author = catalogue_view(
    name="author",
    entity=entities.author,
    compute=aggregates.author_features,
    description="All works of a first author.",
    schema=[
        *statistics("by the author", "Author"),
        count("works_per_reader", "Their works that one of their readers reads.", dated=True),
        *tag_coordinates("Mean place of the author's works", "Author"),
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
    compute=aggregates.publisher_features,
    description="All editions from a publisher.",
    schema=[
        *statistics("from the publisher", "Publisher"),
        *tag_coordinates("Mean place of the publisher's works", "Publisher"),
    ],
)

author_publisher = catalogue_view(
    name="author_publisher",
    entity=entities.author_publisher,
    compute=aggregates.author_publisher_features,
    description="The editions of one first author from one publisher.",
    schema=statistics("by the author from the publisher", "Author"),
)

work_embedding = embedding_view(
    entities.work,
    embedding_views.work_embedding_features,
    "Of its title, author, subjects and description, reduced by PCA to a unit vector.",
)

author_embedding = embedding_view(
    entities.author,
    embedding_views.author_embedding_features,
    "Mean of the embeddings of the author's works. The more they differ, the shorter it is.",
)

publisher_embedding = embedding_view(
    entities.publisher,
    embedding_views.publisher_embedding_features,
    "Mean of the embeddings of the publisher's works. The more they differ, the shorter it is.",
)

work_track_record = catalogue_view(
    name="work_track_record",
    entity=entities.work,
    compute=works.track_record_features,
    description="The first author's other works. Missing where there is no other.",
    schema=[
        track_record("hit_share", "Share of the author's other works that are hits, 0 to 1."),
        track_record("other_works", "The author's other works."),
        track_record("other_ratings", "Ratings of the author's other works, summed."),
        track_record("typical_ratings", "Ratings per other work of the author: a geometric mean."),
    ],
)

# For each group and each part of the ridge score: its topic, and the words of its description.
GROUPS = {
    "author": ("Author", "by the same first author"),
    "series": ("Series", "in the same series"),
    "publisher": ("Publisher", "from the same publisher"),
    "author_publisher": ("Author", "by the same author from the same publisher"),
    "namesake": ("Author", "by the same author whose title begins alike"),
}
SCORES = {
    "people": ("Author", "the contributors and the series"),
    "publisher": ("Publisher", "the publisher and its line of books"),
    "title": ("Title", "the words of the title"),
    "tags": ("Tags", "the tags and their words"),
    "edition": (EDITION, "the length, period and language"),
}

book_precedents = catalogue_view(
    name="book_precedents",
    entity=entities.book,
    compute=target_encoding_features,
    description="Works that share something with the edition, from outside its own work's fold. "
    "Missing where there is none.",
    schema=[
        *(
            number(f"{group}_rating", f"Mean rating of works {which}, smoothed.", topic=topic)
            for group, (topic, which) in GROUPS.items()
        ),
        *(
            number(f"{group}_works", f"Rated works {which}.", topic=topic)
            for group, (topic, which) in GROUPS.items()
        ),
        *(
            number(f"{group}_hit_share", f"Share of hits {which}, smoothed, 0 to 1.", topic=topic)
            for group, (topic, which) in GROUPS.items()
            if group in HIT_GROUPS
        ),
        *(
            number(f"{part}_score", f"Rating points for {what}, by ridge regression.", topic=topic)
            for part, (topic, what) in SCORES.items()
        ),
    ],
)


reader_view = catalogue_view(
    name="reader",
    entity=entities.reader,
    compute=reader_features,
    description="A reader's history, and how they rate.",
    schema=[
        number("age", "Age in years, as the source gives it."),
        number("event_count", "Events, with or without a rating.", dated=True),
        number("rating_count", "Works that the reader has rated.", dated=True),
        number("mean_rating", "Mean of their latest ratings; missing with none.", dated=True),
        number("rating_spread", "Their standard deviation; missing under two.", dated=True),
        *(
            Field(name=name, dtype=Array(item), description=description, tags=DATED)
            for name, item, description in [
                ("book_ids", String, "The book of each event, oldest first."),
                ("ratings", Float32, "The rating of each event; NaN for an implicit one."),
                ("times", Float64, "The time of each event, in Unix seconds, or NaN."),
            ]
        ),
    ],
)
