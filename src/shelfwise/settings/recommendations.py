from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from shelfwise.settings.section import Section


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


class RecommendationSettings(Section):
    """The recommenders."""

    dislike_below: float = Field(0.4, ge=0, le=1)
    """A rating in this lowest share of the scale is a dislike: 1 or 2 of 5, up to 4 of 10."""

    half_life_days: PositiveFloat = 365.0
    """Where events have times, one this much older counts half towards popularity."""

    popular_by: Literal["readers", "rating_sum"] = "readers"
    """What `popular` ranks by: each work's distinct readers, or the sum of their ratings."""

    user_knn: UserKnnSettings = UserKnnSettings()
    item_item: ItemItemSettings = ItemItemSettings()
    lightfm: LightfmSettings = LightfmSettings()
    ranker: RankerSettings = RankerSettings()
