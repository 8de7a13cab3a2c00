"""The recommenders that learn from who read what: popular, user-knn and item-item."""

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from fit_catalogue import Terms, strongest_first, unit_rows
from readings import Readings
from shelfwise.arrays import NO_ROW, Array
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.recommend.item_item import ItemItem
from shelfwise.recommend.kin import Following
from shelfwise.recommend.links import Links, highest
from shelfwise.recommend.popular import Popular
from shelfwise.recommend.shelf import Shelf
from shelfwise.recommend.taste import freshness, liking
from shelfwise.recommend.user_knn import Crowd, UserKnn
from shelfwise.settings.recommendations import RecommendationSettings

_BLOCK = 1000
_CROWD, _KINDRED = 60, 50
# A bestseller says little about a reader, and would otherwise make every request slower.
_CROWD_PER_WORK = 2500
# Readers or books added to a cosine's lengths, so that two shared out of two is no certainty.
_DOUBT = 5
# In EASE a reader with this many works weighs 1, and one with more weighs less.
_USUAL_HISTORY = 50
_SPELL, _SPELL_WEIGHT = 10, 0.6
# The limit keeps a work's only tag from binding it as tightly as a hundred readers would.
_TERM_WEIGHTS, _HEAVIEST_ROW = {"authors": 3, "series": 3, "titles": 1.5, "tags": 10}, 3.5


def fit_popular(
    readings: Readings, books: pd.DataFrame, index: CatalogueIndex, settings: RecommendationSettings
) -> Popular:
    """By readers, or the sum of ratings if so set; by the source's counts if nobody reads."""
    size = readings.shape[1]
    fresh = freshness(readings.times, settings.half_life_days)
    by_readers = np.bincount(readings.works, fresh, size)
    by_ratings = np.bincount(readings.works, fresh * np.nan_to_num(readings.ratings), size)
    counts = np.zeros(size, np.float32)
    np.fmax.at(counts, index.book_keys["work_id"], books.ratings_count.to_numpy(np.float32))
    preferred = by_ratings if settings.popular_by == "rating_sum" else by_readers
    scores = next((s for s in (preferred, by_readers) if s.any()), counts).astype(np.float32)
    return Popular(
        scores=scores,
        order=np.lexsort((-counts, -by_readers, -scores)).astype(np.int32),
        readers=readings.per_work.astype(np.float32),
        ratings_count=counts,
    )


def fit_following(readings: Readings, shelf: Shelf, kindred: Links | None) -> Following:
    if kindred is None:
        kindred = Links.of(_neighbours(_by_author(readings, shelf), _KINDRED))
    return Following(
        *_share_and_depth(readings, shelf.author),
        *_share_and_depth(readings, shelf.series),
        kindred,
    )


def _share_and_depth(readings: Readings, groups: Array) -> tuple[Array, Array]:
    read = pd.DataFrame({"group": groups[readings.works], "reader": readings.readers})
    counts = read[read.group != NO_ROW].groupby("group").reader.agg(["size", "nunique"])
    works, readers = (counts.reindex(groups).to_numpy(np.float32) + 1).T
    return readings.per_work.astype(np.float32) / readers, works / readers


def _by_author(readings: Readings, shelf: Shelf) -> Readings:
    """Who read which author, with authors in the place of works."""
    read = pd.DataFrame({"reader": readings.readers, "author": shelf.author[readings.works]})
    readers, authors = read[read.author != NO_ROW].drop_duplicates().to_numpy().T
    unknown, shape = np.full(len(readers), np.nan), (readings.shape[0], shelf.author.max() + 2)
    return Readings(readers, authors, unknown, unknown, shape, None)


def fit_user_knn(readings: Readings, settings: RecommendationSettings) -> UserKnn | None:
    options = settings.user_knn
    kept = readings.where(
        (readings.per_reader[readings.readers] >= options.min_ratings_per_reader)
        & (readings.per_work[readings.works] >= options.min_ratings_per_book)
    )
    if not len(kept):
        return None
    likings = unit_rows(kept.matrix(liking(kept.ratings, kept.scale, settings.dislike_below)))
    rated = kept.where(~np.isnan(kept.ratings))
    sums = np.bincount(rated.readers, rated.ratings, rated.shape[0])
    means = sums[rated.readers] / rated.per_reader[rated.readers]
    return UserKnn(
        likings=Links.of(likings),
        readers=Links.of(sparse.csr_array(likings.T)),
        differences=Links.of(rated.matrix(rated.ratings - means)),
        mean_rating=float(rated.ratings.mean()) if len(rated) else None,
        scale=rated.scale if len(rated) else None,
        neighbours=options.neighbours,
    )


