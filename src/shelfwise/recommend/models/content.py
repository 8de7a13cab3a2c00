"""`content`: works alike in subject matter, authors, series, tags or title. It needs no readers."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import NO_ROW, Array, Texts, in_sorted, norm, top_k, unique_rows
from shelfwise.catalogue.interactions import Popularity
from shelfwise.recommend.base import (
    CandidateSource,
    RankingFeatures,
    Recommender,
    Retrieval,
    score_descriptions,
    score_features,
)
from shelfwise.recommend.data import TrainingData
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.sparse import CsrMatrix, SparseVector, largest_first
from shelfwise.text.vectors import VectorIndex

# Candidates come from the top terms of a reader's profile, and from the top works of each term.
_TERMS, _WORKS_PER_TERM = 40, 100
# For each kind of term, its weight in the score and its quota of the ranker's candidates.
_FACETS = {"authors": (0.5, 50), "series": (1.0, 30), "titles": (0.25, 10), "tags": (0.5, 10)}
# A pair of works adds this weight times this power of the cosine of their text vectors. With a
# power above 1, a close match to one work of a history beats a loose match to all of them.
_TEXT_WEIGHT, _TEXT_POWER = 1.5, 3
_COMPARED_WORKS, _QUERY_WORKS = 30, 5
"""How many works of a history each candidate is compared with, and how many are searched near."""
_TEXT_VISITS = 3000
_SHORTLIST_MARGIN = 100
"""Each facet and each search adds this many works to a shortlist, beside twice its `count`."""
_UNREAD_QUOTA, _UNREAD_VISITS = 10, 1500
_DESCRIPTIONS = {
    **{
        name: text
        for facet in _FACETS
        for name, text in score_descriptions(
            f"{facet}_match", f"Popularity among works that match the history's {facet}"
        ).items()
    },
    **{f"{facet}_cosine": f"Cosine of its {facet} to the history's." for facet in _FACETS},
    "authors_per_work": "Distinct authors in the history, over its length.",
    "text_cosine": "Cosine of its text vector to the mean of the history's.",
    "text_max_cosine": f"Its highest such cosine to one of the {_COMPARED_WORKS} works read last.",
}


@dataclass(frozen=True)
class Facet:
    """One kind of term, such as tags."""

    terms: CsrMatrix
    """Works by terms."""
    works: CsrMatrix
    """Terms by works: an inverted index, sorted by term weight times work popularity."""

    def profile(self, history: WeightedHistory) -> SparseVector:
        """The weighted sum of the term vectors of the history's works."""
        return self.terms.sum_rows(history.works, history.weights)

    def matches(self, profile: SparseVector, depth: int = 1) -> SparseVector:
        """Works that have the profile's terms. A greater depth takes more terms and more works."""
        return self.works.sum_rows(*profile.top(_TERMS * depth), _WORKS_PER_TERM * depth)


