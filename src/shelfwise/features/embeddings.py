"""What a release holds for text: a copy of its encoder, and the embeddings of its works."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from shelfwise.arrays import Array
from shelfwise.storage import load, save
from shelfwise.text.encoder import TOKENIZER_FILE, Encoder
from shelfwise.text.vectors import VectorIndex

FOLDER = "text"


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
            encoder=release_encoder(artifacts),
        )

    def save(self, artifacts: Path) -> None:
        """All but the encoder's files."""
        details = {name: getattr(self, name) for name in ("model", "fingerprint", "complete_from")}
        parts = {"details": details, "works": self.works, "text_hashes": self.text_hashes}
        save(parts, artifacts / FOLDER)


def release_encoder(artifacts: Path) -> Encoder:
    """Where a release keeps its copy of the encoder's files."""
    folder = artifacts / FOLDER / "encoder"
    return Encoder(folder / TOKENIZER_FILE, folder / "model.onnx")
