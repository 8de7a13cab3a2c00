"""`content`: works that share authors, series, title words and tags. It needs no readers."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from shelfwise.arrays import Array, Texts, norm, unique_rows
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

# Candidates come from the top terms of a reader's profile, and from the top works of each term.
_TERMS, _WORKS_PER_TERM = 40, 100
# For each kind of term, its weight in the score and its quota of the ranker's candidates.
_FACETS = {"authors": (0.5, 50), "series": (1.0, 30), "titles": (0.5, 10), "tags": (1.0, 10)}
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
        return cls(facets, Texts.of(data.terms.tag_names), prior.astype(np.float32))

    def score(self, history: WeightedHistory, works: Array) -> Array:
        products = (
            weight * self.facets[name].terms.dot(works, self.facets[name].profile(history))
            for name, (weight, _) in _FACETS.items()
        )
        return sum(products) * self.popularity_prior[works]

    def candidates(
        self, history: WeightedHistory, allowed: CandidateFilter, count: int
    ) -> tuple[Array, Array]:
        if len(works := allowed.catalogue.works) > _TERMS * _WORKS_PER_TERM:
            depth = 2 + count // _WORKS_PER_TERM
            found = [f.matches(f.profile(history), depth).indices for f in self.facets.values()]
            works = unique_rows(np.concatenate(found))
        return allowed.top(works, self.score(history, works), count)

    def retrieve(self, history: WeightedHistory, items: ItemMetadata) -> Retrieval:
        profiles = {name: facet.profile(history.unrated) for name, facet in self.facets.items()}
        matches = {name: self.facets[name].matches(profile) for name, profile in profiles.items()}
        sources = {
            name: CandidateSource.of_vector(matches[name], history, quota)
            for name, (_, quota) in _FACETS.items()
        }

        def features(works: Array) -> RankingFeatures:
            found: dict[str, Array | float] = {
                "authors_per_work": len(profiles["authors"].indices) / max(len(history.works), 1)
            }
            for name, profile in profiles.items():
                found |= score_features(
                    f"{name}_match", matches[name], sources[name], works, max_term=False
                )
                products = self.facets[name].terms.dot(works, profile)
                found[f"{name}_cosine"] = products / (norm(profile.values) or 1)
            return found

        return Retrieval(list(sources.values()), features)

    def forget(self, reader_rows: Array) -> Self:
        return self
