"""What is known of a reader."""

from feast import Field
from feast.types import Array, Float32, Float64, String

import entities
from shelfwise.features.readers import reader_features
from shelfwise.store.definitions import DATED, catalogue_view

reader_view = catalogue_view(
    name="reader",
    entity=entities.reader,
    compute=reader_features,
    description="A reader's history, and how they rate.",
    schema=[
        Field(name="age", dtype=Float32, description="Age in years, as the source gives it."),
        *(
            Field(name=name, dtype=dtype, description=description, tags=DATED)
            for name, dtype, description in [
                ("event_count", Float32, "Events, with or without a rating."),
                ("rating_count", Float32, "Events with a rating."),
                ("mean_rating", Float32, "Mean rating on the readers' scale; missing with none."),
                ("rating_spread", Float32, "Standard deviation of ratings; missing under two."),
                ("book_ids", Array(String), "The book of each event, oldest first."),
                ("ratings", Array(Float32), "The rating of each event; NaN for an implicit one."),
                ("times", Array(Float64), "The time of each event, in Unix seconds, or NaN."),
            ]
        ),
    ],
)
