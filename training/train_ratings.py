"""Train, keep and evaluate the rating models: of a book, of hits, and of a reader's rating."""

from book_rating_data import Editions
from book_rating_fit import fit_rating
from hit_rating_fit import fit_hits
from rating_experiments import evaluate, names
from rating_trees import ENOUGH_HELD_OUT, rmse
from reader_rating_fit import Shelves, can_learn, fit_reader_model
from shelfwise.arrays import Array
from shelfwise.ratings import books, readers
from shelfwise.ratings.model import Model
from shelfwise.releases.outcome import Outcome
from shelfwise.releases.release import Release, link_tree
from shelfwise.settings import Settings
from shelfwise.store.offline import HistoricalFeatures
from shelfwise.store.source import Features

__all__ = ["carry_over", "evaluate", "forget", "names", "train"]


def train(release: Release, settings: Settings) -> Outcome:
    offline = HistoricalFeatures(release)
    return _train_books(release, offline, settings) + _train_readers(release, offline, settings)


def carry_over(parent: Release, release: Release, settings: Settings) -> list[str]:
    """The trees name no book, so they are kept as they are. Biases are fitted again."""
    if parent.model(books.FOLDER).exists():
        link_tree(parent.model(books.FOLDER), release.model(books.FOLDER))
        books.BookRater.load(release)  # It refuses features that the trees cannot use.
    if parent.model(readers.FOLDER).exists():
        if not can_learn(shelves := Shelves.of(release)):
            return [readers.FOLDER]
        model = Model.load(parent.model(readers.FOLDER) / "model")
        shelves.rater(model, settings).save(release.model(readers.FOLDER))
        readers.ReaderRater.load(release)
    return []


def forget(release: Release, reader_rows: Array) -> None:
    """These models hold nothing on a reader: each request brings that reader's history."""


def _train_books(release: Release, offline: Features, settings: Settings) -> Outcome:
    features = settings.ratings.features
    editions = Editions.of(release, offline, features)
    ratings = editions.rated().one_per_work().ratings
    if len(ratings) < 2:
        return Outcome(notes=["No model of a book's rating: fewer than two works are rated."])
    model, intervals, estimate_weight, outcome = fit_rating(release, editions, settings)
    hits = fit_hits(release, editions, settings, features)
    books.BookRater(
        features=features,
        columns=editions.columns,
        rating=model,
        hit=hits.model if hits else None,
        intervals=intervals,
        limits=(float(ratings.min()), float(ratings.max())),
        estimate_weight=estimate_weight,
    ).save(release.model(books.FOLDER))
    outcome += Outcome(models={books.FOLDER: bool(outcome.metrics)})
    if hits is None:
        note = "No hit_probability: too few works have ratings counts that tell hits from the rest."
        return outcome + Outcome(notes=[note])
    return outcome + Outcome({"hit_auc": hits.auc()}, models={"hit_probability": True})


def _train_readers(release: Release, offline: Features, settings: Settings) -> Outcome:
    shelves = Shelves.of(release)
    if not can_learn(shelves):
        return Outcome(notes=["No model of a reader's rating: too few events have a rating."])
    model, held_out = fit_reader_model(release, offline, shelves, settings)
    shelves.rater(model, settings).save(release.model(readers.FOLDER))
    if len(held_out) < ENOUGH_HELD_OUT:
        note = "Too few ratings to hold any out: readers' ratings are unmeasured."
        return Outcome(notes=[note], models={readers.FOLDER: False})
    errors = held_out.labels - model.predict(held_out.matrix)
    return Outcome({"reader_rmse": rmse(errors)}, models={readers.FOLDER: True})
