"""Writing a release's search index."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from shelfwise.arrays import NO_ROW, Array, Lookup, Texts
from shelfwise.books import TAG_KINDS
from shelfwise.books.tags import tag_key
from shelfwise.books.text import with_spaces
from shelfwise.books.titles import series_key
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.interactions import Popularity
from shelfwise.catalogue.tables import Catalogue
from shelfwise.features.text import work_descriptions
from shelfwise.fulltext import FullTextIndex, write_index
from shelfwise.home.release import Release
from shelfwise.search.index import FIELDS, FOLDER, Editions
from shelfwise.search.names import Names, search_words
from shelfwise.spelling import Dictionary
from shelfwise.storage import save

_EDITIONS_WEIGHT = 0.5
_FIRST_VOLUME_LIFT = 1.5
_NAMESAKE_LIFT_SHARE = 0.75
"""Of the gap to the most read work of the series."""


def build_search_index(release: Release, popularity: Popularity) -> None:
    """Over every book that is not removed, including those that are not available."""
    catalogue, index, folder = release.catalogue(), release.index, release.model(FOLDER)
    available = catalogue.books.available.to_numpy(bool)
    books = popularity.book_order[::-1]
    books = books[~index.removed_books[books]]
    books = books[np.lexsort((~available[books], index.book_keys["work_id"][books]))]
    works = index.book_keys["work_id"][books]
    names = _names(catalogue, books, works)
    with_isbn = books[catalogue.books.isbn.notna().to_numpy()[books]]
    starts = works.searchsorted(np.arange(len(index.works) + 1))
    editions = Editions(
        starts=starts,
        books=books,
        names=Texts.of(map(Names.encode, names)),
        isbns=Lookup.of(catalogue.books.isbn.iloc[with_isbn], with_isbn),
        available=available,
        priors=_priors(catalogue, index, popularity, np.diff(starts)),
    )
    save(editions, folder / "editions")

    tags = [sum(lists, ()) for lists in zip(*(catalogue.works[k] for k in TAG_KINDS), strict=True)]
    documents = _documents(names, starts, tags, work_descriptions(catalogue))
    write_index(folder / "works", FIELDS, documents, 1 + editions.priors)
    frequencies = Counter(FullTextIndex(folder / "works").frequencies("words"))
    for tag, count in Counter(chain.from_iterable(tags)).items():
        frequencies.update(dict.fromkeys(search_words(tag), count))
    Dictionary.write(folder / "dictionary", frequencies)


def _names(catalogue: Catalogue, books: Array, works: Array) -> list[Names]:
    volumes = catalogue.works.series_position.map("{:g}".format, na_action="ignore")
    columns = (
        catalogue.books.title.to_numpy()[books],
        catalogue.books.authors.to_numpy()[books],
        catalogue.works.series.to_numpy(object, na_value="")[works],
        volumes.astype(object).to_numpy(na_value="")[works],
    )
    return list(map(Names.of, *columns, strict=True))


def _priors(
    catalogue: Catalogue, index: CatalogueIndex, popularity: Popularity, edition_counts: Array
) -> Array:
    """The mean log of the counts that the catalogue has. Editions tell even where it has none."""
    counts = [count for count in (popularity.readers, popularity.ratings_count) if count.any()]
    priors = sum(map(np.log1p, counts)) / max(len(counts), 1)
    priors = priors + _EDITIONS_WEIGHT * np.log(np.maximum(edition_counts, 1))
    return _lifted_in_series(priors, index.work_keys["series_id"], catalogue.works)


def _lifted_in_series(priors: Array, series: Array, works: pd.DataFrame) -> Array:
    """Whoever means a series most likely means its first volume, or the work that has its name."""
    highest = np.zeros(series.max(initial=0) + 2)
    np.maximum.at(highest, series, priors)
    is_first = (series != NO_ROW) & (works.series_position.to_numpy() == 1)
    lifts = _FIRST_VOLUME_LIFT * is_first
    for work, (title, name) in enumerate(zip(works.title, works.series, strict=True)):
        if name and series_key(title.partition("(")[0]) == series_key(name):
            lifts[work] += _NAMESAKE_LIFT_SHARE * (highest[series[work]] - priors[work])
    return np.asarray(np.minimum(priors + lifts, highest[series] + 0.1 * is_first), np.float32)


def _documents(
    names: Sequence[Names],
    starts: Array,
    tags: Sequence[Sequence[str]],
    descriptions: Sequence[str],
) -> Iterator[dict[str, str]]:
    """One for each work. That of a removed work is empty."""
    for work, (start, end) in enumerate(pairwise(starts.tolist())):
        if start == end:
            yield {}
            continue
        editions = set(names[start:end])
        yield {
            "words": " ".join(chain.from_iterable(editions)),
            "keys": " ".join(chain.from_iterable(map(Names.keys, editions))),
            "tags": " ".join(map(tag_key, tags[work])),
            "topic": with_spaces(" ".join([*names[start][:4], *tags[work], descriptions[work]])),
        }
