"""Tantivy indexes that are written once, and whose documents are numbered as rows."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import orjson
import tantivy
from tantivy import Occur, Query

from shelfwise.arrays import Array

_WRITER_BYTES = 256 * 2**20
_MAX_WEIGHT = 100
"""Tantivy multiplies scores by log2(2 + x), and x must fit in a float32."""


def write_index(
    folder: Path,
    fields: Mapping[str, tantivy.TextAnalyzer | None],
    documents: Iterable[Mapping[str, str | list[str]]],
    weights: Array,
) -> None:
    """Index a document for each of `weights`, which are at least 1 and multiply its scores.

    A field with an analyzer has term frequencies for BM25. Any other is split at whitespace.
    """
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("row", fast=True).add_float_field("weight", fast=True)
    for name, analyzer in fields.items():
        tokenizer, option = (name, "freq") if analyzer else ("whitespace", "basic")
        builder.add_text_field(name, tokenizer_name=tokenizer, index_option=option)
    folder.mkdir(parents=True)
    index = tantivy.Index(builder.build(), str(folder))
    index.config_reader("manual")  # Or a thread would reload it, and lock it, after the commit.
    for name, analyzer in fields.items():
        if analyzer:
            index.register_tokenizer(name, analyzer)
    stored_weights = (np.exp2(weights.clip(1, _MAX_WEIGHT), dtype=float) - 2).tolist()
    # With one thread, documents keep their order, so ties are broken alike in every build.
    with index.writer(_WRITER_BYTES, num_threads=1) as writer:
        for row, (document, weight) in enumerate(zip(documents, stored_weights, strict=True)):
            writer.add_json(orjson.dumps({**document, "row": row, "weight": weight}).decode())
    for lock in folder.glob(".*.lock"):
        lock.unlink()


class FullTextIndex:
    """A memory-mapped index. Queries are built from terms, so no text is parsed as syntax."""

    def __init__(self, folder: Path) -> None:
        # Tantivy writes a lock file beside an index that it opens, and a release may be read-only.
        # A thread of its first reader may do so a moment later, so the links outlive this call.
        links = tempfile.mkdtemp(prefix="shelfwise-index-")
        weakref.finalize(self, shutil.rmtree, links, ignore_errors=True)
        for file in folder.iterdir():
            Path(links, file.name).symlink_to(file.absolute())
        index = tantivy.Index.open(links)
        index.config_reader("manual")
        self._schema, self._searcher = index.schema, index.searcher()

    def term(self, field: str, term: str) -> Query:
        """Scored by BM25."""
        return Query.term_query(self._schema, field, term, "freq")

    def fuzzy(self, field: str, term: str, edits: int = 1) -> Query:
        """The terms within an edit distance, in which swapping two neighbours is one edit."""
        return Query.fuzzy_term_query(self._schema, field, term, edits)

    def prefix(self, field: str, prefix: str) -> Query:
        return Query.fuzzy_term_query(self._schema, field, prefix, 0, prefix=True)

    def frequency(self, field: str, term: str) -> int:
        """The number of documents that have the term."""
        return self._searcher.doc_freq(field, term)

    def frequencies(self, field: str) -> dict[str, int]:
        """The `frequency` of every term in a field."""
        return dict(self._searcher.terms_with_prefix(field, ""))

    def top(self, query: Query, count: int, *, weighted: bool = True) -> tuple[Array, Array]:
        """The rows of the best documents, best first, and their scores."""
        weight = "weight" if weighted else None
        hits = self._searcher.search(query, count, count=False, weight_by_field=weight).hits
        rows = self._searcher.fast_field_values("row", [address for _, address in hits])
        return np.array(rows, np.int32), np.array([score for score, _ in hits])


def any_of(queries: Sequence[Query], at_least: int | None = None) -> Query:
    """Scored by the sum of the queries that match."""
    return Query.boolean_query([(Occur.Should, query) for query in queries], at_least)


def best_of(scored: Iterable[tuple[Query, float]]) -> Query:
    """Scored by the highest of the constants whose query matches."""
    return Query.disjunction_max_query([Query.const_score_query(*pair) for pair in scored])
