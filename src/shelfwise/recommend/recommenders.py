"""A release's recommenders: which model answers for a name, and the works that it picks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Self

from shelfwise.arrays import NO_ROW
from shelfwise.catalogue.index import CatalogueIndex
from shelfwise.catalogue.reader import Reader
from shelfwise.errors import InputError, ModelUnavailableError, UnknownBookError
from shelfwise.inputs import require_inputs
from shelfwise.recommend.blends import Bestsellers
from shelfwise.recommend.filters import Filters, Wishes
from shelfwise.recommend.lists import Pick, choose
from shelfwise.recommend.model import MODELS, Model
from shelfwise.recommend.models import Models
from shelfwise.recommend.ranker import Ranker, RankerTrees, signal_names
from shelfwise.recommend.shelf import Offer, Stock
from shelfwise.recommend.stored import Stored
from shelfwise.recommend.taste import Taste
from shelfwise.releases.release import Release
from shelfwise.settings.recommendations import RecommendationSettings
from shelfwise.store.source import Features

FOLDER = "recommenders"


@dataclass(frozen=True)
class Verdict(Stored):
    """Which model answers for `ranker`: itself, unless the data were too small for it to win."""

    model: str


@dataclass(frozen=True)
class Recommenders:
    index: CatalogueIndex
    settings: RecommendationSettings
    models: Models
    trees: RankerTrees | None
    best: str

    @classmethod
    def load(cls, release: Release) -> Self:
        folder = release.model(FOLDER)
        if not folder.exists():
            raise ModelUnavailableError("This release has no recommenders. Run `shelfwise build`.")
        trees = RankerTrees.load(folder / "ranker") if (folder / "ranker").exists() else None
        best = Verdict.load(folder / "verdict").model
        loaded = cls(
            release.index, release.settings.recommendations, Models.load(folder), trees, best
        )
        if trees:
            signals = signal_names(loaded.models, loaded.taste(None))
            require_inputs("ranker", trees.columns, [*signals, *release.layout.refs(trees.service)])
        return loaded

    @cached_property
    def stock(self) -> Callable[[Filters], Stock]:
        return lru_cache(maxsize=16)(partial(self.models.shelf.stock, self.index))

    def taste(self, reader: Reader | None) -> Taste:
        return Taste.of(reader or Reader.of(), self.index.rating_scale, self.settings)

    def offer(self, reader: Reader, wishes: Wishes) -> Offer:
        stock = self.stock(wishes.filters)
        return Offer.of(self.models.shelf, stock, reader.works, wishes.series_in_order)

    def work_of(self, book_id: str) -> int:
        book = self.index.books.row(book_id)
        if book == NO_ROW or self.index.removed_books[book]:
            raise UnknownBookError(f"There is no book {book_id!r}. /v1/search finds a book's id.")
        return int(self.index.book_keys["work_id"][book])

    def model(self, asked: str | None, taste: Taste, features: Features) -> tuple[str, Model]:
        """The model that answers, and its name: `popular`, if the reader has liked nothing."""
        name = self.best if asked is None or asked == "ranker" else asked
        built = self.models.by_name()
        if self.trees:
            built["ranker"] = Ranker(self.models, self.trees, self.index, features)
        if name not in MODELS:
            raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
        if name not in built:
            raise ModelUnavailableError(
                f"The catalogue has too few readers for {name}. Use {' or '.join(built)}."
            )
        if name == "popular" or not len(taste.liked):
            return "popular", Bestsellers(self.models)
        return name, built[name]

    def picks(
        self, name: str, model: Model, taste: Taste, wishes: Wishes
    ) -> tuple[str, list[Pick]]:
        """A model's list, filled up by content and popularity; and the first that added to it."""
        chain = [
            (name, model),
            ("content", self.models.content),
            ("popular", Bestsellers(self.models)),
        ]
        picks = choose(self.models, chain, taste, self.offer(taste.reader, wishes), wishes)
        drawn_from = {pick.model for pick in picks}
        return next((link for link, _ in chain if link in drawn_from), name), picks
