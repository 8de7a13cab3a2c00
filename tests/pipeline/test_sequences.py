"""Random sequences of commands, against a simple model of what should be served."""

import copy
import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from route_calls import call
from running import build, command, write_rows
from shelfwise.errors import ShelfwiseError
from shelfwise.pipeline.publish import roll_back
from shelfwise.settings import Settings
from shelfwise.store.snapshot import open_snapshot

FIXED = [f"fixed{n}" for n in range(8)]
EDITABLE, EXTRA, READERS = ["a", "b"], ["x", "y"], ["ann", "bo"]
readers, ratings = st.sampled_from(READERS), st.integers(1, 5)


@dataclass
class ExpectedRelease:
    """What one release should hold."""

    source: dict
    """Each book's page count in the main source when the release was built."""
    pages: dict
    """The expected page count of each book that has not been removed."""
    book_ids: set
    """The ids of all its books, including removed ones."""
    appended_pages: dict = field(default_factory=dict)
    events: list = field(default_factory=list)
    """(reader, book, rating or None for a removal, step at which it was made)."""
    appended_events: list = field(default_factory=list)


class CommandSequences(RuleBasedStateMachine):
    def __init__(self, redis_url):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        (self.folder / "source").mkdir()
        limits = {"min_rows_lost": 20, "max_row_loss": 0.5, "standard_errors": 1e9}
        self.settings = Settings(
            home=self.folder / "home",
            redis_url=redis_url,
            releases=limits,
            source={"rating_scale": (1, 5)},
        )
        self.step, self.source = 0, dict.fromkeys([*FIXED, "a"], 100)
        # Only the loss of these events fails the gate: there are under 20 of any entity.
        self.source_events = [
            self.new_event(f"constant{n}", book, n + 1) for n in range(5) for book in FIXED
        ]
        self.log, self.erased_at = [], {}
        self.write_source()
        build(self.settings, [str(self.folder / "source")])
        self.current = ExpectedRelease(dict(self.source), dict(self.source), set(self.source))
        self.parent = None

    def teardown(self):
        shutil.rmtree(self.folder)

    def now(self):
        """A new step, and a time that is later than any before it."""
        self.step += 1
        return self.step, datetime.now(UTC).isoformat()

    def write_source(self):
        books = [{"book_id": b, "title": f"Title {b}", "pages": p} for b, p in self.source.items()]
        write_rows(self.folder / "source/books.csv", books)
        write_rows(self.folder / "source/ratings.csv", [row for row, _ in self.source_events])

    def new_event(self, reader, book, rating):
        step, time = self.now()
        row = {"reader_id": reader, "book_id": book, "rating": rating, "timestamp": time}
        return row, (reader, book, rating, step)

    def publish(self, *sources, **options):
        build(self.settings, sources, train=False, **options)
        self.parent, self.current = self.current, copy.deepcopy(self.current)
        return self.current

    @rule(book=st.sampled_from(EDITABLE + EXTRA[:1]), pages=st.sampled_from([None, 100, 200]))
    def edit_the_source(self, book, pages):
        self.source = {b: p for b, p in (self.source | {book: pages}).items() if p}
        self.write_source()

    @rule(reader=readers, book=st.sampled_from(FIXED[:2]), rating=ratings)
    def add_an_event_to_the_source(self, reader, book, rating):
        self.source_events.append(self.new_event(reader, book, rating))
        self.write_source()

    @rule()
    def build_nightly(self):
        new = self.publish()
        new.appended_pages = {
            book: pages
            for book, pages in new.appended_pages.items()
            if self.source.get(book) == new.source.get(book)
        }
        new.source, new.pages = dict(self.source), self.source | new.appended_pages
        new.book_ids |= set(new.pages)
        new.events = [event for _, event in self.source_events] + new.appended_events

    @rule(book=st.sampled_from(EDITABLE + EXTRA), pages=st.sampled_from([300, 400]))
    def append_a_book(self, book, pages):
        title = {} if book in self.current.pages else {"title": f"Title {book}"}
        file = write_rows(self.folder / "more.csv", [{"book_id": book, "pages": pages, **title}])
        new = self.publish(file, append=True)
        new.pages[book] = new.appended_pages[book] = pages
        new.book_ids.add(book)

    @rule(reader=readers, book=st.sampled_from(FIXED[:2]), rating=ratings)
    def append_an_event(self, reader, book, rating):
        row, event = self.new_event(reader, book, rating)
        new = self.publish(write_rows(self.folder / "more.csv", [row]), append=True)
        new.events.append(event)
        new.appended_events.append(event)

    @rule()
    def import_without_publishing(self):
        file = write_rows(self.folder / "trial.csv", [{"book_id": "trial", "title": "Trial"}])
        assert command(self.settings, "import", file).exit_code == 0

    @rule()
    def fail_the_gate(self):
        file = write_rows(self.folder / "cut.csv", [{"book_id": "cut", "title": "Cut Short"}])
        with pytest.raises(ShelfwiseError, match="Not published"):
            build(self.settings, [file], train=False)

    @precondition(lambda self: self.parent)
    @rule()
    def roll_back(self):
        roll_back(self.settings)
        self.current, self.parent = self.parent, None

    @rule(reader=readers, book=st.sampled_from(FIXED[:2] + EXTRA), rating=st.none() | ratings)
    def send_feedback(self, reader, book, rating):
        row, event = self.new_event(reader, book, rating)
        self.log.append((row | {"remove": rating is None}, event))
        self.send(self.log[-1][0])

    @precondition(lambda self: self.log)
    @rule(data=st.data())
    def retry_feedback(self, data):
        self.send(self.log[data.draw(st.integers(0, len(self.log) - 1))][0])

    def send(self, row):
        with open_snapshot(self.settings) as snapshot:
            call("feedback", snapshot, events=[row])

    @rule(reader=readers, via_cli=st.booleans())
    def erase(self, reader, via_cli):
        self.erased_at[reader], _ = self.now()
        if via_cli:
            assert command(self.settings, "erase", reader).exit_code == 0
        else:
            with open_snapshot(self.settings) as snapshot:
                call("erase", snapshot, id=reader)

    def expected_history(self, reader):
        events = sorted(self.current.events + [event for _, event in self.log], key=lambda e: e[3])
        latest = {
            book: rating
            for event_reader, book, rating, step in events
            if event_reader == reader
            and step > self.erased_at.get(reader, 0)
            and book in self.current.book_ids
        }
        return {book: rating for book, rating in latest.items() if rating}

    @invariant()
    def serves_the_expected_state(self):
        with open_snapshot(self.settings) as snapshot:
            books = snapshot.index.books.all()
            values = zip(books, snapshot.values("book", books), strict=True)
            pages = {book: row["pages"] for book, row in values if row["pages"]}
            assert pages == self.current.pages
            book_of = dict(zip(snapshot.index.works_of(books), books, strict=True))
            for reader, history in zip(READERS, snapshot.histories(READERS), strict=True):
                pairs = zip(history.works, history.ratings, strict=True) if history else ()
                actual = {book_of[work]: rating for work, rating in pairs}
                assert actual == self.expected_history(reader)


@pytest.mark.parametrize(
    ("examples", "steps"), [(1, 15), pytest.param(6, 25, marks=pytest.mark.slow)]
)
def test_any_sequence_of_commands_serves_what_a_simple_model_predicts(redis_url, examples, steps):
    limits = settings(
        max_examples=examples,
        stateful_step_count=steps,
        phases=[Phase.generate],  # Shrinking would take many builds.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: CommandSequences(redis_url), settings=limits)
