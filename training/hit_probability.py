"""The classifier of hits, which uses no feature that holds a work's own counts."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_auc_score

from shelfwise.arrays import NO_ROW, Array
from shelfwise.boosting import MIN_HELD_OUT, Examples
from shelfwise.features.counts import hits
from shelfwise.features.roles import Holds
from shelfwise.features.target_encoding import folds_of
from shelfwise.home.release import Metric, Release
from shelfwise.ratings.books import COUNT
from shelfwise.ratings.model import RatingModel, sample
from shelfwise.settings import Settings

from .book_rows import HELD_OUT_FOLDS, BookRows, book_inputs, with_topic_dropout

# Among one author's works, these leave-one-out features are lowest for the hits. A monotone
# constraint stops the trees from learning that leak.
_MONOTONE = {f"work_track_record:{n}" for n in ("hit_share", "other_ratings", "typical_ratings")}


@dataclass(frozen=True)
class HitEvaluation:
    """A classifier, with its predictions and the labels for the works of held-out authors."""

    model: RatingModel
    probabilities: Array
    labels: Array

    def auc(self) -> Metric:
        area = float(roc_auc_score(self.labels, self.probabilities))
        minority = min(self.labels.sum(), (1 - self.labels).sum())
        # An upper bound on the standard error (Birnbaum and Klose).
        return Metric(area, float(np.sqrt(area * (1 - area) / minority)), higher_is_better=True)


def fit_hits(
    release: Release, editions: BookRows, settings: Settings, features: str
) -> HitEvaluation | None:
    """None unless both classes occur in training and in validation.

    Whole authors are held out, since each work's count is in the features of the author's others.
    """
    inputs = replace(book_inputs(release, settings, features, Holds.COUNTS), added=[])
    labels = _hit_labels(editions, settings)
    labelled = np.flatnonzero(~np.isnan(labels))
    rows = labelled[sample(len(labelled), settings.ratings.hit.max_rows)]
    books, labels = editions[rows], labels[rows]
    held_out = _author_folds(release, books.works) < HELD_OUT_FOLDS
    _, first_editions = np.unique(books.works[held_out], return_index=True)
    has_both_classes = all(len(set(labels[part])) == 2 for part in (held_out, ~held_out))
    if not (inputs.names and has_both_classes and len(first_editions) >= MIN_HELD_OUT):
        return None

    matrix, is_complete = books.inputs(inputs), np.arange(len(books)) % 3 > 0
    augmented = np.where(is_complete[:, None], matrix, with_topic_dropout(inputs, matrix))
    # Each work has a total weight of 1, so that probabilities are per work and not per edition.
    training = Examples(augmented, labels, books.edition_weights() ** 2)[~held_out]
    validation = Examples(matrix, labels, np.ones(len(books)))[held_out][first_editions]
    constraints = [int(name in _MONOTONE) for name in inputs.names]
    parameters = {"objective": "binary", "monotone_constraints": constraints}
    model = RatingModel.fit(inputs, training, settings.ratings.hit, validation, **parameters)
    return HitEvaluation(model, model.probability(validation.matrix), validation.labels)


def _hit_labels(editions: BookRows, settings: Settings) -> Array:
    _, first, work = np.unique(editions.works, return_index=True, return_inverse=True)
    popularity = editions.matrix[first, editions.columns.positions[COUNT]]
    return hits(popularity.astype(float), settings.features)[work]


def _author_folds(release: Release, works: Array) -> Array:
    """The fold of each work's author, or its own fold if it has no author."""
    index = release.index
    authors = index.keys_of_works(works)["author_id"]
    folds = folds_of(index.works.take(works))
    folds[authors != NO_ROW] = folds_of(index.ids["author_id"].take(authors[authors != NO_ROW]))
    return folds
