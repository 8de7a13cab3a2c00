"""The settings of features and models."""

import re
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

DEFAULT_TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"
NO_TEXT_MODEL = "none"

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
    """Equal ratings counts of at least this on a work's editions are taken as the work's total."""

    settled_count: PositiveInt = 100
    """The fewest ratings for `settled_rating`. An average of fewer leaks a reader's own rating."""

    tag_neighbours: int = Field(default=15, ge=2)
    """UMAP's `n_neighbors`."""

    tag_landmarks: PositiveInt = 10_000
    """A tag map is fitted on at most this many distinct tag sets. The rest are projected."""

    small_tag_map: NonNegativeInt = 600
    """Up to this many tag sets, UMAP's loss is minimised directly, without importing UMAP."""

    hit_share: float = Field(default=0.25, gt=0, lt=1)
    """Hits are this top share of works by ratings count. Ties at the threshold are excluded."""

    hit_above: PositiveFloat | None = None
    """If set, a hit is a work with more ratings than this, whatever share that makes."""

    half_weight_count: PositiveFloat = 8
    """A work's sample weight is n / (n + half_weight_count), where n is its ratings count."""

    prior_works: PositiveFloat = 1
    """Shrinkage of author, series and publisher means to the global mean, in pseudo-works."""

    ridge_penalties: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Overrides the ridge regression's penalty for a kind of token, such as `title_words`."""

    @field_validator("ridge_penalties")
    @classmethod
    def _known_kinds(cls, penalties: dict[str, float]) -> dict[str, float]:
        if unknown := penalties.keys() - RIDGE_PENALTIES.keys():
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(RIDGE_PENALTIES)}")
        return penalties

    def penalty(self, kind: str) -> float:
        return self.ridge_penalties.get(kind, RIDGE_PENALTIES[kind])


class TextSettings(Section):
    """Sentence embeddings of works."""

    model: str = Field(default=DEFAULT_TEXT_MODEL, min_length=1)
    """An ONNX model: a Hugging Face name, with `@revision` if you like; a folder; or "none"."""

    budget_seconds: PositiveFloat = 150
    """The time that a build may spend on embedding, most read works first. Later builds go on."""

    dimensions: PositiveInt = 64
    """The views and the recommenders get this many principal components. Search uses them all."""

    @field_validator("model")
    @classmethod
    def _resolve_folder(cls, model: str) -> str:
        """A folder becomes an absolute path, which tells it from a hub name."""
        if model.lower() == NO_TEXT_MODEL:
            return NO_TEXT_MODEL
        is_hub_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@.+)?", model) and not Path(model).is_dir()
        return model if is_hub_name else str(Path(model).expanduser().resolve())


class BoostingSettings(Section):
    """LightGBM's parameters. The time to predict grows with `trees` times `num_leaves`."""

    trees: PositiveInt = 200
    """The maximum. Early stopping on held-out error may give fewer."""

    num_leaves: int = Field(default=12, ge=2, le=64)
    learning_rate: PositiveFloat = 0.05
    min_data_in_leaf: PositiveInt = 60
    feature_fraction: float = Field(default=0.5, gt=0, le=1)
    lambda_l2: float = Field(default=20, ge=0)

    max_rows: PositiveInt = 100_000
    """The trees train on a sample of at most this many books or ratings. Features use all rows."""


class HitBoostingSettings(BoostingSettings):
    trees: PositiveInt = 100
    learning_rate: PositiveFloat = 0.08


class ReaderBoostingSettings(BoostingSettings):
    trees: PositiveInt = 300
    num_leaves: int = Field(default=31, ge=2, le=64)
    learning_rate: PositiveFloat = 0.06
    feature_fraction: float = Field(default=0.3, gt=0, le=1)
    min_data_in_leaf: PositiveInt = 200
    max_rows: PositiveInt = 400_000


class BiasPenalties(Section):
    """L2 penalties of the bias model. Each shrinks its biases to zero, in pseudo-ratings."""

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
    """The book models' inputs: feature services, views or view:feature, separated by commas."""

    added_features: tuple[str, ...] = tuple(
        f"book_precedents:{part}_score"
        for part in ("people", "publisher", "title", "tags", "edition")
    )
    """Features in rating points. The estimate starts from a weighted sum of them."""

    estimate_weight: PositiveFloat | None = None
    """The estimate's weight, in ratings, when averaged with a work's own ratings. Unset: fitted."""

    interval: float = Field(default=0.8, gt=0, lt=1)
    """The target coverage of the prediction interval from `low` to `high`."""

    book: BoostingSettings = BoostingSettings()
    hit: HitBoostingSettings = HitBoostingSettings()
    reader: ReaderBoostingSettings = ReaderBoostingSettings()
    bias_penalties: BiasPenalties = BiasPenalties()


class UserKnnSettings(Section):
    neighbours: PositiveInt = 100

    min_ratings_per_reader: PositiveInt = 1
    """Readers with fewer works are not used as neighbours. 100 is common on Book-Crossing."""

    min_ratings_per_book: PositiveInt = 1
    """Works with fewer readers are left out. 100 is common on Book-Crossing."""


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
    """The limit on events times epochs. Larger data sets get fewer epochs."""

    min_readers: PositiveInt = 3
    """A work with fewer readers has no id embedding, only those of its author and tags."""


class RankerSettings(Section):
    feature_service: str = "ranker"
    """The Feast feature service whose features join the candidates' scores."""

    trees: PositiveInt = 300
    leaves: int = Field(31, ge=2, le=64)
    learning_rate: PositiveFloat = 0.08

    held_out_share: float = Field(0.2, gt=0, lt=1)
    """The share of events that become labels. With times, it places the middle cut-off."""

    max_readers: PositiveInt = 30_000
    """The most readers whose events are held out. Training time grows with it."""

    min_readers: PositiveInt = 200
    """With fewer training readers, the best simpler model is served instead."""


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
    """The half-life of an event's weight in popularity, if events have times."""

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
