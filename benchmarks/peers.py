"""Shelfwise's recommenders beside well-known libraries, on the split of `shelfwise evaluate`.

    python benchmarks/peers.py

It reads the current release of SHELFWISE_HOME. The peers are given works rather than editions, are
bound by no rule but "nothing already read", and each is shown at the best of a small grid.
"""

from collections.abc import Callable, Iterator

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from lightfm import LightFM
from scipy import linalg, sparse

from shelfwise import paths
from shelfwise.arrays import Array
from shelfwise.cli.tables import show
from shelfwise.progress import step
from shelfwise.recommend.links import highest
from shelfwise.releases.home import Home
from shelfwise.settings import load_settings

# EASE holds the square of this many works, in four bytes each.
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
    program = paths.program("training", "train_recommenders")
    split = paths.program("training", "list_split")
    settings = load_settings()
    home = Home(settings.home)
    with home.writing(), program.evaluation(home.current(), settings) as trial:
        with step("Shelfwise"):
            marks = program.judge(trial)
        seen = trial.split.seen
        # Most read first. A work with one reader tells a collaborative model nothing.
        works = highest(seen.per_work, np.count_nonzero(seen.per_work > 1))
        entries = seen.matrix()[:, works].tocoo()
        matrix = sparse.csr_matrix((entries.data, entries.coords), entries.shape)

        def judged(scorer: Scorer):
            def recommend(reader):
                best = works[highest(scorer(reader.row), split.K + len(reader.works))]
                return best[~np.isin(best, reader.works)]

            return split.Marks.of(trial.split, trial.judges, recommend)

        for name, grid in PEERS.items():
            with step(name):
                marks[name] = max(map(judged, grid(matrix)), key=lambda m: m.ndcg.mean())
    for table in program.tables(trial, marks):
        show(table)


if __name__ == "__main__":
    main()
