"""`ItemMetadata`, from the catalogue's tables and its interactions."""

import numpy as np
import pandas as pd

from shelfwise.arrays import NO_ROW, Texts
from shelfwise.books.names import author_key_without_initials
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import Interactions, Popularity, share_and_depth
from shelfwise.catalogue.tables import Catalogue
from shelfwise.recommend.items import ItemMetadata, Labels, label_key
from shelfwise.recommend.metadata.audiences import work_audiences, work_tastes
from shelfwise.recommend.metadata.languages import inferred_languages
from shelfwise.recommend.metadata.series import SeriesMemberships
from shelfwise.recommend.metadata.sets import set_overlaps
from shelfwise.recommend.terms import TermMatrices
from shelfwise.sparse import incidence

# Where no language is stated, the ISBN's registration group is used. 0 and 1 are both English.
_ISBN_GROUP = r"^(978(?:[2-7]|8\d|9\d\d)?)"


def item_metadata(
    catalogue: Catalogue, index: CatalogueIndex, interactions: Interactions, terms: TermMatrices
) -> ItemMetadata:
    books, works, book_works = catalogue.books, catalogue.works, index.book_keys["work_id"]
    popularity = Popularity.of(catalogue, index, interactions)
    is_offered = (books.available & ~books.removed).to_numpy(bool)
    series, author = pd.factorize(works.series_id)[0], index.work_keys["author_id"]
    memberships = SeriesMemberships(catalogue, book_works, series)
    overlaps = set_overlaps(works, memberships)
    audience = work_audiences(books, book_works, author, series, terms)
    book_language, language_names = pd.factorize(inferred_languages(books))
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
        series_names=Texts.of(memberships.names),
        book_language=book_language.astype(np.int32),
        language_sizes=dict(zip(language_names, np.bincount(book_language).tolist(), strict=True)),
        volumes=memberships.volumes(),
        tags=terms.tag_labels,
        overlaps=overlaps,
        audience=audience,
        taste=work_tastes(audience, author, terms),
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
