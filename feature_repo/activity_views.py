"""Views of recent activity. Between builds, the streaming writer keeps them up to date online."""

from feast import Entity, Field

from shelfwise.catalogue.activity import (
    ACTIVITY_VIEWS,
    RETURNING_AFTER_DAYS,
    RETURNING_WINDOWS,
    WINDOWS,
)
from shelfwise.features.activity import activity_features
from shelfwise.features.fields import number
from shelfwise.features.roles import Holds
from shelfwise.store.definitions import CatalogueView, catalogue_view

from . import entities


def _view(entity: Entity, fields: dict[str, str], holds: Holds | None) -> CatalogueView:
    fields = fields | {"days_since_first_event": "Whole days since the first dated event."}
    schema: list[Field] = [
        number(name, text, topic="Recent activity", holds=holds, dated=True)
        for name, text in fields.items()
    ]
    return catalogue_view(
        name=ACTIVITY_VIEWS[entity.join_key],
        entity=entity,
        compute=activity_features(entity.join_key),
        description=f"The {entity.name}'s recent events. Missing if none is dated.",
        schema=schema,
    )


_READERS = {
    **{
        f"readers_{days}d": f"Distinct readers in the last {24 * days} hours."
        for days in WINDOWS[:1]
    },
    **{f"readers_{days}d": f"Distinct readers in the last {days} days." for days in WINDOWS[1:]},
    "recent_share": "Share of all readers who came in the last 365 days, 0 to 1.",
    "momentum": "The daily rate of readers over 30 days, over that of 365 days, smoothed.",
    "trend": "Readers a day: a lower confidence bound for each of the four windows, summed.",
    **{
        f"returning_readers_{days}d": f"Distinct returning readers in the last {days} days."
        for days in RETURNING_WINDOWS
    },
    "returning_share": (
        f"Smoothed share of readers who came over {RETURNING_AFTER_DAYS} days after their own "
        "first event, 0 to 1."
    ),
}
_WORKS = {
    **{f"works_{days}d": f"Distinct works read in the last {days} days." for days in WINDOWS[1:]},
    "days_since_last_event": "Whole days since the latest dated event.",
}

work_activity = _view(entities.work, _READERS, Holds.COUNTS)
series_activity = _view(entities.series, _READERS, Holds.COUNTS)
author_activity = _view(entities.author, _READERS, Holds.COUNTS)
reader_activity = _view(entities.reader, _WORKS, None)
