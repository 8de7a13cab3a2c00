"""Getting the encoder that `text.model` names, from a folder or from the Hugging Face Hub."""

import os
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.progress import progress_bar
from shelfwise.text.encoder import NETWORK_FILES, TOKENIZER_FILE, Encoder

_MAX_TIMEOUT_SECONDS = 120


class DownloadError(ShelfwiseError):
    """The hub cannot be reached, or does not give the model."""


def encoder_in(folder: Path) -> Encoder:
    if encoder := Encoder.find(folder):
        return encoder
    raise InputError(
        f"text.model names {folder}, which must be a folder with {TOKENIZER_FILE} and one of "
        f"{', '.join(NETWORK_FILES)}."
    )


def download_encoder(model: str) -> Encoder:
    """`model` is "owner/name" or "owner/name@revision". A copy in the hub's cache is preferred."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import huggingface_hub as hub

    name, _, suffix = model.partition("@")
    revision = suffix or None
    cached = hub.try_to_load_from_cache(name, TOKENIZER_FILE, revision=revision)
    if isinstance(cached, str) and (encoder := Encoder.find(Path(cached).parent)):
        return encoder
    try:
        network, size = _find_network(name, revision)
        download = partial(hub.hf_hub_download, name, revision=revision)
        tokenizer_file = download(TOKENIZER_FILE, tqdm_class=_tqdm_class(lambda _: None))
        with progress_bar(f"Downloading {model} ({size / 1e6:,.0f} MB)", size) as advance:
            network_file = download(network, tqdm_class=_tqdm_class(advance))
    except Exception as error:  # The hub, its HTTP client and its Xet client share no base class.
        reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise DownloadError(reason) from None
    return Encoder(Path(tokenizer_file), Path(network_file))


def _find_network(name: str, revision: str | None) -> tuple[str, int]:
    """Its file name and size. Unlike a download this is not retried, so it fails soon offline."""
    import huggingface_hub as hub

    timeout = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)  # 10 unless it is set
    for file in NETWORK_FILES:
        url = hub.hf_hub_url(name, file, revision=revision)
        try:
            return file, hub.get_hf_file_metadata(url, timeout=timeout).size or 1
        except hub.errors.HfHubHTTPError as error:
            if error.response.status_code != HTTPStatus.NOT_FOUND:
                raise
    raise DownloadError(f"the hub has none of {', '.join(NETWORK_FILES)} under that name")


def _tqdm_class(advance: Callable[[int], None]) -> Any:
    """A tqdm class that prints nothing, and passes its updates to `advance`."""
    from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]

    class Forwarding(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            advance(int(n or 0))

    return Forwarding