@dataclass(frozen=True)
class Content(Recommender):
    feature_descriptions: ClassVar = _DESCRIPTIONS
    facets: dict[str, Facet]
    tag_names: Texts
    text: VectorIndex
    """The works' text vectors, pooled by author and publisher."""
    unread_text: VectorIndex
    """Those of the works with no readers, which no other model proposes, times their prior."""
    popularity: Popularity
    popularity_prior: Array
    """For each work, a factor from 0.5 to 1 that decides between equal matches."""

    @classmethod
    def fit(cls, data: TrainingData, **options: Any) -> Self:
        popularity = data.items.popularity
        counts = popularity.readers if popularity.readers.any() else popularity.ratings_count
        facets = {}
        for name in _FACETS:
            matrix = getattr(data.terms, name)
            works = largest_first(sparse.csr_array(matrix.T * np.sqrt(1 + counts)))
            works.data /= works.data[np.repeat(works.indptr[:-1], np.diff(works.indptr))]
            facets[name] = Facet(CsrMatrix.of(matrix), CsrMatrix.of(works))
        log_popularity = popularity.log(np.arange(len(counts)))
        prior = 0.5 + 0.5 * log_popularity / (log_popularity.max(initial=0) or 1)
        prior, vectors = prior.astype(np.float32), data.text.combined(data.items)
        unread = VectorIndex.of_rows(vectors * (popularity.readers == 0)[:, None])
        unread = replace(unread, scales=unread.scales * prior[unread.rows])
        text, tag_names = VectorIndex.of_rows(vectors), Texts.of(data.terms.tag_names)
        return cls(facets, tag_names, text, unread, popularity, prior)

    def score(self, history: WeightedHistory, works: Array) -> Array:
        products = {
            name: weight * self.facets[name].terms.dot(works, self.facets[name].profile(history))
            for name, (weight, _) in _FACETS.items()
        }
        compared = _heaviest(np.abs(history.weights), _COMPARED_WORKS)
        if (self.text.positions[history.works[compared]] != NO_ROW).any():
            cosines = np.maximum(self.text.pairwise(works, history.works[compared]), 0)
            # Shared title words count only as far as the works are of one kind.
            products["titles"] *= cosines.max(axis=1)
            # In a long history, the sum of many loose matches would outweigh authors and series.
            weights = _TEXT_WEIGHT * history.weights[compared] / math.sqrt(len(compared))
            products["text"] = cosines**_TEXT_POWER @ weights
        return sum(products.values()) * self.popularity_prior[works]

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        works = self.shortlist(history, allowed, count)
        return allowed.top(works, self.score(history, works), count)

    def shortlist(self, history: WeightedHistory, allowed: CandidateFilter, count: int) -> Array:
        """The works worth scoring for a list of `count`. Not all of them are allowed."""
        if len(allowed.catalogue.works) <= _TERMS * _WORKS_PER_TERM:
            return allowed.catalogue.works
        depth = 2 + count // _WORKS_PER_TERM
        matches = (f.matches(f.profile(history), depth) for f in self.facets.values())
        scored = [(match.indices, match.values[:-1]) for match in matches]
        queries = self.text.take(history.liked[::-1][:_QUERY_WORKS])
        visits = depth * _TEXT_VISITS // max(len(queries), 1)
        scored += [self.text.search(query, visits) for query in queries if query.any()]
        quota, editions = (
            2 * count + _SHORTLIST_MARGIN + len(history.works),
            allowed.catalogue.editions,
        )
        sources = (CandidateSource(w, s * (editions[w] != NO_ROW), quota, 1) for w, s in scored)
        return unique_rows(np.concatenate([source.top(quota) for source in sources]))

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        profiles = {name: facet.profile(history.unrated) for name, facet in self.facets.items()}
        matches = {name: self.facets[name].matches(profile) for name, profile in profiles.items()}
        sources = {
            name: CandidateSource.of_vector(matches[name], history, quota)
            for name, (_, quota) in _FACETS.items()
        }
        mean = history.recency @ self.text.take(history.works)
        mean /= norm(mean) or 1
        unread, scores = self.unread_text.search(mean, _UNREAD_VISITS)
        # A reader may have one of them, from feedback or from the request.
        scores *= ~in_sorted(unread, np.sort(history.works))
        by_text = CandidateSource(unread, scores, _UNREAD_QUOTA, 1)

        def features(works: Array) -> RankingFeatures:
            cosines = self.text.pairwise(works, history.works[-_COMPARED_WORKS:])
            found: dict[str, Array | float] = {
                "authors_per_work": len(profiles["authors"].indices) / max(len(history.works), 1),
                "text_cosine": self.text.cosines(mean, works),
                "text_max_cosine": cosines.max(axis=1, initial=0),
            }
            for name, profile in profiles.items():
                found |= score_features(
                    f"{name}_match", matches[name], sources[name], works, max_term=False
                )
                products = self.facets[name].terms.dot(works, profile)
                found[f"{name}_cosine"] = products / (norm(profile.values) or 1)
            return found

        return Retrieval([*sources.values(), by_text], features)

    def forget(self, reader_rows: Array) -> Self:
        return self


def _heaviest(weights: Array, count: int) -> Array:
    """The indexes of the `count` highest weights. Ties go to the later works."""
    return len(weights) - 1 - top_k(weights[::-1].copy(), count)
