"""What a recommender is fitted on, and how rows move from one release to the next."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import Interactions
from shelfwise.recommend.history import rating_weights
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.terms import TermMatrices
from shelfwise.recommend.text_vectors import TextVectors
from shelfwise.settings.models import RecommendationSettings

if TYPE_CHECKING:  # Services import this module, and never load pandas.
    from shelfwise.catalogue.tables import Catalogue


@dataclass(frozen=True)
class TrainingData:
    """Rows of works and readers are the same in every field, and the same as in requests."""

    catalogue: Catalogue
    index: CatalogueIndex
    interactions: Interactions
    terms: TermMatrices
    text: TextVectors
    items: ItemMetadata
    settings: RecommendationSettings

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        index: CatalogueIndex,
        settings: RecommendationSettings,
        terms: TermMatrices | None = None,
        text: TextVectors | None = None,
    ) -> Self:
        from shelfwise.recommend.metadata.build import item_metadata  # It imports pandas.

        interactions = Interactions.of(catalogue.events, index)
        terms = terms or TermMatrices.of(catalogue.works)
        text = text or TextVectors.of(catalogue, terms.tags)
        items = item_metadata(catalogue, index, interactions, terms)
        return cls(catalogue, index, interactions, terms, text, items, settings)

    def rating_weights(self, interactions: Interactions) -> Array:
        """For each interaction: 1 if it is unrated, up to 1.2 if liked, below 0 if disliked."""
        return rating_weights(interactions.ratings, interactions.scale, self.settings.dislike_below)


@dataclass(frozen=True)
class RowMapping:
    """For each row of the previous release, its row now, or NO_ROW. Merged works share one."""

    previous: CatalogueIndex
    current: CatalogueIndex

    @cached_property
    def works(self) -> Array:
        return self.current.map_works_from(self.previous)

    @cached_property
    def readers(self) -> Array:
        return self.current.readers.rows(self.previous.readers.all())

    @cached_property
    def authors(self) -> Array:
        return self.current.ids["author_id"].rows(self.previous.ids["author_id"].all())

    def surviving(self, works: Array) -> Array:
        """The indexes of those previous works that still exist; of merged ones, the first."""
        moved = self.works[works]
        first = np.sort(np.unique(moved, return_index=True)[1])
        surviving: Array = first[moved[first] != NO_ROW]
        return surviving
