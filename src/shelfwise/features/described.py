"""Request-time features of books that a caller describes, by the same functions as in a build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shelfwise.arrays import NO_ROW, Array, Lookup
from shelfwise.books import TAG_KINDS
from shelfwise.books.description import FIELDS, Description
from shelfwise.catalogue.identity import BookIdentity
from shelfwise.catalogue.index import Keys, author_publisher_ids
from shelfwise.features.editions import LANGUAGE_SHARES, edition_columns
from shelfwise.features.tag_map import TagMap, load_tag_maps, tag_columns
from shelfwise.features.target_encoding import ALL_FOLDS, ENCODER_FOLDER, TargetEncoder, folds_of
from shelfwise.features.tokens import Metadata, hashed_tokens
from shelfwise.home.release import Release
from shelfwise.storage import load

TRACK_RECORDS = "track_records"


@dataclass(frozen=True)
class TrackRecords:
    """Each author's track record over all their works: the features of a new work by them."""

    authors: Lookup
    columns: Mapping[str, Array]
    """By feature, of shape (authors + 1,). The last element is NaN, for NO_ROW."""


@dataclass(frozen=True)
class DescribedBooks:
    """Books that the catalogue lacks, though it may have their work, author or publisher."""

    positions: Array
    """Their positions in the request's batch."""
    metadata: Metadata
    keys: Keys


class BookDescriber:
    """A view's fitted artifacts are loaded lazily, since a release may lack the view."""

    def __init__(self, release: Release) -> None:
        self.identities = release.identities
        self._index, self._artifacts = release.index, release.artifacts

    def identify(self, by_position: Mapping[int, Description]) -> DescribedBooks:
        descriptions = by_position.values()
        identities = [self.identities.identify(description) for description in descriptions]
        metadata = {name: [getattr(book, name) for book in descriptions] for name in FIELDS}
        for name in ("work_id", "author_ids", "publisher_id", "series_id", "series_position"):
            metadata[name] = [getattr(identity, name) for identity in identities]
        for kind in TAG_KINDS:
            metadata[kind] = [identity.tags.get(kind, ()) for identity in identities]
        return DescribedBooks(np.array(list(by_position)), metadata, self._keys(identities))

    def fill(self, matrix: Array, refs: Sequence[str], books: DescribedBooks) -> None:
        """Write the described books' computed features into `matrix`, whose columns are `refs`."""
        every_book, new_works = np.ones(len(books.positions), bool), books.keys["work_id"] == NO_ROW
        views = {
            "book": (every_book, self._edition),
            "book_precedents": (every_book, self._target_encodings),
            "work": (new_works, self._work),
            "work_tags": (new_works, lambda metadata: tag_columns(self._tag_maps, metadata)),
            "work_track_record": (new_works, self._track_record),
        }
        columns = {ref: column for column, ref in enumerate(refs)}
        for view, (rows, compute) in views.items():
            if rows.any() and any(ref.startswith(f"{view}:") for ref in refs):
                for name, values in compute(books.metadata).items():
                    if (column := columns.get(f"{view}:{name}")) is not None:
                        matrix[books.positions[rows], column] = values[rows]

    def _keys(self, identities: Sequence[BookIdentity]) -> Keys:
        authors = [next(iter(identity.author_ids), None) for identity in identities]
        publishers = [identity.publisher_id for identity in identities]
        ids = {
            "work_id": [identity.work_id for identity in identities],
            "series_id": [identity.series_id for identity in identities],
            "author_id": authors,
            "publisher_id": publishers,
            "author_publisher_id": author_publisher_ids(authors, publishers),
        }
        return {key: self._index.ids[key].rows(texts) for key, texts in ids.items()}

    def _edition(self, metadata: Metadata) -> dict[str, Array]:
        return edition_columns(metadata, self._language_shares)

    def _work(self, metadata: Metadata) -> dict[str, Array]:
        """A new work has one edition, and takes that edition's values."""
        position = np.array(metadata["series_position"], float)
        columns = {"edition_count": np.ones(len(position)), "series_position": position}
        return self._edition(metadata) | columns

    def _target_encodings(self, metadata: Metadata) -> dict[str, Array]:
        works = [work_id or "" for work_id in metadata["work_id"]]
        folds = np.where([bool(work_id) for work_id in works], folds_of(works), ALL_FOLDS)
        return self._encoder.columns(hashed_tokens(metadata), folds)

    def _track_record(self, metadata: Metadata) -> dict[str, Array]:
        records = self._track_records
        rows = records.authors.rows([next(iter(ids), "") for ids in metadata["author_ids"]])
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
