"""A sentence encoder: a tokenizer and an ONNX transformer, whose token vectors are mean-pooled."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from shelfwise.arrays import Array, norm

if TYPE_CHECKING:
    from onnxruntime import InferenceSession  # type: ignore[import-untyped]
    from tokenizers import CompiledTokenizer

TOKENIZER_FILE = "tokenizer.json"
NETWORK_FILES = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
"""Where a model's repository or folder may have its network, in order of preference."""

MAX_TOKENS = 128
_METHOD = f"mean of at most {MAX_TOKENS} tokens, one text a batch"
"""Part of the fingerprint. Change it with anything in `Encoder` that changes the vectors."""


@dataclass(frozen=True)
class Encoder:
    """It loads its files at first use, and may then be called from several threads."""

    tokenizer_file: Path
    network_file: Path

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """None if the folder lacks a tokenizer or a network."""
        networks = [folder / name for name in NETWORK_FILES if (folder / name).is_file()]
        tokenizer = folder / TOKENIZER_FILE
        return cls(tokenizer, networks[0]) if networks and tokenizer.is_file() else None

    def fingerprint(self) -> str:
        """A hash of all that decides a text's vector. Only equal fingerprints' vectors compare."""
        digest = hashlib.sha256(_METHOD.encode())
        for file in (self.tokenizer_file, self.network_file):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()[:16]

    def encode(self, texts: Sequence[str]) -> Array:
        """Unit vectors of shape (len(texts), dimensions), in float32, computed on one thread.

        Each text is a batch of its own. A quantized network scales its activations by batch, so a
        vector would otherwise depend on the other texts. On a CPU, batching saves little.
        """
        return np.array([self._encode(text) for text in texts], np.float32)

    def token_count(self, word: str) -> int:
        """Into how many subword tokens a word is split. One means that the model knows it."""
        return len(self._tokenizer.encode(word).ids) - len(self._tokenizer.encode("").ids)

    def _encode(self, text: str) -> Array:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        output = self._session.run(None, {name: inputs[name] for name in self._input_names})[0]
        total: Array = output.reshape(-1, output.shape[-1]).sum(axis=0)
        return total / norm(total)

    @cached_property
    def _tokenizer(self) -> CompiledTokenizer:
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(self.tokenizer_file))
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        return tokenizer.compile()

    @cached_property
    def _session(self) -> InferenceSession:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.network_file, options, ["CPUExecutionProvider"])

    @cached_property
    def _input_names(self) -> list[str]:
        return [node.name for node in self._session.get_inputs()]
