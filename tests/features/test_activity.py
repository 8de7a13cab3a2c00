"""Windows of recent activity, against a plain count."""

import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfwise.catalogue.activity import DAY, WINDOWS, DatedEvents, EventClock, activity

NOON = 18_000.5 * DAY


def work_activity(events, size=3):
    """`events` are (reader, work, days before NOON)."""
    readers, works, days = np.array(events, float).T
    dated = DatedEvents.of(readers.astype(int), works.astype(int), NOON - days * DAY)
    return activity("work_id", dated, {}, EventClock.of(dated.times), size)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 1), st.integers(0, 400 * 4))))
def test_a_window_counts_each_reader_once(drawn):
    events = [(reader, work, quarter_days / 4) for reader, work, quarter_days in drawn]
    columns = work_activity([*events, *((9, 2, day) for day in range(0, 401, 10))])
    for work in (0, 1):
        own = [(reader, age) for reader, read, age in events if read == work]
        expected = [len({reader for reader, age in own if age < days}) for days in WINDOWS]
        counts = [columns[f"readers_{days}d"][work] for days in WINDOWS]
        assert counts == expected if own else np.isnan(counts).all()
        if own:
            assert columns["days_since_first_event"][work] == int(max(age for _, age in own))


def test_a_first_event_after_years_leaves_the_windows_filled():
    old = [(reader, 0, 2000 + reader) for reader in range(20)]
    assert work_activity(old)["readers_7d"][0] == 7
    resumed = work_activity([*old, (0, 1, 0)])
    assert list(resumed["readers_7d"][:2]) == [6, 1]


def test_an_event_dated_tomorrow_does_not_empty_today():
    times = time.time() + np.array([-0.5, 0.9]) * DAY
    assert EventClock.of(times).ages(times) == pytest.approx([0.5, 0], abs=0.05)


def test_a_burst_leads_a_steady_bestseller_and_two_readers_do_not():
    steady = [(100 * day + n, 0, day) for day in range(365) for n in range(15)]
    trend = work_activity([*steady, *((n, 1, 0) for n in range(60)), (0, 2, 0), (1, 2, 0)])["trend"]
    assert trend[1] > trend[0] > 100 * trend[2]


def test_a_reader_is_returning_a_month_after_their_first_event():
    joined_long_ago = [(reader, 0, days) for reader in (0, 1) for days in (60, 40)]
    columns = work_activity([*joined_long_ago, (0, 1, 20), (1, 1, 0), (2, 1, 0), (2, 2, 1)])
    assert list(columns["returning_readers_30d"]) == [0, 2, 0]
    assert columns["returning_share"] == pytest.approx([1 / 4, 3 / 5, 1 / 3])
