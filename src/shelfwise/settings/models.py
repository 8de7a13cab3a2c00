"""The settings of features and models."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from shelfwise.settings.sections import Section

RIDGE_PENALTIES = {
    "author": 3.0,
    "series": 2.0,
    "publisher": 50.0,
    "author_publisher": 6.0,
    "namesake": 6.0,
    "contributors": 2.0,
    "title_words": 5.0,
    "publisher_words": 10.0,
    "publisher_length": 6.0,
    "imprints": 15.0,
    "tags": 8.0,
    "tag_words": 5.0,
    "length": 5.0,
    "period": 10.0,
    "language": 10.0,
}


class FeatureSettings(Section):
    """How features are computed."""

    repeated_count: PositiveInt = 50
    """Editions of one work with the same ratings count, this high or higher, repeat its total."""

    settled_count: PositiveInt = 100
    """From this many ratings on, a source's average no longer betrays one reader's rating."""

    tag_neighbours: int = Field(default=15, ge=2)
    """UMAP's `n_neighbors`."""

    tag_landmarks: PositiveInt = 10_000
    """A tag map is fitted on at most this many distinct tag sets. The rest are placed on it."""

    small_tag_map: NonNegativeInt = 600
    """Up to this many tag sets, UMAP's loss is minimised directly, without importing UMAP."""

    hit_share: float = Field(default=0.25, gt=0, lt=1)
    """Hits are this top share of works by ratings count. Works that tie at the edge are not."""

    hit_above: PositiveFloat | None = None
    """If set, a hit is a work with more ratings than this, whatever share that makes."""

    half_weight_count: PositiveFloat = 8
    """A work with this many ratings teaches half as much as one with very many."""

    prior_works: PositiveFloat = 1
    """An author's, series' or publisher's mean is drawn to the overall one, as by so many works."""

    ridge_penalties: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Replaces the ridge regression's penalty for a kind of trait, such as `title_words`."""

    @field_validator("ridge_penalties")
    @classmethod
    def _known_kinds(cls, penalties: dict[str, float]) -> dict[str, float]:
        if unknown := penalties.keys() - RIDGE_PENALTIES.keys():
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(RIDGE_PENALTIES)}")
        return penalties

    def penalty(self, kind: str) -> float:
        return self.ridge_penalties.get(kind, RIDGE_PENALTIES[kind])


class Boosting(Section):
    """LightGBM's parameters. The time to predict grows with `trees` times `num_leaves`."""

    trees: PositiveInt = 200
    """At most. Training stops where held-out error stops falling."""

    num_leaves: int = Field(default=12, ge=2, le=64)
    learning_rate: PositiveFloat = 0.05
    min_data_in_leaf: PositiveInt = 60
    feature_fraction: float = Field(default=0.5, gt=0, le=1)
    lambda_l2: float = Field(default=20, ge=0)

    max_rows: PositiveInt = 100_000
    """Of more books or ratings than this, the trees learn from a sample. Features use them all."""


class HitBoosting(Boosting):
    trees: PositiveInt = 100
    learning_rate: PositiveFloat = 0.08


class ReaderBoosting(Boosting):
    trees: PositiveInt = 300
    num_leaves: int = Field(default=31, ge=2, le=64)
    learning_rate: PositiveFloat = 0.06
    feature_fraction: float = Field(default=0.3, gt=0, le=1)
    min_data_in_leaf: PositiveInt = 200
    max_rows: PositiveInt = 400_000


class BiasPenalties(Section):
    """Each bias is drawn towards zero as by this many ordinary ratings."""

    reader: PositiveFloat = 2.5
    work: PositiveFloat = 16
    author: PositiveFloat = 16
    series: PositiveFloat = 30
    publisher: PositiveFloat = 60
    imprint: PositiveFloat = 100
    period: PositiveFloat = 300
    word: PositiveFloat = 30


