import pytest

import search_catalogue
from running import build, write_rows
from shelfwise.settings import Settings
from shelfwise.settings.models import TextSettings
from shelfwise.store.snapshot import open_snapshot


def _built(folder, redis_url, **overrides):
    settings = Settings(home=folder / "home", redis_url=redis_url, **overrides)
    build(settings, [write_rows(folder / "books.csv", search_catalogue.books())])
    return open_snapshot(settings)


@pytest.fixture(scope="session")
def shop(tmp_path_factory, redis_url):
    """Without a text model."""
    with _built(tmp_path_factory.mktemp("shop"), redis_url) as snapshot:
        yield snapshot


@pytest.fixture(scope="session")
def shop_with_embeddings(tmp_path_factory, redis_url):
    with _built(tmp_path_factory.mktemp("shop"), redis_url, text=TextSettings()) as snapshot:
        yield snapshot
