import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfwise.errors import InputError
from shelfwise.spreadsheets import write_csv


def round_trip(*cells, separator=","):
    write_csv(stream := io.StringIO(), ["x"] * len(cells), [cells])
    return list(csv.reader(io.StringIO(stream.getvalue(), newline=""), delimiter=separator))[1:]


def test_formulas_become_text_and_the_rest_is_untouched():
    cells = ("=1+1", "+A1", "-2+3", "@home", " =1", "007", "-7", -0.5, None, float("nan"), "a=b")
    assert round_trip(*cells) == [
        ["'=1+1", "'+A1", "'-2+3", "'@home", "' =1", "007", "-7", "-0.5", "", "", "a=b"]
    ]


@given(st.text('=+@a ,;"\t\r\n'), st.sampled_from(",;\t"))
def test_no_cell_starts_a_formula_whatever_the_list_separator(text, separator):
    cells = [cell for row in round_trip("id", text, separator=separator) for cell in row]
    assert not any(cell.lstrip().startswith(("=", "+", "@")) for cell in cells)


def test_a_failure_leaves_the_old_file(tmp_path):
    def rows():
        yield ["new"]
        raise InputError("stopped")

    write_csv(path := tmp_path / "out.csv", ["x"], [["old"]])
    with pytest.raises(InputError, match="stopped"):
        write_csv(path, ["x"], rows())
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "x\nold\n"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere"):
        write_csv(tmp_path / "nowhere" / "out.csv", ["x"], [])
