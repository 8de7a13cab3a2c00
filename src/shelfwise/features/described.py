"""Features of books that a caller describes, by the functions that serve the catalogue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shelfwise.arrays import NO_ROW, Array, Lookup
from shelfwise.books import TAG_KINDS
from shelfwise.books.description import FIELDS, Description
from shelfwise.catalogue.identity import BookIdentity
from shelfwise.catalogue.index import Keys, author_publisher_id
from shelfwise.features.editions import LANGUAGE_SHARES, edition_columns
from shelfwise.features.tag_map import TagMap, load_tag_maps, tag_columns
from shelfwise.features.target_encoding import ENCODER_FOLDER, EVERY_FOLD, TargetEncoder, folds_of
from shelfwise.features.tokens import Facts, hashed_tokens
from shelfwise.home.release import Release
from shelfwise.storage import load

TRACK_RECORDS = "track_records"


@dataclass(frozen=True)
class TrackRecords:
    """Each author's track record over all their works, which is that of a new work of theirs."""

    authors: Lookup
    columns: Mapping[str, Array]
    """By feature, of shape (authors + 1,). The last element is NaN, for NO_ROW."""


@dataclass(frozen=True)
class DescribedBooks:
    """Books that the catalogue lacks, though it may have their work, author or publisher."""

    places: Array
    """Their rows among all the books that were asked about."""
    facts: Facts
    keys: Keys


class BookDescriber:
    """What a view fitted is loaded when first needed, since a feature repo may lack the view."""

    def __init__(self, release: Release) -> None:
        self.identities = release.identities
        self._index, self._artifacts = release.index, release.artifacts

    def identify(self, by_place: Mapping[int, Description]) -> DescribedBooks:
        descriptions = by_place.values()
        found = [self.identities.identify(description) for description in descriptions]
        facts = {name: [getattr(book, name) for book in descriptions] for name in FIELDS}
        for name in ("work_id", "author_ids", "publisher_id", "series_id", "series_position"):
            facts[name] = [getattr(identity, name) for identity in found]
        facts |= {kind: [identity.tags.get(kind, ()) for identity in found] for kind in TAG_KINDS}
        return DescribedBooks(np.array(list(by_place)), facts, self._keys(found))

    def fill(self, matrix: Array, refs: Sequence[str], books: DescribedBooks) -> None:
        """Complete the rows that were read by `books.keys` with what no store can hold."""
        every, new = np.ones(len(books.places), bool), books.keys["work_id"] == NO_ROW
        views = {
            "book": (every, self._edition),
            "book_precedents": (every, self._target_encodings),
            "work": (new, self._work),
            "work_tags": (new, self._tags),
            "work_track_record": (new, self._track_record),
        }
        places = {ref: column for column, ref in enumerate(refs)}
        for view, (rows, compute) in views.items():
            if rows.any() and any(ref.startswith(f"{view}:") for ref in refs):
                for name, values in compute(books.facts).items():
                    if (column := places.get(f"{view}:{name}")) is not None:
                        matrix[books.places[rows], column] = values[rows]

    def _keys(self, found: Sequence[BookIdentity]) -> Keys:
        authors = [next(iter(identity.author_ids), None) for identity in found]
        publishers = [identity.publisher_id for identity in found]
        ids = {
            "work_id": [identity.work_id for identity in found],
            "author_id": authors,
            "publisher_id": publishers,
            "author_publisher_id": list(map(author_publisher_id, authors, publishers)),
        }
        return {key: self._index.ids[key].rows(texts) for key, texts in ids.items()}

    def _edition(self, facts: Facts) -> dict[str, Array]:
        return edition_columns(facts, self._language_shares)

    def _work(self, facts: Facts) -> dict[str, Array]:
        """A new work is its one edition."""
        position = np.array(facts["series_position"], float)
        own = {"edition_count": np.ones(len(position)), "series_position": position}
        return self._edition(facts) | own

    def _tags(self, facts: Facts) -> dict[str, Array]:
        return tag_columns(self._tag_maps, facts)

    def _target_encodings(self, facts: Facts) -> dict[str, Array]:
        works = [work_id or "" for work_id in facts["work_id"]]
        folds = np.where([bool(work_id) for work_id in works], folds_of(works), EVERY_FOLD)
        return self._encoder.columns(dict(hashed_tokens(facts)), folds)

    def _track_record(self, facts: Facts) -> dict[str, Array]:
        records = self._track_records
        rows = records.authors.rows([next(iter(ids), "") for ids in facts["author_ids"]])
        return {name: values[rows] for name, values in records.columns.items()}

    @cached_property
    def _language_shares(self) -> dict[str, float]:
        return load(dict[str, float], self._artifacts / LANGUAGE_SHARES)

    @cached_property
    def _tag_maps(self) -> dict[str, TagMap]:
        return load_tag_maps(self._artifacts)

    @cached_property
    def _encoder(self) -> TargetEncoder:
        return load(TargetEncoder, self._artifacts / ENCODER_FOLDER)

    @cached_property
    def _track_records(self) -> TrackRecords:
        return load(TrackRecords, self._artifacts / TRACK_RECORDS)
