"""Getting the encoder that `text.model` names, from a folder or from the Hugging Face Hub."""

import os
from contextlib import suppress
from pathlib import Path

from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.progress import say
from shelfwise.text.encoder import NETWORK_FILES, TOKENIZER_FILE, Encoder

_TIMEOUT_SECONDS = 10
_REQUIRED_FILES = f"{TOKENIZER_FILE} and one of {', '.join(NETWORK_FILES)}"


class DownloadError(ShelfwiseError):
    """The hub cannot be reached, or does not give the model."""


def encoder_in(folder: Path) -> Encoder:
    if encoder := Encoder.find(folder):
        return encoder
    raise InputError(f"text.model names {folder}, which must be a folder with {_REQUIRED_FILES}.")


def download_encoder(model: str) -> Encoder:
    """`model` is "owner/name" or "owner/name@revision". A copy in the hub's cache is preferred."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import huggingface_hub as hub
    from huggingface_hub.errors import RemoteEntryNotFoundError

    name, _, revision = model.partition("@")
    cached = hub.try_to_load_from_cache(name, TOKENIZER_FILE, revision=revision or None)
    if isinstance(cached, str) and (encoder := Encoder.find(Path(cached).parent)):
        return encoder
    try:
        for network in NETWORK_FILES:
            with suppress(RemoteEntryNotFoundError):
                # Unlike a download, this is not retried, so an offline build goes on at once.
                url = hub.hf_hub_url(name, network, revision=revision or None)
                size = hub.get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS).size or 0
                say(f"Downloading the text model {model} ({size / 1e6:,.0f} MB)")
                files = (
                    Path(hub.hf_hub_download(name, file, revision=revision or None))
                    for file in (TOKENIZER_FILE, network)
                )
                return Encoder(*files)
    except Exception as error:  # The hub, its HTTP client and its Xet client share no base class.
        reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise DownloadError(reason) from None
    raise DownloadError(f"it needs {_REQUIRED_FILES}")
