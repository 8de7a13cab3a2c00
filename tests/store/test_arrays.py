import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shelfwise.arrays import NO_ROW, Lookup, Texts
from shelfwise.catalogue.interactions import History


@given(st.lists(st.text(), min_size=1), st.data())
def test_texts_round_trip(texts, data):
    rows = data.draw(st.lists(st.integers(0, len(texts) - 1)))
    assert Texts.of(texts).take(np.array(rows, int)) == [texts[row] for row in rows]


@given(st.lists(st.text(max_size=2), unique=True), st.lists(st.text(max_size=2)))
def test_a_lookup_finds_the_row_of_each_key(keys, queries):
    expected = [keys.index(key) if key in keys else NO_ROW for key in queries + keys]
    assert Lookup.of(keys).rows(queries + keys).tolist() == expected


def test_a_history_has_each_known_work_once_with_its_last_rating():
    history = History.of([5, NO_ROW, 3, 5, 5, 7], [1, 2, None, 4, None, 2])
    assert history.works.tolist() == [3, 5, 7]
    np.testing.assert_equal(history.ratings, [np.nan, 4, 2])
