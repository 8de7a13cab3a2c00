"""Training and evaluating on the past as it was."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from shelfwise.training import train_recommenders
from shelfwise.training.train_ranker import stored_inputs

from route_calls import ids, recommend
from running import build, definitions
from shelfwise.recommend.evaluation import splits
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.settings import Settings
from shelfwise.store.snapshot import open_snapshot


def test_each_cut_off_is_labelled_with_what_came_next(snapshot):
    release = snapshot.release
    *earlier, last = splits(release.catalogue(), release.index, release.settings.recommendations)
    assert len(earlier) == 2
    for split in (*earlier, last):
        assert (
            split.train.times.max() <= split.cutoff.timestamp() < split.test_positives.times.min()
        )
        assert split.test_positives.per_reader.max() <= 10
    assert all(s.test_positives.times.max() <= last.cutoff.timestamp() for s in earlier)
    assert "next-read ndcg@10" in release.manifest.metrics


def test_later_events_and_todays_counts_change_no_input_at_a_cut_off(snapshot, monkeypatch):
    def inputs_at_first_cut_off(catalogue):
        changed = replace(release, preloaded_catalogue=catalogue)
        with train_recommenders.evaluation(changed, settings, definitions(settings)) as validation:
            holdout = validation.earlier[0]
            service, works = stored_inputs(release, "ranker", by_time=True), np.arange(200)
            rows = []
            for reader in holdout.split.train.readers[::400]:
                history = holdout.recommenders.weigh(holdout.split.train.history(reader))
                keys = release.index.keys_of_works(works) | {"reader_id": np.full(200, reader)}
                computed = holdout.recommenders.first_stage(history).features(works)
                rows += [
                    *np.broadcast_arrays(*computed.values()),
                    *holdout.features.matrix(service, keys).T,
                ]
        return np.array(rows)

    release, settings = snapshot.release, snapshot.settings
    catalogue, events = release.catalogue(), release.catalogue().events
    cutoffs = [s.cutoff for s in splits(catalogue, release.index, settings.recommendations)]
    monkeypatch.setattr("shelfwise.recommend.evaluation._cutoffs", lambda *_: cutoffs[::2])
    later, changed = events.timestamp > cutoffs[0], events.copy()
    columns = ["book_id", "work_id", "rating"]
    changed.loc[later, columns] = (
        events.loc[later, columns].sample(frac=1, random_state=0).to_numpy()
    )
    changed = changed[~later | (changed.index % 3 > 0)].astype(events.dtypes)
    books = catalogue.books.assign(ratings_count=7.0, average_rating=2.0, text_reviews_count=1.0)

    expected = inputs_at_first_cut_off(catalogue)
    assert np.isfinite(expected).mean() > 0.5
    actual = inputs_at_first_cut_off(replace(catalogue, events=changed, books=books))
    np.testing.assert_array_equal(actual, expected)


def test_a_ranker_reads_only_what_was_known_at_its_cut_offs(snapshot, library):
    dated, undated = (Recommenders.load(s.release).ranker.trees.inputs for s in (snapshot, library))
    assert "work_activity:readers_7d" in dated and "work:average_rating" not in dated
    assert "transitions" in dated and "work:year" not in dated and "transitions" not in undated
    assert "work:average_rating" in undated and "work_activity:readers_7d" not in undated


@pytest.mark.slow
def test_a_debut_reaches_the_fans_of_the_book_that_it_is_bought_with(sample_source, tmp_path):
    books, events = (pd.read_csv(sample_source / f"{name}.csv") for name in ("books", "ratings"))
    fans = events.reader_id[events.book_id == "gone-girl"].unique()
    debut = {
        "book_id": "debut",
        "title": "The Silent Lodger",
        "authors": "Nora Quill",
        "year": 2026,
    }
    bought = {"reader_id": fans[:30], "book_id": "debut", "timestamp": events.timestamp.max()}
    pd.concat([books, pd.DataFrame([debut])]).to_csv(tmp_path / "books.csv", index=False)
    pd.concat([events, pd.DataFrame(bought)]).to_csv(tmp_path / "ratings.csv", index=False)
    settings = Settings(home=tmp_path / "home")
    build(settings, [str(tmp_path / "books.csv"), str(tmp_path / "ratings.csv")])
    with open_snapshot(settings) as snapshot:
        reached = ["debut" in ids(recommend(snapshot, reader_id=fan)) for fan in fans[30:]]
        assert ids(recommend(snapshot, model="trending", n=1)) == ["debut"]
        assert "debut" not in ids(recommend(snapshot, model="trending", max_year=2000))
    assert len(reached) > 20 and np.mean(reached) > 0.5
