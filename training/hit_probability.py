"""The classifier of hits, which sees nothing of a work's own counts."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_auc_score

from shelfwise.arrays import NO_ROW, Array
from shelfwise.boosting import MIN_HELD_OUT, Examples
from shelfwise.features.counts import hits
from shelfwise.features.roles import Holds
from shelfwise.features.target_encoding import folds_of
from shelfwise.home.release import Metric, Release
from shelfwise.ratings.books import probability
from shelfwise.ratings.model import RatingModel, sample
from shelfwise.settings import Settings

from .book_rows import HELD_OUT_FOLDS, BookRows, inputs_of, with_gaps

# Among one author's works, leaving one's own out makes these lowest for the hits. Left free,
# trees would learn that; it holds for no new book.
RISING = tuple(f"work_track_record:{n}" for n in ("hit_share", "other_ratings", "typical_ratings"))


@dataclass(frozen=True)
class HitEvaluation:
    """A classifier, and what it said of the works of authors it never saw."""

    model: RatingModel
    chances: Array
    outcomes: Array

    def auc(self) -> Metric:
        area = float(roc_auc_score(self.outcomes, self.chances))
        rarer = min(self.outcomes.sum(), (1 - self.outcomes).sum())
        # An upper bound on the standard error (Birnbaum and Klose).
        return Metric(area, float(np.sqrt(area * (1 - area) / rarer)), higher_is_better=True)


def fit_hits(
    release: Release, editions: BookRows, settings: Settings, features: str
) -> HitEvaluation | None:
    """None without both hits and misses to learn from and to measure by.

    Whole authors are held out, since each work's count is in the record of the author's others.
    """
    inputs = replace(inputs_of(release, settings, features, Holds.COUNTS), added=[])
    labels = _hits(editions, settings)
    counted = np.flatnonzero(~np.isnan(labels))
    rows = counted[sample(len(counted), settings.ratings.hit.max_rows)]
    books, labels = editions[rows], labels[rows]
    hidden = _author_folds(release, books.works) < HELD_OUT_FOLDS
    hidden_works = np.flatnonzero(hidden)[np.unique(books.works[hidden], return_index=True)[1]]
    mixed = all(len(set(labels[part])) == 2 for part in (hidden, ~hidden))
    if not (inputs.names and mixed and len(hidden_works) >= MIN_HELD_OUT):
        return None

    matrix = books.inputs(inputs)
    gapped = np.where(np.arange(len(books))[:, None] % 3, matrix, with_gaps(inputs, matrix))
    # Each work weighs one, so that the chances are those of a work and not of an edition.
    training = Examples(gapped, labels, books.shares() ** 2)[~hidden]
    checks = Examples(matrix, labels, np.ones(len(books)))[hidden_works]
    rising = [int(name in RISING) for name in inputs.names]
    model = RatingModel.fit(
        inputs,
        training,
        settings.ratings.hit,
        checks,
        objective="binary",
        monotone_constraints=rising,
    )
    return HitEvaluation(model, probability(model.predict(checks.matrix)), checks.labels)


def _hits(editions: BookRows, settings: Settings) -> Array:
    _, first, work = np.unique(editions.works, return_index=True, return_inverse=True)
    popularity = editions.matrix[first, editions.columns.places["work:ratings_count"]]
    return hits(popularity.astype(float), settings.features)[work]


def _author_folds(release: Release, works: Array) -> Array:
    index = release.index
    authors = index.of_works(works)["author_id"]
    folds = folds_of(index.works.take(works))
    folds[authors != NO_ROW] = folds_of(index.ids["author_id"].take(authors[authors != NO_ROW]))
    return folds
