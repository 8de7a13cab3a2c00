"""The models get the same inputs in training and in serving."""

import random

import numpy as np
import pytest

import planted_library
from asking import ids, recommend
from readings import Readings
from shelfwise.catalogue.reader import Reader
from shelfwise.errors import ShelfwiseError
from shelfwise.recommend.evidence import Evidence
from shelfwise.recommend.ranker import feature_keys
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.serving.live import open_snapshot
from shelfwise.store.offline import HistoricalFeatures

READERS = [f"sim-{n}" for n in range(1, 30)]


def lists(settings):
    with open_snapshot(settings) as snapshot:
        return [recommend(snapshot, reader_id=reader) for reader in READERS]


def test_a_new_ranking_feature_leaves_an_older_releases_lists_alone(sample_settings, monkeypatch):
    before, signals = lists(sample_settings), Evidence.signals
    assert {answer["model"] for answer in before} == {"ranker"}
    monkeypatch.setattr(Evidence, "signals", lambda *given: {"new": 7.0} | signals(*given))
    assert lists(sample_settings) == before


def test_a_release_that_needs_a_feature_that_is_gone_is_refused(snapshot, monkeypatch):
    def fewer(*given):
        return {name: values for name, values in signals(*given).items() if name != "ease"}

    signals = Evidence.signals
    monkeypatch.setattr(Evidence, "signals", fewer)
    with pytest.raises(ShelfwiseError, match="trained on ease"):
        Recommenders.load(snapshot.release)


def test_the_rankers_inputs_are_equal_in_training_and_in_serving(build_home):
    def inputs(reader, features):
        evidence = Evidence.of(recommenders.models, recommenders.taste(reader))
        stored = features.matrix("ranker", feature_keys(snapshot.index, works, reader.row))
        signals = (np.broadcast_to(s, len(works)) for s in evidence.signals(works).values())
        return np.column_stack([*signals, stored])

    rng, rows = random.Random(0), planted_library.ratings(readers=80)
    again = [row | {"rating": rng.choice([None, 1, 5])} for row in rng.sample(rows, 150)]
    dates = [None, *(f"202{year}-0{month}-01" for year in range(5) for month in (1, 6))]
    loans = [row | {"timestamp": rng.choice(dates)} for row in rows + again]
    with open_snapshot(build_home(planted_library.books(), loans)) as snapshot:
        recommenders, release = Recommenders.load(snapshot.release), snapshot.release
        training = Readings.of(release.catalogue().events, release.index)
        works, offline = np.arange(len(release.index.works)), HistoricalFeatures(release)
        for served in snapshot.readers(release.index.readers.all()):
            np.testing.assert_array_equal(
                inputs(training.reader(served.row), offline), inputs(served, snapshot.features)
            )


def test_an_interaction_has_the_latest_time_and_the_latest_rating():
    reader = Reader.of([7, 3, 7, 7], [2, 5, 4, None], [10, 20, 30, 40])
    assert [part.tolist() for part in (reader.works, reader.ratings, reader.times)] == [
        [3, 7], [5, 4], [20, 40]
    ]  # fmt: skip


def test_no_source_of_candidates_spends_its_share_on_books_that_were_read(snapshot):
    recommenders = Recommenders.load(snapshot.release)
    for reader in snapshot.readers(READERS):
        for source in Evidence.of(recommenders.models, recommenders.taste(reader)).sources.values():
            assert not np.isin(source.top(15), reader.works).any()


def test_popular_counts_every_reader_unless_set_to_sum_ratings(build_home):
    def first(**settings):
        with open_snapshot(build_home(books, events, **settings)) as snapshot:
            return ids(recommend(snapshot, model="popular"))[0]

    books = [{"book_id": name, "title": name} for name in ("rated", "bought")]
    events = [{"reader_id": n, "book_id": "rated", "rating": 5} for n in range(20)]
    events += [{"reader_id": n, "book_id": "bought", "rating": 5 * (n < 10)} for n in range(70)]
    assert first() == "bought"
    assert first(recommendations={"popular_by": "rating_sum"}) == "rated"
