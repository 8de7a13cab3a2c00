"""Embedding a draft's works: choosing the encoder, reusing vectors, and keeping to the budget."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import batched
from pathlib import Path

import numpy as np

from shelfwise.arrays import NO_ROW, Array, text_hashes
from shelfwise.atomic import replacing
from shelfwise.catalogue.interactions import Interactions, Popularity
from shelfwise.errors import InputError
from shelfwise.features.embeddings import FOLDER, TextEmbeddings, release_encoder
from shelfwise.features.text import work_texts
from shelfwise.home.folder import Home
from shelfwise.home.release import Release, damaged_files, link_tree
from shelfwise.progress import progress_bar, say
from shelfwise.settings.models import NO_TEXT_MODEL, TextSettings
from shelfwise.text.download import DownloadError, download_encoder, encoder_in
from shelfwise.text.encoder import Encoder
from shelfwise.text.vectors import Projection, VectorIndex, quantize

_TEXTS_PER_THREAD = 32
"""The clock is read after each thread has encoded this many texts."""
_SETTLED_ROWS = 2000
"""A projection that was fitted on this many vectors is kept for as long as the encoder is."""

Codes = dict[int, Array]
"""Quantized vectors by the hash of their text."""


def embed_works(
    draft: Release, parent: Release | None, settings: TextSettings, *, refit: bool
) -> None:
    """Save the encoder and the works' vectors in the draft's artifacts, if there is an encoder.

    Without `refit`, the encoder stays the one whose vectors the current models were trained on.
    """
    previous = _intact_embeddings(parent) if parent else None
    works = draft.catalogue().works
    if works.removed.all() or not (chosen := _choose_encoder(settings.model, previous, refit)):
        return
    model, encoder = chosen
    fingerprint, dimensions = encoder.fingerprint(), _dimensions(model, encoder)
    if previous and previous.fingerprint != fingerprint:
        previous = None
    _copy_encoder(encoder, previous, draft)

    texts, readers, order = work_texts(draft.catalogue()), *_most_read_first(draft)
    order = order[~works.removed.to_numpy(bool)[order]]
    hashes = text_hashes(texts)
    wanted = dict(zip(hashes[order].tolist(), (texts[work] for work in order), strict=True))
    released = _by_hash(previous.text_hashes, previous.works.codes) if previous else {}
    cache = Home(draft.home).embedding_cache / f"{fingerprint}.npy"
    codes, pending = _encode_missing(encoder, wanted, released, cache, settings.budget_seconds)

    if parent and previous and len(pending):
        # A work whose text has changed keeps its vector until a build has time for the new text.
        rows = draft.index.map_works_from(parent.index)[previous.works.rows]
        is_stale = (rows != NO_ROW) & np.isin(hashes[rows], pending)
        hashes[rows[is_stale]] = previous.text_hashes[is_stale]
    has_vector = np.array([key in codes for key in hashes[order].tolist()])
    embedded = np.sort(order[has_vector])
    matrix = np.array([codes[key] for key in hashes[embedded].tolist()]).reshape(-1, dimensions)
    index = VectorIndex.of(matrix, embedded, len(works))
    complete_from = int(readers[order[~has_vector]].max(initial=-1)) + 1
    projection = _projection(matrix, previous, settings.dimensions, refit)
    TextEmbeddings(
        model, fingerprint, index, hashes[index.rows], complete_from, projection, encoder
    ).save(draft.artifacts)


def _projection(
    codes: Array, previous: TextEmbeddings | None, dimensions: int, refit: bool
) -> Projection:
    """The parent's where possible, as a new one changes every row of the embedding views."""
    if previous and (kept := previous.projection):
        has_size = kept.components.shape[1] == min(dimensions, codes.shape[1])
        if not refit or (has_size and kept.fitted_rows >= _SETTLED_ROWS):
            return kept
    return Projection.fit(codes, dimensions)


def _intact_embeddings(release: Release) -> TextEmbeddings | None:
    if any(file.startswith(f"artifacts/{FOLDER}/") for file in damaged_files(release.path)):
        return None
    return TextEmbeddings.load(release.artifacts)


