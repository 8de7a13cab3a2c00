"""Features of books that a caller describes, by the functions that serve the catalogue."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, Lookup, load_arrays
from shelfwise.books import TAG_KINDS
from shelfwise.books.description import FIELDS, Description
from shelfwise.catalogue.identity import Identities, Identity
from shelfwise.catalogue.index import CatalogueIndex, Keys, author_publisher_id
from shelfwise.features.editions import LANGUAGE_SHARES, edition_columns
from shelfwise.features.precedents import EVERY_FOLD, Precedents, folds_of
from shelfwise.features.tag_map import TagMap, load_tag_maps, tag_columns
from shelfwise.features.traits import traits
from shelfwise.releases.release import Release

TRACK_RECORDS = "track_records"


@dataclass(frozen=True)
class Described:
    """Books that the catalogue lacks, though it may have their work, author or publisher."""

    places: Array
    """Their rows among all the books that were asked about."""
    facts: Mapping[str, Sequence[Any]]
    keys: Keys


@dataclass(frozen=True)
class Describer:
    index: CatalogueIndex
    identities: Identities
    language_shares: Mapping[str, float]
    tag_maps: Mapping[str, TagMap]
    precedents: Precedents
    recorded_authors: Lookup
    track_records: Mapping[str, Array]

    @classmethod
    def load(cls, release: Release) -> Self:
        artifacts = release.artifacts
        return cls(
            release.index,
            Identities.load(release.identities),
            json.loads((artifacts / LANGUAGE_SHARES).read_text()),
            load_tag_maps(artifacts),
            Precedents.load(artifacts),
            Lookup.load(artifacts / TRACK_RECORDS / "authors"),
            load_arrays(artifacts / TRACK_RECORDS),
        )

    def identify(self, by_place: Mapping[int, Description]) -> Described:
        descriptions = by_place.values()
        found = [self.identities.identify(description) for description in descriptions]
        facts = {name: [getattr(book, name) for book in descriptions] for name in FIELDS}
        for name in ("work_id", "author_ids", "publisher_id", "series_id", "series_position"):
            facts[name] = [getattr(identity, name) for identity in found]
        facts |= {kind: [identity.tags.get(kind, ()) for identity in found] for kind in TAG_KINDS}
        return Described(np.array(list(by_place)), facts, self._keys(found))

    def fill(self, matrix: Array, refs: Sequence[str], books: Described) -> None:
        """Complete the rows that were read by `books.keys` with what no store can hold."""
        views = {ref.partition(":")[0] for ref in refs}
        works, facts = books.keys["work_id"], books.facts
        new = works == NO_ROW
        edition = edition_columns(facts, self.language_shares)
        of_books = {"book": edition}
        if "book_precedents" in views:
            folds = np.where(new, EVERY_FOLD, folds_of([work or "" for work in facts["work_id"]]))
            of_books["book_precedents"] = self.precedents.columns(dict(traits(facts)), folds)
        of_new_works = {
            "work": edition
            | {
                "edition_count": np.ones(len(new)),
                "series_position": np.array(facts["series_position"], float),
            },
            "work_tags": tag_columns(self.tag_maps, facts),
            "work_track_record": self._whole_records(facts["author_ids"]),
        }
        for column, ref in enumerate(refs):
            view, _, name = ref.partition(":")
            if name in of_books.get(view, ()):
                matrix[books.places, column] = of_books[view][name]
            elif name in of_new_works.get(view, ()):
                matrix[books.places[new], column] = of_new_works[view][name][new]

    def _keys(self, found: Sequence[Identity]) -> Keys:
        authors = [next(iter(identity.author_ids), None) for identity in found]
        publishers = [identity.publisher_id for identity in found]
        ids = {
            "work_id": [identity.work_id for identity in found],
            "author_id": authors,
            "publisher_id": publishers,
            "author_publisher_id": list(map(author_publisher_id, authors, publishers)),
        }
        return {key: self.index.ids[key].rows(texts) for key, texts in ids.items()}

    def _whole_records(self, author_ids: Sequence[Sequence[str]]) -> dict[str, Array]:
        rows = self.recorded_authors.rows([next(iter(ids), "") for ids in author_ids])
        return {name: values[rows] for name, values in self.track_records.items()}