def fit_crowd(readings: Readings) -> Crowd:
    # A reader of one book has no other to suggest.
    kept = readings.where(readings.per_reader[readings.readers] > 1)
    rarity = np.log1p(np.count_nonzero(kept.per_reader) / kept.per_work[kept.works])
    appetite = np.sqrt(kept.per_reader[kept.readers] + _DOUBT)
    readers = strongest_first(sparse.csr_array(kept.matrix(rarity / appetite).T), _CROWD_PER_WORK)
    return Crowd(Links.of(readers), Links.of(kept.matrix()), _CROWD)


def fit_item_item(
    readings: Readings, terms: Terms, settings: RecommendationSettings
) -> ItemItem | None:
    options = settings.item_item
    kept = readings.where(readings.per_reader[readings.readers] > 1)
    if np.count_nonzero(kept.per_work > 1) < 2:
        return None
    head = highest(kept.per_work, min(options.head, int(np.count_nonzero(kept.per_work))))
    readers = kept.matrix((kept.per_reader[kept.readers] / _USUAL_HISTORY) ** -0.25)[:, head]
    described = [weight * getattr(terms, name)[head].T for name, weight in _TERM_WEIGHTS.items()]
    spells = [_spells(kept, shift)[:, head] for shift in (0, _SPELL // 2)]
    rows = sparse.vstack([readers, *spells, *described], format="csr", dtype=np.float32)
    weights, steps = fit_ease(rows.minimum(_HEAVIEST_ROW), options.regularisation)
    places = np.full(readings.shape[1], NO_ROW, np.int32)
    places[head] = np.arange(len(head))
    neighbours = _neighbours(kept, options.neighbours)
    return ItemItem(head.astype(np.int32), places, weights, steps, Links.of(neighbours))


def _spells(readings: Readings, shift: int) -> sparse.csr_array:
    """Histories cut into short runs: books read one after another are the most alike.

    Where there are no times, the source's order stands in for them.
    """
    places = readings.places(np.arange(len(readings)))
    spells = np.cumsum((places == 0) | (places % _SPELL == shift)) - 1
    entries = np.full(len(spells), _SPELL_WEIGHT, np.float32), (spells, readings.works)
    return sparse.csr_array(entries, (spells[-1] + 1, readings.shape[1]))


def fit_ease(matrix: sparse.csr_array, regularisation: float) -> tuple[Array, Array]:
    """EASE's weights in one byte each, and each row's step. One square matrix is held at a time."""
    size = matrix.shape[1]
    columns = sparse.csr_array(matrix.T)
    gram = np.empty((size, size), np.float32)
    for start in range(0, size, _BLOCK):
        gram[start : start + _BLOCK] = (columns[start : start + _BLOCK] @ matrix).toarray()
    gram[np.diag_indices(size)] += regularisation
    inverse = linalg.inv(gram.T, overwrite_a=True, check_finite=False, assume_a="pos").T
    inverse /= -inverse.diagonal().copy()
    np.fill_diagonal(inverse, 0)
    steps = np.maximum(np.maximum(inverse.max(axis=1), -inverse.min(axis=1)), 1e-9) / 127
    inverse /= steps[:, None]
    return np.rint(inverse, out=inverse).astype(np.int8, order="C"), steps.astype(np.float32)


def _neighbours(readings: Readings, count: int) -> sparse.csr_array:
    """For each work, the nearest of those with which it shares two readers or more."""
    kept = readings.where(readings.per_work[readings.works] > 1)
    if not len(kept):
        return sparse.csr_array((kept.shape[1],) * 2)
    # Two books on one vast shelf say less about each other than two on a short one.
    votes = 1 / np.log2(2 + kept.per_reader[kept.readers]) ** 2
    works, readers = Links.of(kept.matrix()), Links.of(sparse.csr_array(kept.matrix(votes).T))
    lengths = np.sqrt(np.bincount(kept.works, votes, kept.shape[1]) + _DOUBT * votes.mean())
    sizes, targets, cosines = np.zeros(kept.shape[1] + 1, np.int64), [], []
    for work in np.flatnonzero(kept.per_work).tolist():
        shared = works.spread(readers[work], readers.strengths_of(work))
        several = np.flatnonzero((shared.sums > shared.peaks)[:-1] & (shared.keys != work))
        others = shared.keys[several]
        # Any two books may meet on one shelf by chance, so the weightiest meeting is not counted.
        cosine = (shared.sums - shared.peaks)[several] / (lengths[work] * lengths[others])
        best = highest(cosine, count)
        sizes[work + 1] = len(best)
        targets.append(others[best])
        cosines.append(cosine[best])
    entries = np.concatenate(cosines), np.concatenate(targets), sizes.cumsum()
    return sparse.csr_array(entries, (kept.shape[1],) * 2)
