from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from shelfwise.errors import InputError
from shelfwise.home.layout import Feature, View
from shelfwise.store import history

START = datetime(2024, 1, 1, tzinfo=UTC)


def view_of(**types):
    features = tuple(Feature("v", name, kind, "", {}) for name, kind in types.items())
    return View("v", "book_id", "", features)


def record(folder, view, day, **columns):
    history.record(folder, view, pd.DataFrame(columns), START + timedelta(days=day))


def latest(folder, view, day):
    batches = history.latest(folder, view, START + timedelta(days=day))
    return {row.pop("book_id"): list(row.values())[:-1] for b in batches for row in b.to_pylist()}


def test_history_grows_only_by_what_changed(tmp_path):
    view = view_of(pages="FLOAT", stars="FLOAT_LIST")
    stars = [[1.0, float("nan")], [], None]
    record(tmp_path, view, 0, book_id=["a", "b", "c"], pages=[1, None, 3], stars=stars)
    record(tmp_path, view, 1, book_id=["a", "b", "c"], pages=[1, None, 3], stars=stars)
    record(tmp_path, view, 2, book_id=["a", "b"], pages=[1, 2], stars=stars[:2])
    record(tmp_path, view, 3, book_id=["a", "b"], pages=[1, 2], stars=stars[:2])

    assert len(pd.read_parquet(tmp_path)) == 5
    assert latest(tmp_path, view, 1)["c"] == [3, None]
    assert latest(tmp_path, view, 3)["c"] == [None, None]


def test_many_builds_leave_few_files_and_every_row(tmp_path):
    view = view_of(pages="FLOAT")
    for day in range(30):
        record(tmp_path, view, day, book_id=["a"], pages=[day])
    assert len(list(tmp_path.iterdir())) <= history.MAX_FILES
    assert [latest(tmp_path, view, day)["a"] for day in (0, 13, 29)] == [[0], [13], [29]]


def test_a_new_feature_is_null_in_old_rows_and_other_features_keep_their_values(tmp_path):
    record(tmp_path, view_of(pages="FLOAT"), 0, book_id=["a"], pages=[1])
    wider = view_of(pages="FLOAT", price="DOUBLE")
    record(tmp_path, wider, 1, book_id=["a"], pages=[1], price=[9.5])
    assert [latest(tmp_path, wider, day)["a"] for day in (0, 1)] == [[1, None], [1, 9.5]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"book_id": ["a"]}, "lack the column 'pages'"),
        ({"book_id": ["a"], "pages": ["many"]}, "v:pages is not float"),
        ({"book_id": ["a", "a"], "pages": [1, 2]}, "one row for each book_id"),
    ],
)
def test_invalid_feature_rows_raise_a_specific_error(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        record(tmp_path, view_of(pages="FLOAT"), 0, **columns)
