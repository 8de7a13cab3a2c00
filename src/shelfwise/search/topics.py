"""Topical search: BM25 over titles, tags and descriptions, blended with sentence embeddings."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfwise.arrays import NO_ROW, Array, top_k
from shelfwise.books.tags import tag_key
from shelfwise.books.text import with_spaces
from shelfwise.books.titles import with_signs_spelt
from shelfwise.features.embeddings import TextEmbeddings
from shelfwise.fulltext import FullTextIndex, any_of, best_of
from shelfwise.search.index import TOPIC_ANALYZER, SearchIndex
from shelfwise.search.query import FILLER_WORDS, MAX_WORDS, ParsedQuery, Term, is_initial
from shelfwise.search.selection import Selection

_IGNORED = frozenset(
    TOPIC_ANALYZER.analyze(
        " ".join(FILLER_WORDS) + " set story he she his her him who whose where what when while "
        "which has have had from after before out up off can i me my one something"
    )
)
"""The stems of words that say nothing of a topic, beyond the analyzer's own stop words."""
_CANDIDATES = 100
_TAG_SCORE = 15.0
"""Added to the BM25 score of a work that has the tag which the query names."""
# In the units of the priors: for the best BM25 score, and for a cosine of 1.
_BM25_WEIGHT, _COSINE_WEIGHT = 9.0, 40.0
_MIN_COSINE = 0.25
_MIN_REAL_SHARE = 0.6
_LETTERS_PER_TOKEN = 3.5
"""An encoder splits gibberish into shorter subwords than this."""
_MIN_CORRECTED_LETTERS = 6
_EXACT_SCAN_WORKS = 12_000


@dataclass(frozen=True)
class Topic:
    stems: list[list[str]]
    """For each word that carries meaning, those of its spellings' stems that the index has."""
    has_real_words: bool
    """Whether the catalogue or the encoder knows most of them. Gibberish has an embedding too."""
    tag: str | None
    """The key of the tag that the whole query names, if any."""
    text: str
    """The query, in which unknown words are corrected."""
    correction: str | None

    @classmethod
    def of(
        cls, query: ParsedQuery, index: FullTextIndex, embeddings: TextEmbeddings | None
    ) -> Self:
        encoder = embeddings.encoder if embeddings else None
        terms = {stem: term for term in query.terms for stem in _stems(term.word)}
        typed = [
            s for s in dict.fromkeys(_stems(with_signs_spelt(query.text))) if s not in _IGNORED
        ]
        stems, real_words, corrections = [], 0, dict[str, str]()
        for stem in typed[:MAX_WORDS]:
            known, term = [stem] if index.frequency("topic", stem) else [], terms.get(stem)
            tokens = encoder.token_count(term.word) if encoder and term and not known else math.inf
            is_real = bool(known) or tokens == 1
            real_words += is_real or bool(term and len(term.word) / tokens >= _LETTERS_PER_TOKEN)
            if term and (other := _respelling(term, is_real=is_real)):
                corrections |= {} if is_real else {term.word: other}
                known += [s for s in _stems(other) if s != stem]
            stems.append(known)
        words = [corrections.get(term.word, term.word) for term in query.terms]
        keys = (tag_key(" ".join(w for w in words if w not in s)) for s in ((), FILLER_WORDS))
        tag = next((key for key in keys if index.frequency("tags", key)), None)
        has_real_words = real_words >= _MIN_REAL_SHARE * len(stems) > 0
        correction = " ".join(words) if corrections else None
        return cls(stems, has_real_words, tag, correction or query.text, correction)


def _stems(text: str) -> list[str]:
    """Without single letters, such as initials and the "s" of a possessive."""
    return [stem for stem in TOPIC_ANALYZER.analyze(with_spaces(text)) if not is_initial(stem)]


def _respelling(term: Term, *, is_real: bool) -> str | None:
    """For a real word, "cozy" for "cosy". For any other, its likeliest correction."""
    if is_real:
        return term.usual_spelling
    is_long = len(term.word) >= _MIN_CORRECTED_LETTERS
    return next((s.word for s in term.spellings if s.is_correction and is_long), None)


def find_by_topic(
    index: SearchIndex,
    topic: Topic,
    selection: Selection,
    count: int,
    *,
    every_word: bool,
    embeddings: TextEmbeddings | None,
) -> tuple[Array, Array]:
    """Works, best first, and their scores: the prior, less how far the best match is ahead."""
    depth = max(count, _CANDIDATES)
    works, bm25 = _by_words(index, topic, selection, depth, every_word)
    relevance = _BM25_WEIGHT * bm25 / bm25.max(initial=1e-9)
    if embeddings and topic.has_real_words:
        [vector] = embeddings.encoder.encode([topic.text])
        near = np.setdiff1d(_by_embedding(embeddings, vector, selection, depth), works)
        works = np.concatenate([works, near])
        cosines = embeddings.works.cosines(vector, works)
        # A work that a build had no time to embed is taken for a weak match, not an opposite one.
        cosines[cosines == 0] = _MIN_COSINE
        relevance = np.pad(relevance, (0, len(near))) + _COSINE_WEIGHT * cosines
    scores = index.editions.priors[works] + relevance - relevance.max(initial=0)
    best = np.argsort(-scores, kind="stable")[:count]
    return works[best], scores[best]


def _by_words(
    index: SearchIndex, topic: Topic, selection: Selection, count: int, every_word: bool
) -> tuple[Array, Array]:
    """Works and their BM25 scores. Of many words, a work needs only some."""
    size = len(topic.stems)
    needed = size if every_word or size < 3 else max(2, math.ceil(size / 4))
    clauses = [any_of([index.works.term("topic", s) for s in stems]) for stems in topic.stems]
    # Thousands of works may have every word, and then popularity must choose the candidates.
    weighted = needed == size or bool(topic.tag)
    query = any_of(clauses, needed)
    if topic.tag:
        query = any_of([query, best_of([(index.works.term("tags", topic.tag), _TAG_SCORE)])])
    works, scores = selection.top(index.works, query, count, weighted=weighted)
    return works, scores / (1 + index.editions.priors[works]) if weighted else scores


def _by_embedding(
    embeddings: TextEmbeddings, vector: Array, selection: Selection, count: int
) -> Array:
    """With narrow filters, the nearest works of the whole catalogue would seldom pass them."""
    if len(selection.works) <= _EXACT_SCAN_WORKS:
        cosines = embeddings.works.cosines(vector, selection.works)
        best = top_k(cosines, count)
        works, cosines = selection.works[best], cosines[best]
    else:
        depth = count * len(selection.editions) // len(selection.works)
        works, cosines = embeddings.works.nearest(vector, depth)
    return works.compress((cosines >= _MIN_COSINE) & (selection.editions[works] != NO_ROW))
