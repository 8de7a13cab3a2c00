from hypothesis import given, settings
from hypothesis import strategies as st

from shelfwise.log.entries import Entry, Event, effective_indexes, merge

books, times = st.sampled_from("ab"), st.integers(0, 5)
ratings = st.none() | st.integers(1, 5)
EVENTS = st.lists(st.builds(Event, books, ratings, st.none() | times), max_size=4).map(
    lambda events: sorted(events, key=lambda event: -1 if event.time is None else event.time)
)
ENTRIES = st.lists(st.builds(Entry, st.just("r"), books, ratings, times, st.booleans()), max_size=6)


def entry(rating=None, time=10, remove=False):
    return Entry("r", "a", rating, time, remove)


def test_an_entry_replaces_the_sources_event():
    assert merge([Event("a", 2, None)], [entry(5)]) == [Event("a", 5, 10)]
    assert merge([Event("a", 2, 10)], [entry(5)]) == [Event("a", 5, 10)]


def test_an_entry_with_no_rating_keeps_the_books_rating_and_its_date():
    events = [Event("a", 2, 1), Event("a", None, 2)]
    assert merge(events, [entry()]) == [Event("a", 2, 1), Event("a", None, 10)]


def test_a_later_rating_supersedes_an_earlier_entry():
    assert merge([Event("a", 2, 20)], [entry(5)]) == [Event("a", 2, 20)]


def test_a_removal_deletes_every_earlier_event_with_the_book():
    events = [Event("a", 2, 1), Event("a", None, 2), Event("b", 3, 1)]
    assert merge(events, [entry(remove=True)]) == [Event("b", 3, 1)]


def test_a_removed_book_is_added_again_only_by_a_later_event():
    entries = [entry(5, time=1), entry(time=2, remove=True), entry(4, time=1)]
    assert merge([], entries) == []
    assert merge([], [*entries, entry(4, time=3)]) == [Event("a", 4, 3)]


@settings(max_examples=1000)
@given(EVENTS, ENTRIES, st.data())
def test_it_does_not_matter_how_much_of_the_log_a_release_includes(events, entries, data):
    included = data.draw(st.integers(0, len(entries)))
    released = merge(events, entries[:included])
    assert merge(released, entries) == merge(events, entries)


@settings(max_examples=1000)
@given(EVENTS, ENTRIES, st.data())
def test_order_repeats_and_compaction_change_nothing(events, entries, data):
    repeats = data.draw(st.lists(st.sampled_from(entries), max_size=4)) if entries else []
    log = []
    for new in data.draw(st.permutations(entries + repeats)):
        same_book = [e for e in [*log, new] if e.book_id == new.book_id]
        log = [e for e in log if e.book_id != new.book_id] + [
            same_book[n] for n in effective_indexes(same_book)
        ]
    assert merge(events, log) == merge(events, entries)
