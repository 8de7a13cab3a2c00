"""What a recommender is fitted on, and how rows move from one release to the next."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, Texts
from shelfwise.books.names import author_key_without_initials
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import Interactions, Popularity, share_and_depth
from shelfwise.recommend.history import rating_weights
from shelfwise.recommend.items import ItemMetadata, Labels, label_key
from shelfwise.recommend.terms import TermMatrices
from shelfwise.settings.models import RecommendationSettings
from shelfwise.sparse import incidence

if TYPE_CHECKING:  # Services import this module, and never load pandas.
    from shelfwise.catalogue.tables import Catalogue

# Where no language is stated, the ISBN's registration group is used. 0 and 1 are both English.
_ISBN_GROUP = r"^(978(?:[2-7]|8\d|9\d\d)?)"


@dataclass(frozen=True)
class TrainingData:
    """Rows of works and readers are the same in every field, and the same as in requests."""

    catalogue: Catalogue
    index: CatalogueIndex
    interactions: Interactions
    terms: TermMatrices
    items: ItemMetadata
    settings: RecommendationSettings

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        index: CatalogueIndex,
        settings: RecommendationSettings,
        terms: TermMatrices | None = None,
    ) -> Self:
        interactions = Interactions.of(catalogue.events, index)
        terms = terms or TermMatrices.of(catalogue.works)
        items = _item_metadata(catalogue, index, interactions, terms)
        return cls(catalogue, index, interactions, terms, items, settings)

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


def _item_metadata(
    catalogue: Catalogue, index: CatalogueIndex, interactions: Interactions, terms: TermMatrices
) -> ItemMetadata:
    import pandas as pd

    books, works, book_works = catalogue.books, catalogue.works, index.book_keys["work_id"]
    popularity = Popularity.of(catalogue, index, interactions)
    is_offered = (books.available & ~books.removed).to_numpy(bool)
    series, author = pd.factorize(works.series_id)[0], index.work_keys["author_id"]
    names = works.series[series != NO_ROW].groupby(series[series != NO_ROW]).first().fillna("")
    bylines = zip(books.authors, works.authors.to_numpy()[book_works], strict=True)
    credited = ([*own, *of_work] for own, of_work in bylines)
    # From the first edition that has each, so that no event decides it.
    first = books[["language", "isbn"]].groupby(book_works).first().reindex(range(len(works)))
    isbn = first.isbn.astype("string")
    language = first.language.fillna(isbn.str.extract(_ISBN_GROUP)[0].astype(object))
    author_share, author_depth = share_and_depth(interactions.readers, interactions.works, author)
    series_share, series_depth = share_and_depth(interactions.readers, interactions.works, series)
    return ItemMetadata(
        popularity=popularity,
        offered=popularity.book_order[is_offered[popularity.book_order]],
        book_years=books.year.to_numpy(np.float32),
        languages=Labels.of(*incidence(books.language)[:2]),
        formats=Labels.of(*incidence(books.format, label_key)[:2]),
        audiences=Labels.of(*incidence(books.audience, label_key)[:2]),
        authors=Labels.of(*incidence(credited, author_key_without_initials)[:2]),
        series_names=Texts.of(names),
        tags=terms.tag_labels,
        author=np.array(author, np.int32),
        publisher=np.array(index.work_keys["publisher_id"], np.int32),
        language=pd.factorize(language, use_na_sentinel=False)[0].astype(np.int32),
        series=series.astype(np.int32),
        position=works.series_position.where(series != NO_ROW).to_numpy(np.float32),
        year=works.year.to_numpy(np.float32),
        isbn_block=pd.factorize(isbn.str[:8])[0].astype(np.int32),
        isbn_number=pd.to_numeric(isbn.str[8:12]).to_numpy(np.float32, na_value=np.nan),
        titles=Texts.of(works.title.str.replace(r"(?<=\S)\s*\(.*\)$", "", regex=True)),
        author_share=author_share,
        author_depth=author_depth,
        series_share=series_share,
        series_depth=series_depth,
    )