class RatingSettings(Section):
    """The models of a book's and a reader's rating."""

    features: str = "book_rating"
    """What the book models see: feature services, views or view:feature, separated by commas."""

    added_features: tuple[str, ...] = tuple(
        f"book_precedents:{part}_score"
        for part in ("people", "publisher", "title", "tags", "edition")
    )
    """Features in rating points. The estimate starts from a weighted sum of them."""

    estimate_weight: PositiveFloat | None = None
    """Against a work's own ratings, the model's estimate counts as this many. Unset: fitted."""

    interval: float = Field(default=0.8, gt=0, lt=1)
    """The share of works that `low` to `high` is to cover."""

    book: Boosting = Boosting()
    hit: HitBoosting = HitBoosting()
    reader: ReaderBoosting = ReaderBoosting()
    bias_penalties: BiasPenalties = BiasPenalties()


class UserKnnSettings(Section):
    neighbours: PositiveInt = 100

    min_ratings_per_reader: PositiveInt = 1
    """Readers with fewer works are nobody's neighbours. The classic Book-Crossing recipe is 100."""

    min_ratings_per_book: PositiveInt = 1
    """Works with fewer readers are left out. The classic Book-Crossing recipe is 100."""


class ItemItemSettings(Section):
    head: PositiveInt = 8000
    """How many of the most read works EASE covers. Training takes 4 x head x head bytes."""

    regularisation: PositiveFloat = 250.0

    neighbours: PositiveInt = 50
    """Nearest works kept for each work, in the head or not."""


class LightfmSettings(Section):
    factors: PositiveInt = 64
    epochs: PositiveInt = 15
    learning_rate: PositiveFloat = 0.05

    max_updates: PositiveInt = 30_000_000
    """Events times epochs. Millions of events get fewer epochs, and need fewer."""

    min_readers: PositiveInt = 3
    """A work with fewer has no vector of its own, only its author's and its tags'."""


class RankerSettings(Section):
    feature_service: str = "ranker"
    """The Feast feature service whose features join the candidates' scores."""

    trees: PositiveInt = 300
    leaves: int = Field(31, ge=2, le=64)
    learning_rate: PositiveFloat = 0.08

    held_out_share: float = Field(0.2, gt=0, lt=1)
    """The share of events that become labels: the latest ones, where there are times."""

    max_readers: PositiveInt = 30_000
    """The most readers whose events are held out. Training time grows with it."""

    min_readers: PositiveInt = 200
    """With fewer readers to learn from, the best simpler model is served instead."""


class ModelSettings(Section):
    """A recommender of your own: `[recommendations.models.NAME]`."""

    model_config = ConfigDict(serialize_by_alias=True)

    class_path: str = Field(alias="class", pattern=r"^[\w.]+:\w+$")
    """The class, as "package.module:Class"."""

    folder: Annotated[Path, AfterValidator(Path.resolve)] = Field(default_factory=Path.cwd)
    """Where its module is looked for if it is not installed. By default, the working folder."""

    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for its `fit`."""

    ranker: bool = False
    """Whether the ranker takes candidates and scores from it."""

    served: bool = True
    """Whether a request may name it as its `model`."""


class RecommendationSettings(Section):
    """The recommenders."""

    dislike_below: float = Field(0.4, ge=0, le=1)
    """A rating in this lowest share of the scale is a dislike: 1 or 2 of 5, up to 4 of 10."""

    half_life_days: PositiveFloat = 365.0
    """Where events have times, one this much older counts half towards popularity."""

    popular_by: Literal["readers", "rating_sum"] = "readers"
    """What `popular` ranks by: each work's distinct readers, or the sum of their ratings."""

    models: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$")], ModelSettings] = Field(
        default_factory=dict
    )
    """Your own recommenders, as in `[recommendations.models.als] class = "my_als:Als"`."""

    user_knn: UserKnnSettings = UserKnnSettings()
    item_item: ItemItemSettings = ItemItemSettings()
    lightfm: LightfmSettings = LightfmSettings()
    ranker: RankerSettings = RankerSettings()
