import shutil

import pytest

from shelfwise.settings.models import DEFAULT_TEXT_MODEL
from shelfwise.text.download import download_encoder


@pytest.fixture(scope="session")
def encoder():
    """The default model, which is then in the hub's cache for every build."""
    return download_encoder(DEFAULT_TEXT_MODEL)


@pytest.fixture
def model_folder(encoder, tmp_path):
    (folder := tmp_path / "model").mkdir()
    shutil.copyfile(encoder.tokenizer_file, folder / "tokenizer.json")
    shutil.copyfile(encoder.network_file, folder / "model.onnx")
    return folder
