"""Train, carry over and evaluate the models of a book's rating, hits and a reader's rating."""

from shelfwise.boosting import MIN_HELD_OUT
from shelfwise.home.release import Release, TrainingResult, link_tree
from shelfwise.ratings import books, readers
from shelfwise.ratings.model import RatingModel, rmse
from shelfwise.settings import Settings
from shelfwise.storage import load, save
from shelfwise.store.definitions import Definitions
from shelfwise.store.interfaces import Features
from shelfwise.store.offline import HistoricalFeatures

from .book_rating import fit_rating
from .book_rows import BookRows
from .hit_probability import fit_hits
from .rating_evaluation import evaluate, names
from .reader_rating import RatingData, fit_reader_model

__all__ = ["carry_over", "evaluate", "names", "train"]


def train(release: Release, settings: Settings, definitions: Definitions) -> TrainingResult:
    offline = HistoricalFeatures(release)
    result = _train_books(release, offline, settings, definitions)
    return result + _train_readers(release, offline, settings)


def carry_over(parent: Release, release: Release, settings: Settings) -> list[str]:
    """The trees depend on no row numbers, so they are reused. The bias model is fitted again."""
    if parent.model(books.FOLDER).exists():
        link_tree(parent.model(books.FOLDER), release.model(books.FOLDER))
        books.BookRater.load(release)  # Raises if the release lacks one of the model's inputs.
    if parent.model(readers.FOLDER).exists():
        if not (data := RatingData.of(release)).can_train():
            return [readers.FOLDER]
        model = load(RatingModel, parent.model(readers.FOLDER) / "model")
        save(data.rater(model, settings), release.model(readers.FOLDER))
        readers.ReaderRater.load(release)
    return []


def _train_books(
    release: Release, offline: Features, settings: Settings, definitions: Definitions
) -> TrainingResult:
    features = settings.ratings.features
    editions = BookRows.of(release, offline, features)
    ratings = editions.rated().one_per_work().ratings
    if len(ratings) < 2:
        note = "No model of a book's rating: fewer than two works are rated."
        return TrainingResult(notes=[note])
    model, intervals, estimate_weight, result = fit_rating(release, editions, settings, definitions)
    hits = fit_hits(release, editions, settings, features)
    rater = books.BookRater(
        features=features,
        columns=editions.columns,
        rating=model,
        hit=hits.model if hits else None,
        intervals=intervals,
        limits=(float(ratings.min()), float(ratings.max())),
        estimate_weight=estimate_weight,
    )
    save(rater, release.model(books.FOLDER))
    if hits is None:
        note = "No hit_probability: too few works have ratings counts that tell hits from the rest."
        return result + TrainingResult(notes=[note])
    return result + TrainingResult({"hit_auc": hits.auc()}, models={"hit_probability": True})


def _train_readers(release: Release, offline: Features, settings: Settings) -> TrainingResult:
    data = RatingData.of(release)
    if not data.can_train():
        note = "No model of a reader's rating: too few events have a rating."
        return TrainingResult(notes=[note])
    model, held_out = fit_reader_model(release, offline, data, settings)
    save(data.rater(model, settings), release.model(readers.FOLDER))
    if len(held_out) < MIN_HELD_OUT:
        note = "Too few ratings to hold any out: readers' ratings are unmeasured."
        return TrainingResult(notes=[note], models={readers.FOLDER: False})
    errors = held_out.labels - model.predict(held_out.matrix)
    return TrainingResult({"reader_rmse": rmse(errors)}, models={readers.FOLDER: True})