def _choose_encoder(
    model: str, previous: TextEmbeddings | None, refit: bool
) -> tuple[str, Encoder] | None:
    """The model's name and its files. A hub model that the parent has is never fetched again."""
    if previous and not refit:
        if previous.model != model:
            say(f"The text model stays {previous.model} until a build trains the models.")
        return previous.model, previous.encoder
    if model == NO_TEXT_MODEL:
        return None
    if Path(model).is_absolute():
        return model, encoder_in(Path(model))
    if previous and previous.model == model:
        return model, previous.encoder
    try:
        return model, download_encoder(model)
    except DownloadError as error:
        say(
            f"The text model {model} cannot be downloaded: {error}. This build goes on with "
            f"{previous.model if previous else 'words alone'}. Set text.model to a folder that "
            f'holds the model, or to "{NO_TEXT_MODEL}".'
        )
        return (previous.model, previous.encoder) if previous else None


def _dimensions(model: str, encoder: Encoder) -> int:
    """The length of the encoder's vectors. Raises InputError if it cannot encode a text."""
    try:
        return int(encoder.encode(["A book"]).shape[1])
    except Exception as error:  # onnxruntime's errors derive from Exception itself.
        raise InputError(
            f"The text model {model} cannot encode a text ({error}). Set text.model to the ONNX "
            "export of a sentence-transformers model."
        ) from None


def _copy_encoder(encoder: Encoder, same: TextEmbeddings | None, draft: Release) -> None:
    """Releases share the files through hard links. A user's files are copied: they may change."""
    target = release_encoder(draft.artifacts)
    if same:
        link_tree(same.encoder.network_file.parent, target.network_file.parent)
    else:
        target.network_file.parent.mkdir(parents=True)
        shutil.copyfile(encoder.network_file, target.network_file)
        shutil.copyfile(encoder.tokenizer_file, target.tokenizer_file)


def _most_read_first(draft: Release) -> tuple[Array, Array]:
    """Each work's readers, and all work rows by descending readers, ratings count and year."""
    catalogue, index = draft.catalogue(), draft.index
    popularity = Popularity.of(catalogue, index, Interactions.of(catalogue.events, index))
    years = catalogue.works.year.to_numpy(float)
    return popularity.readers, np.lexsort((-years, -popularity.ratings_count, -popularity.readers))


def _encode_missing(
    encoder: Encoder, texts: dict[int, str], released: Codes, cache: Path, seconds: float
) -> tuple[Codes, Array]:
    """All known codes, and the hashes of those `texts` that the budget left without one.

    The cache keeps the codes that the current release lacks, so that none is computed again after
    a build that was interrupted, refused or rolled back.
    """
    codes = _read_cache(cache) | released
    missing = [key for key in texts if key not in codes]
    started, done = time.perf_counter(), 0
    try:
        encoded = _encode_within(encoder, [texts[key] for key in missing], seconds)
        for done, code in enumerate(encoded, 1):
            codes[missing[done - 1]] = code
    finally:
        if done:
            _write_cache(cache, {k: codes[k] for k in texts if k in codes and k not in released})
    message = f"Embedded {done:,} texts in {time.perf_counter() - started:.0f} s"
    say(f"{message}, and reused {len(texts) - len(missing):,}.")
    if left := len(missing) - done:
        say(
            f"The {left:,} least read are left for later builds. text.budget_seconds sets the time."
        )
    return codes, np.array(missing[done:], np.uint64)


def _encode_within(encoder: Encoder, texts: Sequence[str], seconds: float) -> Iterator[Array]:
    """The codes of as many of the first texts as the time allows, on every core."""
    if not texts:
        return
    threads, deadline = os.process_cpu_count() or 1, time.monotonic() + seconds
    with ThreadPoolExecutor(threads) as pool, progress_bar("Embedding", len(texts)) as advance:
        for batch in batched(texts, threads * _TEXTS_PER_THREAD):
            yield from quantize(np.vstack(list(pool.map(encoder.encode, batched(batch, 1)))))
            advance(len(batch))
            if time.monotonic() > deadline:
                return


def _by_hash(hashes: Array, codes: Array) -> Codes:
    return dict(zip(hashes.tolist(), codes, strict=True))


def _read_cache(file: Path) -> Codes:
    """Empty if the file is absent or truncated."""
    with suppress(FileNotFoundError, ValueError, EOFError):
        records = np.load(file)
        return _by_hash(records["hash"], records["code"])
    return {}


def _write_cache(file: Path, codes: Codes) -> None:
    matrix = np.array(list(codes.values()))
    records = np.empty(len(codes), [("hash", np.uint64), ("code", np.int8, matrix.shape[1])])
    records["hash"], records["code"] = np.fromiter(codes, np.uint64), matrix
    file.parent.mkdir(exist_ok=True)
    with replacing(file) as partial, partial.open("wb") as content:
        np.save(content, records)
