"""Each work's audience, inferred where the source has none, and its class for calibration."""

import numpy as np
import pandas as pd
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array
from shelfwise.books.genres import (
    CHILDRENS_PUBLISHER,
    CHILDRENS_TITLE,
    GENRES,
    JUVENILE_HEADING,
    TEENAGE_TAG,
    Audience,
    audience_of_label,
    audience_of_tag,
    genre_of_tag,
)
from shelfwise.recommend.metadata.patterns import contains
from shelfwise.recommend.terms import TermMatrices

_LEADING_TAG = 0.75
"""`incidence` gives at least this weight to the first four tags of a list."""
# The share of a work's tags that must name a young audience: if a leading tag does, and if not.
_MIN_SHARE_IF_LEADING, _MIN_TAG_SHARE = 0.04, 0.1
_MIN_TEENAGE_TAGS, _MIN_HEADING_SHARE = 2, 0.2
_MIN_TAGS = 3
"""With fewer, the lack of a children's tag says nothing."""
# The share of an author's works that must be children's: if half the work's own editions have a
# children's publisher or format, and if not. Such publishers also reprint adult classics.
_MIN_AUTHOR_SHARE_IF_CUED, _MIN_AUTHOR_SHARE = 0.25, 0.35
_MAX_ADULT_AUTHOR_SHARE = 0.1
_MIN_AUTHOR_WORKS = _SEVERAL_EDITIONS = 3
_MIN_TITLE_SHARE = 0.3
"""The share of a work's editions whose titles must name a children's format."""


def work_audiences(
    books: pd.DataFrame, book_works: Array, author: Array, series: Array, terms: TermMatrices
) -> Array:
    """An `Audience` for each work, from the first of these that gives one.

    They are its editions' `audience`, its tags, its editions' titles and publishers, and the other
    works of its author. An inferred audience then yields to that of most of its series.
    """
    labels = {label: audience_of_label(label) for label in books.audience.dropna().unique()}
    stated = books.audience.map(labels).astype(float).replace(Audience.UNKNOWN, np.nan)
    stated = stated.groupby(book_works).first().reindex(range(len(author))).fillna(0).to_numpy()
    audience = np.where(stated, stated, _by_tags(terms, author)).astype(np.int8)

    in_title = contains(books.title, CHILDRENS_TITLE)
    has_cue = in_title | contains(books.publisher, CHILDRENS_PUBLISHER)
    editions = np.bincount(book_works, minlength=len(author)).clip(1)
    title_share, cue_share = (
        np.bincount(book_works, m, len(author)) / editions for m in (in_title, has_cue)
    )
    is_unknown, by_author = audience == Audience.UNKNOWN, pd.Series(author).replace(NO_ROW, np.nan)
    share = pd.Series(np.where(is_unknown, cue_share, audience == Audience.CHILDREN))
    author_share = share.groupby(by_author).transform("mean").fillna(share)
    author_works = share.groupby(by_author).transform("size")
    minimum = np.where(cue_share >= 0.5, _MIN_AUTHOR_SHARE_IF_CUED, _MIN_AUTHOR_SHARE)
    # A children's author's book for adults shows in that none of its several editions has a cue.
    by_others = (author_share >= minimum) & ((cue_share > 0) | (editions < _SEVERAL_EDITIONS))
    audience[is_unknown & (by_others | (title_share >= _MIN_TITLE_SHARE))] = Audience.CHILDREN
    is_adult = (author_share < _MAX_ADULT_AUTHOR_SHARE) & (author_works >= _MIN_AUTHOR_WORKS)
    audience[is_unknown & is_adult & (cue_share == 0)] = Audience.ADULT
    return np.where(stated, stated, _series_majority(audience, series)).astype(np.int8)


def _series_majority(audience: Array, series: Array) -> Array:
    """With the audience that over half of a series' known volumes have given to all of them."""
    votes = np.zeros((series.max(initial=0) + 2, len(Audience)))  # The last row absorbs NO_ROW.
    np.add.at(votes, (series, audience), (series != NO_ROW) & (audience != Audience.UNKNOWN))
    has_majority = 2 * votes.max(axis=1) > votes.sum(axis=1)
    return np.where(has_majority[series], votes.argmax(axis=1)[series], audience)


def _by_tags(terms: TermMatrices, author: Array) -> Array:
    """The audience that leads a work's tags, or has a large share of them; else adult."""
    tags = _works_by_tags(terms)
    of_tag = np.array(list(map(audience_of_tag, terms.tag_names)), np.int8)
    best, first = _first_classes(tags, np.where(of_tag, of_tag, NO_ROW))
    counts = np.diff(tags.indptr)
    young = (tags > 0) @ np.isin(of_tag, (Audience.CHILDREN, Audience.YOUNG_ADULT)).astype(float)
    minimum = np.where(first >= _LEADING_TAG, _MIN_SHARE_IF_LEADING, _MIN_TAG_SHARE)
    is_supported = young >= minimum * counts.clip(1)
    names = pd.Series(terms.tag_names, dtype=object)
    is_heading = contains(names, JUVENILE_HEADING)
    by_heading = _first_classes(tags, np.where(of_tag, is_heading, NO_ROW))[0] == 1
    teenage = (tags > 0) @ contains(names, TEENAGE_TAG).astype(float)
    best[by_heading & (teenage >= _MIN_TEENAGE_TAGS)] = Audience.YOUNG_ADULT
    # An adult book gets a library's heading from one abridged edition, unlike its author's others.
    author_share = pd.Series(is_supported).groupby(author).transform("mean").to_numpy()
    is_supported &= ~(by_heading & (author != NO_ROW) & (author_share < _MIN_HEADING_SHARE))
    return np.where(is_supported, best, np.where(counts >= _MIN_TAGS, Audience.ADULT, 0))


def work_tastes(audience: Array, author: Array, terms: TermMatrices) -> Array:
    """A code for each work: children's books, else its genre, else its author; or NO_ROW."""
    genres = (genre_of_tag(tag) for tag in terms.tag_names)
    of_tag = np.array([NO_ROW if genre is None else genre for genre in genres], np.int32)
    taste, _ = _first_classes(_works_by_tags(terms), of_tag)
    taste = np.where((taste == NO_ROW) & (author != NO_ROW), len(GENRES) + 1 + author, taste)
    return np.where(audience == Audience.CHILDREN, len(GENRES), taste).astype(np.int32)


def _works_by_tags(terms: TermMatrices) -> sparse.csr_array:
    """An entry falls with the tag's rank in the work's list."""
    return sparse.csr_array(terms.tag_labels.rows.to_scipy().T)


def _first_classes(tags: sparse.csr_array, of_tag: Array) -> tuple[Array, Array]:
    """For each work, the class of its first tag that has one, or NO_ROW; and that tag's weight."""
    entries = tags.tocoo()
    order = np.flatnonzero(of_tag[entries.col] != NO_ROW)
    order = order[entries.data[order].argsort(kind="stable")]
    classes, weights = np.full(tags.shape[0], NO_ROW), np.zeros(tags.shape[0])
    works = entries.row[order]  # Of repeated works the last, with the highest weight, stays.
    classes[works], weights[works] = of_tag[entries.col[order]], entries.data[order]
    return classes, weights
