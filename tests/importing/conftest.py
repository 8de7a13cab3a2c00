import itertools

import pandas as pd
import pytest

from shelfwise.catalogue.tables import SCHEMAS
from shelfwise.importing.catalogue import import_catalogue
from shelfwise.settings import Settings


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home")


@pytest.fixture
def run_import(tmp_path):
    """Imports a new folder. `books="..."` is books.csv; `files` maps file names to contents."""
    numbers = itertools.count()

    def run_import(files=(), previous=None, append=False, source=None, **tables):
        (folder := tmp_path / f"source-{next(numbers)}").mkdir()
        for name, data in (dict(files) | {f"{n}.csv": text for n, text in tables.items()}).items():
            (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        settings = Settings(home=tmp_path / "home", source=source or {})
        return import_catalogue([str(folder)], settings, previous, append=append)

    return run_import


@pytest.fixture(scope="session")
def assert_same():
    def assert_same(one, other):
        for name in SCHEMAS:
            frames = (getattr(catalogue, name) for catalogue in (one, other))
            # Comparing whole arrays cell by cell takes pandas a minute on a large catalogue.
            list_columns = [field.name for field in SCHEMAS[name] if field.type.num_fields]
            flat = (f.assign(**{c: f[c].map("\n".join) for c in list_columns}) for f in frames)
            pd.testing.assert_frame_equal(*flat)
        assert one.rating_scale == other.rating_scale

    return assert_same


@pytest.fixture(scope="session")
def book_crossing(real_data, tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    return import_catalogue([str(real_data / "book-crossing")], settings)
