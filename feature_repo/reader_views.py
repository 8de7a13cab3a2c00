"""What is known of a reader."""

from feast import Field
from feast.types import Array, Float32, Float64, String

import entities
from shelfwise.features.fields import number
from shelfwise.features.readers import reader_features
from shelfwise.store.definitions import DATED, catalogue_view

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
