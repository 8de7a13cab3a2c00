"""What a release holds for text: a copy of its encoder, and the embeddings of its works."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from shelfwise.arrays import Array
from shelfwise.storage import load, save
from shelfwise.text.encoder import TOKENIZER_FILE, Encoder
from shelfwise.text.vectors import Projection, VectorIndex

FOLDER = "text"
FIELD = "embedding"
"""The one feature of each embedding view."""


@dataclass(frozen=True)
class TextEmbeddings:
    model: str
    """The value of `text.model` from which the encoder came."""
    fingerprint: str
    works: VectorIndex
    """By work row. A removed work has no vector, nor has one that no build had the time for."""
    text_hashes: Array
    """For each code of `works`, the hash of the text that it was computed from."""
    complete_from: int
    """Every work with at least this many readers has a vector, unless it is removed."""
    projection: Projection
    encoder: Encoder

    @classmethod
    def load(cls, artifacts: Path) -> Self | None:
        """From a release's artifacts. None if it was built without a text model."""
        if not (folder := artifacts / FOLDER).exists():
            return None
        return cls(
            **load(dict, folder / "details"),
            works=load(VectorIndex, folder / "works"),
            text_hashes=load(Array, folder / "text_hashes"),
            projection=load(Projection, folder / "projection"),
            encoder=release_encoder(artifacts),
        )

    def save(self, artifacts: Path) -> None:
        """All but the encoder's files."""
        details = {name: getattr(self, name) for name in ("model", "fingerprint", "complete_from")}
        parts = {name: getattr(self, name) for name in ("works", "text_hashes", "projection")}
        save(parts | {"details": details}, artifacts / FOLDER)

    def reduced(self) -> Array:
        """Unit vectors of `text.dimensions` by work row, with zeros for a work that has none."""
        vectors = np.zeros((len(self.works.positions), self.projection.components.shape[1]))
        vectors[self.works.rows] = self.projection.apply(self.works.codes)
        return vectors


def release_encoder(artifacts: Path) -> Encoder:
    """Where a release keeps its copy of the encoder's files."""
    folder = artifacts / FOLDER / "encoder"
    return Encoder(folder / TOKENIZER_FILE, folder / "model.onnx")
