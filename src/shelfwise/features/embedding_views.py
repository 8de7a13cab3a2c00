"""The work_embedding, author_embedding and publisher_embedding views."""

import numpy as np
import pandas as pd

from shelfwise.arrays import Array
from shelfwise.catalogue.context import Context
from shelfwise.features.embeddings import FIELD, TextEmbeddings
from shelfwise.text.vectors import group_means

_DECIMALS = 3
"""As precise as the 8-bit vectors. Rounding keeps history small, and unchanged rows equal."""


def work_vectors(context: Context) -> Array:
    """Reduced unit vectors by work row, with zeros for a work that has none."""
    embeddings = TextEmbeddings.load(context.artifacts)
    return embeddings.reduced() if embeddings else np.zeros((len(context.catalogue.works), 0))


def work_embedding_features(context: Context) -> pd.DataFrame:
    return _view_rows("work_id", context.catalogue.works.work_id, context.cached(work_vectors))


def author_embedding_features(context: Context) -> pd.DataFrame:
    authors, ids = pd.factorize(context.catalogue.works.author_id)
    return _view_rows("author_id", ids, group_means(context.cached(work_vectors), authors)[:-1])


def publisher_embedding_features(context: Context) -> pd.DataFrame:
    """A work counts once for each publisher that has an edition of it."""
    pairs = context.catalogue.books[["publisher_id", "work_id"]].drop_duplicates()
    works = pd.Index(context.catalogue.works.work_id).get_indexer(pairs.work_id)
    publishers, ids = pd.factorize(pairs.publisher_id)
    means = group_means(context.cached(work_vectors)[works], publishers)
    return _view_rows("publisher_id", ids, means[:-1])


def _view_rows(key: str, ids: pd.Series | pd.Index, vectors: Array) -> pd.DataFrame:
    has_vector = vectors.any(axis=1)
    rounded = vectors[has_vector].round(_DECIMALS).astype(np.float32)
    return pd.DataFrame(
        {key: ids.to_numpy()[has_vector], FIELD: pd.Series(list(rounded), dtype=object)}
    )
