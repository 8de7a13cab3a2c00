from pydantic import Field, PositiveFloat, PositiveInt

from shelfwise.settings.section import Section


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
