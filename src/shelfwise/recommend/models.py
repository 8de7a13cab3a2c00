"""The five simple models of a release, the shelf that they draw from, and the ranker's counts."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from shelfwise.recommend.content import Content
from shelfwise.recommend.factors import Factors
from shelfwise.recommend.item_item import ItemItem
from shelfwise.recommend.kin import Following
from shelfwise.recommend.model import Model
from shelfwise.recommend.popular import Popular
from shelfwise.recommend.shelf import Shelf
from shelfwise.recommend.user_knn import Crowd, UserKnn


@dataclass(frozen=True)
class Models:
    """Those that learn from readers are None where the catalogue has too few."""

    shelf: Shelf
    popular: Popular
    content: Content
    crowd: Crowd
    following: Following
    user_knn: UserKnn | None
    item_item: ItemItem | None
    lightfm: Factors | None

    def save(self, folder: Path) -> None:
        for field in fields(self):
            if (part := getattr(self, field.name)) is not None:
                part.save(folder / field.name)

    @classmethod
    def load(cls, folder: Path) -> Self:
        user_knn, item_item, lightfm = (folder / n for n in ("user_knn", "item_item", "lightfm"))
        return cls(
            Shelf.load(folder / "shelf"),
            Popular.load(folder / "popular"),
            Content.load(folder / "content"),
            Crowd.load(folder / "crowd"),
            Following.load(folder / "following"),
            UserKnn.load(user_knn) if user_knn.exists() else None,
            ItemItem.load(item_item) if item_item.exists() else None,
            Factors.load(lightfm) if lightfm.exists() else None,
        )

    @property
    def can_rank(self) -> bool:
        return bool(self.item_item and self.lightfm)

    def by_name(self) -> dict[str, Model]:
        named: dict[str, Model | None] = {
            "popular": self.popular,
            "user-knn": self.user_knn,
            "item-item": self.item_item,
            "lightfm": self.lightfm,
            "content": self.content,
        }
        return {name: model for name, model in named.items() if model is not None}
