"""How other works were received. Nothing here depends on a work's own rating or counts."""

from functools import partial

import entities
from catalogue_views import EDITION
from shelfwise.features.fields import number
from shelfwise.features.precedent_fits import precedent_features
from shelfwise.features.precedents import HIT_GROUPS
from shelfwise.features.track_record import track_record_features
from shelfwise.store.definitions import catalogue_view

record = partial(number, topic="Author's track record")

work_track_record = catalogue_view(
    name="work_track_record",
    entity=entities.work,
    compute=track_record_features,
    description="The first author's other works. Missing where there is no other.",
    schema=[
        record("hit_share", "Share of the author's other works that are hits, 0 to 1."),
        record("other_works", "The author's other works."),
        record("other_ratings", "Ratings of the author's other works, summed."),
        record("typical_ratings", "Ratings per other work of the author: a geometric mean."),
    ],
)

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
    compute=precedent_features,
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
