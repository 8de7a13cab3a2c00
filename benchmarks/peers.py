"""Shelfwise's recommenders beside well-known libraries, on the split of `shelfwise evaluate`.

    python benchmarks/peers.py

It reads the current release of SHELFWISE_HOME. The other libraries train on works rather than
editions and only filter out works already read. Each is reported at its best NDCG on a small grid.
"""

from collections.abc import Callable, Iterator

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from lightfm import LightFM
from scipy import linalg, sparse
from shelfwise.training.train_recommenders import compare_models, evaluation, result_tables

from shelfwise.api import programs
from shelfwise.arrays import Array, top_k
from shelfwise.cli.evaluate import print_table
from shelfwise.home.folder import Home
from shelfwise.progress import step
from shelfwise.recommend.evaluation import K, RankingMetrics
from shelfwise.settings import load_settings

# EASE keeps a dense float32 matrix of shape (EASE_WORKS, EASE_WORKS).
EASE_WORKS = 15_000

Scorer = Callable[[int], Array]
"""From a reader's row to a score for each work."""


def als(matrix: sparse.csr_matrix) -> Iterator[Scorer]:
    for alpha in (3, 20):
        model = AlternatingLeastSquares(64, regularization=20, alpha=alpha, random_state=0)
        model.fit(matrix, show_progress=False)
        yield lambda row, model=model: model.item_factors @ model.user_factors[row]


def bm25(matrix: sparse.csr_matrix) -> Iterator[Scorer]:
    for neighbours in (20, 100):
        model = BM25Recommender(K=neighbours)
        model.fit(matrix, show_progress=False)
        yield lambda row, model=model: (matrix[row] @ model.similarity).toarray()[0]


def lightfm(matrix: sparse.csr_matrix) -> Iterator[Scorer]:
    model = LightFM(no_components=64, loss="warp", random_state=0)
    for _ in range(2):
        model.fit_partial(matrix, epochs=15)
        yield lambda row: model.item_embeddings @ model.user_embeddings[row] + model.item_biases


def ease(matrix: sparse.csr_matrix) -> Iterator[Scorer]:
    head = matrix[:, :EASE_WORKS]
    for regularisation in (100, 400):
        weights = (head.T @ head).toarray()
        weights[np.diag_indices_from(weights)] += regularisation
        weights = linalg.inv(weights, overwrite_a=True, assume_a="pos")
        weights /= -weights.diagonal().copy()
        yield lambda row, weights=weights: weights[head[row].indices].sum(axis=0)


PEERS = {
    "ALS (implicit)": als,
    "BM25 item kNN (implicit)": bm25,
    "plain LightFM": lightfm,
    "plain EASE": ease,
}


def main() -> None:
    settings = load_settings()
    home = Home(settings.home)
    definitions = programs().definitions(settings)
    with home.write_lock(), evaluation(home.current(), settings, definitions) as validation:
        with step("Shelfwise"):
            results = compare_models(validation)
        train = validation.split.train
        # Most read first. A work with one reader has no collaborative signal.
        works = top_k(train.per_work, np.count_nonzero(train.per_work > 1))
        entries = train.matrix()[:, works].tocoo()
        matrix = sparse.csr_matrix((entries.data, entries.coords), entries.shape)

        def metrics(scorer: Scorer):
            def recommend(reader):
                best = works[top_k(scorer(reader.row), K + len(reader.works))]
                return best[~np.isin(best, reader.works)]

            return RankingMetrics.of(validation.split, validation.readers, recommend)

        for name, grid in PEERS.items():
            with step(name):
                results[name] = max(map(metrics, grid(matrix)), key=lambda m: m.ndcg.mean())
    for table in result_tables(validation, results):
        print_table(table)


if __name__ == "__main__":
    main()
