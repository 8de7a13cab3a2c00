from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from shelfwise.settings.section import Section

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
