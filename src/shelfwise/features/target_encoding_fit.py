"""Fitting the target encoder, and computing the book_precedents view with it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from threadpoolctl import threadpool_limits

from shelfwise.arrays import Array
from shelfwise.books import TAG_KINDS
from shelfwise.catalogue.context import Context
from shelfwise.features.counts import edition_counts, hits, work_counts
from shelfwise.features.editions import shrinkage_weight
from shelfwise.features.target_encoding import (
    ENCODER_FOLDER,
    FOLDS,
    HIT_GROUPS,
    TargetEncoder,
    find_tokens,
    folds_of,
)
from shelfwise.features.tokens import GROUPS, TOKEN_COLUMNS, HashedTokens, hashed_tokens
from shelfwise.settings.models import FeatureSettings
from shelfwise.storage import save


def target_encoding_features(context: Context) -> pd.DataFrame:
    books, works = context.catalogue.books, context.catalogue.works
    work = context.cached(edition_counts).work.to_numpy()
    work_columns = {name: works[name].to_numpy()[work] for name in ("series_id", *TAG_KINDS)}
    metadata = dict(books.items()) | work_columns
    book_tokens = hashed_tokens({name: metadata[name].tolist() for name in TOKEN_COLUMNS})

    counts, settings = context.cached(work_counts), context.settings.features
    work_labels = {
        "work": np.arange(len(works)),
        "fold": folds_of(works.work_id),
        "rating": counts.average_rating.to_numpy(),
        "weight": shrinkage_weight(counts.ratings_count.to_numpy(), settings.half_weight_count),
        "hit": hits(counts.popularity.to_numpy(), settings),
    }
    labels = pd.DataFrame({name: values[work] for name, values in work_labels.items()})
    encoder = fit_target_encoder(book_tokens, labels, settings)
    save(encoder, context.artifacts / ENCODER_FOLDER)
    columns = encoder.columns(book_tokens, labels.fold.to_numpy())
    frame = pd.DataFrame({"book_id": books.book_id.to_numpy(), **columns})
    return frame[~books.removed.to_numpy(bool)]


def fit_target_encoder(
    book_tokens: Mapping[str, HashedTokens], labels: pd.DataFrame, settings: FeatureSettings
) -> TargetEncoder:
    """`labels` has each book's work and fold, and that work's rating, weight and hit."""
    rated = labels.rating.notna().to_numpy()
    kinds: dict[str, dict[str, Array]] = {}
    blocks = []
    for kind, tokens in book_tokens.items():
        hashes = np.unique(tokens.hashes[rated[tokens.rows] | (kind in HIT_GROUPS)])
        rows, columns, weights = find_tokens(hashes, tokens)
        size, prior = len(hashes), settings.prior_works
        blocks.append(sparse.csr_array((weights, (rows, columns)), (len(labels), size)))
        tables = kinds[kind] = {"hashes": hashes}
        if kind in GROUPS:
            members = labels.iloc[rows].assign(group=columns).drop_duplicates(["group", "work"])
            tables["rating"], tables["works"] = _group_means(members, "rating", size, prior)
            if kind in HIT_GROUPS:
                unweighted = members.assign(weight=1.0)
                tables["hit_share"], _ = _group_means(unweighted, "hit", size, prior)

    widths = [block.shape[1] for block in blocks]
    penalties = np.repeat([settings.penalty(kind) for kind in kinds], widths)
    effects = _ridge_effects(sparse.hstack(blocks, "csr")[rated], labels[rated], penalties)
    for tables, part in zip(kinds.values(), np.split(effects, np.cumsum(widths)[:-1]), strict=True):
        tables["effects"] = part
    return TargetEncoder(kinds)


def _group_means(members: pd.DataFrame, label: str, size: int, prior: float) -> tuple[Array, Array]:
    """The mean label, shrunk to the overall mean, and the work count. Each is (size, FOLDS + 1)."""
    members = members[members[label].notna()]
    cells = members.group * (FOLDS + 1) + members.fold

    def sums(values: pd.Series | None) -> Array:
        per_fold = np.bincount(cells, values, size * (FOLDS + 1)).reshape(size, FOLDS + 1)
        # Sum the other folds. Subtracting from the total would leak the fold through rounding.
        return per_fold @ (1 - np.eye(FOLDS + 1))

    works, weight, total = sums(None), sums(members.weight), sums(members.weight * members[label])
    overall = total.sum(axis=0) / weight.sum(axis=0).clip(min=1e-9)
    means = (total + prior * overall) / (weight + prior)
    means, works = np.where(works > 0, [means, works], np.nan).astype(np.float32)
    return means, works


def _ridge_effects(design: sparse.csr_array, labels: pd.DataFrame, penalties: Array) -> Array:
    """Ridge coefficients in rating points, of shape (tokens, FOLDS + 1)."""
    # A work's editions share one label, so their total weight grows as the root of their number.
    weight = (labels.weight / labels.groupby("work").work.transform("size") ** 0.5).to_numpy()
    folds, ratings = labels.fold.to_numpy(), labels.rating.to_numpy()
    effects = np.zeros((design.shape[1], FOLDS + 1), np.float32)

    def fit(fold: int) -> None:
        if (train := folds != fold).any() and design.nnz:
            effects[:, fold] = _ridge(design[train], ratings[train], weight[train], penalties)

    # Each fit copies the design, so more threads would cost memory. BLAS threads add nothing.
    with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
        list(pool.map(fit, range(FOLDS + 1)))
    return effects


def _ridge(design: sparse.csr_array, ratings: Array, weight: Array, penalties: Array) -> Array:
    """Weighted ridge regression with a penalty for each column, by conjugate gradients."""
    size = design.shape[1]
    normal = LinearOperator(
        (size, size), lambda v: design.T @ (weight * (design @ v)) + penalties * v, dtype=float
    )
    jacobi = sparse.diags_array(1 / (design.power(2).T @ weight + penalties))
    centred = ratings - np.average(ratings, weights=weight)
    return np.asarray(cg(normal, design.T @ (weight * centred), rtol=3e-3, M=jacobi)[0])
