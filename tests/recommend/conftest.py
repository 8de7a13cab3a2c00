import pandas as pd
import pytest

import planted_library
from running import build
from shelfwise.settings import Settings
from shelfwise.store.snapshot import open_snapshot


@pytest.fixture(scope="session")
def library_settings(tmp_path_factory, redis_url):
    source = tmp_path_factory.mktemp("library")
    for name in ("books", "ratings", "readers"):
        pd.DataFrame(getattr(planted_library, name)()).to_csv(source / f"{name}.csv", index=False)
    settings = Settings(home=tmp_path_factory.mktemp("home"), redis_url=redis_url)
    build(settings, [str(source)])
    return settings


@pytest.fixture(scope="session")
def library(library_settings):
    with open_snapshot(library_settings) as snapshot:
        yield snapshot
