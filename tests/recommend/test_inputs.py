"""The models get the same inputs in training and in serving."""

import random

import numpy as np
import pytest

import planted_library
from route_calls import ids, recommend
from shelfwise.catalogue.interactions import History, Interactions
from shelfwise.errors import ShelfwiseError
from shelfwise.recommend.ranking.ranker import FirstStage, StoredFeatures
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.store.offline import HistoricalFeatures
from shelfwise.store.snapshot import open_snapshot

READERS = [f"sim-{n}" for n in range(1, 30)]


def lists(settings):
    with open_snapshot(settings) as snapshot:
        return [recommend(snapshot, reader_id=reader) for reader in READERS]


def test_a_new_ranking_feature_leaves_an_older_releases_lists_alone(sample_settings, monkeypatch):
    before, features = lists(sample_settings), FirstStage.features
    assert {answer["model"] for answer in before} == {"ranker"}
    monkeypatch.setattr(FirstStage, "features", lambda *given: {"new": 7.0} | features(*given))
    assert lists(sample_settings) == before


def test_a_release_that_needs_a_feature_that_is_gone_is_refused(snapshot, monkeypatch):
    def fewer(*given):
        return {name: values for name, values in features(*given).items() if name != "ease"}

    features = FirstStage.features
    monkeypatch.setattr(FirstStage, "features", fewer)
    with pytest.raises(ShelfwiseError, match="trained on ease"):
        Recommenders.load(snapshot.release)


def test_the_rankers_inputs_are_equal_in_training_and_in_serving(build_home):
    def inputs(reader, features):
        computed = recommenders.first_stage(recommenders.weigh(reader)).features(works)
        names = [*computed, *features.columns("ranker")]
        stored = StoredFeatures(features, "ranker", snapshot.index)
        return stored.ranker_input(names, computed, works, reader.row)

    rng, rows = random.Random(0), planted_library.ratings(readers=80)
    again = [row | {"rating": rng.choice([None, 1, 5])} for row in rng.sample(rows, 150)]
    dates = [None, *(f"202{year}-0{month}-01" for year in range(5) for month in (1, 6))]
    loans = [row | {"timestamp": rng.choice(dates)} for row in rows + again]
    with open_snapshot(build_home(planted_library.books(), loans)) as snapshot:
        recommenders, release = Recommenders.load(snapshot.release), snapshot.release
        training = Interactions.of(release.catalogue().events, release.index)
        works, offline = np.arange(len(release.index.works)), HistoricalFeatures(release)
        for served in snapshot.histories(release.index.readers.all()):
            np.testing.assert_array_equal(
                inputs(training.history(served.row), offline), inputs(served, snapshot.features)
            )


def test_every_built_in_ranking_feature_is_described(snapshot):
    loaded = Recommenders.load(snapshot.release)
    assert loaded.ranking_feature_names() == sorted(loaded.ranking_feature_descriptions())


def test_an_interaction_has_the_latest_time_and_the_latest_rating():
    reader = History.of([7, 3, 7, 7], [2, 5, 4, None], [10, 20, 30, 40])
    assert [part.tolist() for part in (reader.works, reader.ratings, reader.times)] == [
        [3, 7], [5, 4], [20, 40]
    ]  # fmt: skip


def test_no_source_of_candidates_spends_its_quota_on_books_that_were_read(snapshot):
    recommenders = Recommenders.load(snapshot.release)
    for reader in snapshot.histories(READERS):
        retrievals = recommenders.first_stage(recommenders.weigh(reader)).retrievals
        for source in (source for retrieval in retrievals for source in retrieval.sources):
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
