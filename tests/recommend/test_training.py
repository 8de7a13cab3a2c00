"""Hold-outs, small and odd catalogues, nightly builds and erasure."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from shelfwise.training import train_recommenders

import planted_library
from route_calls import audience, ids, recommend, search, similar
from running import build, copy_of, definitions
from shelfwise.errors import ModelUnavailableError, UnknownBookError
from shelfwise.home.folder import Home
from shelfwise.log.entries import Entry
from shelfwise.recommend.evaluation import splits
from shelfwise.recommend.recommenders import Recommenders, forget_readers
from shelfwise.recommend.registry import served_names
from shelfwise.store.snapshot import open_snapshot

MODELS = served_names()


def pairs(interactions):
    return set(zip(interactions.readers.tolist(), interactions.works.tolist(), strict=True))


def split_of(release, **changes):
    catalogue = replace(release.catalogue(), **changes)
    [split] = splits(catalogue, release.index, release.settings.recommendations)
    return split


def test_nothing_hidden_reaches_the_models_or_the_features(library):
    with train_recommenders.evaluation(
        library.release, library.settings, definitions(library.settings)
    ) as validation:
        split, works = validation.split, np.arange(len(library.index.works))
        counts = validation.features.matrix(
            "work:reader_count", library.index.keys_of_works(works)
        )[:, 0]
        assert list(counts) == list(validation.recommenders.items.popularity.readers)
        assert list(counts) == list(split.train.per_work)
        assert len(split.test_positives) > 1000
        assert not pairs(split.test_positives) & pairs(split.train)

        results = train_recommenders.compare_models(validation)
    overall, by_length = train_recommenders.result_tables(validation, results)
    ndcg = {row["model"]: row["ndcg@10"] for row in overall.rows}
    assert set(ndcg) == set(MODELS) - {"trending"}
    assert all(ndcg[model] > 2 * ndcg["popular"] for model in ndcg.keys() - {"popular"})
    assert sum(row["readers"] for row in by_length.rows) == len(validation.readers)


def test_a_work_with_no_other_event_is_no_label(library):
    events = library.release.catalogue().events
    rare = events.work_id.str.endswith("-5")
    split = split_of(library.release, events=events[~(rare & events.work_id.duplicated())])
    rare_rows = library.index.works.rows(events.work_id[rare].unique())
    assert (split.train.per_work[rare_rows] == 0).any()
    assert not np.isin(split.test_positives.works, rare_rows).any()


def test_the_hold_out_follows_ids_and_not_the_order_of_rows(library):
    shuffled = library.release.catalogue().events.sample(frac=1, random_state=0)
    assert pairs(split_of(library.release, events=shuffled).test_positives) == pairs(
        split_of(library.release).test_positives
    )


def test_a_catalogue_without_readers_has_similar_books_and_search(build_home):
    books = [
        {"book_id": "900", "title": "Dune", "authors": "Frank Herbert", "isbn": "0441172717"},
        {"book_id": "7", "title": "ノルウェイの森", "authors": "村上春樹"},
        {"book_id": "42", "title": "Dune Messiah", "authors": "Frank Herbert", "ratings_count": 9},
    ]
    with open_snapshot(build_home(books)) as snapshot:
        assert ids(similar(snapshot, "900")) == ["42", "7"]
        answer = recommend(snapshot, {"42": 5})
        assert (answer["model"], ids(answer)) == ("content", ["900", "7"])
        assert ids(recommend(snapshot, {"900": 1})) == ["7", "42"]
        assert search(snapshot, "dune") == ["900", "42"]
        assert search(snapshot, "978-0-441-17271-9") == ["900"]
        assert search(snapshot, "森") == search(snapshot, "村上") == ["7"]
        assert any("content answers" in note for note in snapshot.release.manifest.notes)
        assert (
            train_recommenders.evaluate(
                snapshot.release, snapshot.settings, definitions(snapshot.settings)
            )
            == []
        )
        with pytest.raises(ModelUnavailableError, match="too few readers for lightfm"):
            recommend(snapshot, ["900"], model="lightfm")
        with pytest.raises(ModelUnavailableError):
            audience(snapshot, "900")


def test_a_few_loans_with_no_ratings_are_served_by_a_simpler_model(build_home):
    books = [{"book_id": name, "title": name} for name in ("900", "7", "42", "3", "11")]
    loans = {"a": "42 900", "b": "900 42", "c": "7 3", "d": "3 7 11", "e": "900", "f": "7"}
    ratings = [{"reader_id": r, "book_id": b} for r, read in loans.items() for b in read.split()]
    with open_snapshot(build_home(books, ratings)) as snapshot:
        assert recommend(snapshot, reader_id="e")["model"] == "item-item"
        assert ids(recommend(snapshot, reader_id="f", model="user-knn", n=1)) == ["3"]
        assert ids(recommend(snapshot, reader_id="e", n=1)) == ["42"]
        for model in MODELS:
            assert sorted(ids(recommend(snapshot, reader_id="e", model=model))) == [
                "11",
                "3",
                "42",
                "7",
            ]


@pytest.mark.slow
def test_the_ranker_trains_serves_and_is_compared_on_a_feature_service_of_ones_own(build_home):
    own = {"ranker": {"feature_service": "ranker,work:edition_count"}}
    settings = build_home(planted_library.books(), planted_library.ratings(), recommendations=own)
    with open_snapshot(settings) as snapshot:
        assert snapshot.cached(Recommenders.load).ranker.trees.inputs[-1] == "work:edition_count"
        assert recommend(snapshot, reader_id="crime-3")["model"] == "ranker"
        overall, _ = train_recommenders.evaluate(snapshot.release, settings, definitions(settings))
    compared = [row["model"] for row in overall.rows[-2:]]
    assert compared == ["ranker (ranker)", "ranker (ranker,work:edition_count)"]


@pytest.fixture(scope="module")
def next_night(library_settings, tmp_path_factory):
    """Books and readers come and go, rows move, and two works become one; nothing is trained."""
    folder = tmp_path_factory.mktemp("night")
    settings = copy_of(library_settings, folder / "home")
    books = pd.DataFrame(planted_library.books()[::-1]).set_index("book_id", drop=False)
    books.loc["new"] = books.loc["crime-2-3"]
    books.loc["new", ["book_id", "work_id", "title", "series_position"]] = (
        "new",
        "w-new",
        "Ember",
        5,
    )
    books.loc["history-0-5", "work_id"] = books.loc["history-0-5-fr", "work_id"] = "w-history-0-4"
    books.drop(["fantasy-0-0", "crime-0-1"]).to_csv(folder / "books.csv", index=False)
    ratings = pd.DataFrame(planted_library.ratings()[::-1])
    ratings[ratings.reader_id != "crime-0"].to_csv(folder / "ratings.csv", index=False)
    build(settings, [str(folder / "books.csv"), str(folder / "ratings.csv")], False, force=True)
    with open_snapshot(settings) as snapshot:
        yield snapshot


@pytest.mark.parametrize("model", ["ranker", "item-item", "lightfm"])
def test_kept_models_still_name_the_right_books(library, next_night, model):
    before, after = (
        recommend(s, reader_id="romance-3", model=model, n=3) for s in (library, next_night)
    )
    assert after["model"] == model
    assert set(ids(after)) == set(ids(before))
    works = [
        item["work_id"]
        for item in recommend(next_night, ["history-0-0"], model=model, n=200)["items"]
    ]
    assert len(works) == len(set(works))


def test_a_book_added_today_is_found_recommended_and_has_an_audience(next_night):
    assert search(next_night, "ember") == ["new"]
    read = [f"crime-2-{volume}" for volume in range(4)]
    for model in ("ranker", "content", "lightfm"):
        assert "new" in ids(recommend(next_night, read, model=model))
    assert all(reader.startswith("crime") for reader in audience(next_night, "new", n=10))
    assert "crime-0" not in audience(next_night, "new", n=1000)


@pytest.mark.parametrize("model", MODELS)
def test_a_removed_book_is_gone_but_still_counts_as_read(library, next_night, model):
    books = ids(recommend(next_night, ["crime-0-1"], model=model, n=1000))
    assert not {"fantasy-0-0", "crime-0-1", "crime-0-1-fr"} & set(books)
    any_language = recommend(next_night, ["crime-0-0"], model=model, n=1000, match_language=False)
    assert "crime-0-1-fr" in ids(any_language)
    assert search(next_night, "gate of fantasy0") == []
    with pytest.raises(UnknownBookError):
        similar(next_night, "fantasy-0-0")


def test_feedback_and_erasure_count_at_once(library_settings, tmp_path):
    with open_snapshot(copy_of(library_settings, tmp_path / "home")) as snapshot:
        reading, erased, *rest = audience(snapshot, "crime-2-4", n=5)
        snapshot.log.append([Entry(reading, "crime-2-4-pb", None, time.time(), remove=False)], None)
        snapshot.log.erase(erased)
        assert audience(snapshot, "crime-2-4", n=3) == rest
        assert "crime-2-4" not in ids(recommend(snapshot, reader_id=reading, n=200))
        assert recommend(snapshot, reader_id=erased)["fallback"] == "unknown_reader"


def test_forgetting_blanks_a_reader_in_every_model(library, library_settings, tmp_path):
    release = Home(copy_of(library_settings, tmp_path / "home").home).current()
    row = release.index.readers.row("crime-3")
    forget_readers(release, np.array([row]))
    models = Recommenders.load(release).models
    idf, knn, lightfm = models["idf-user-knn"], models["user-knn"], models["lightfm"]
    for matrix in (idf.by_reader, knn.by_reader, knn.centred_ratings):
        assert not matrix.row_indices(row).any()
        assert not matrix.row_data(row).any()
    assert row not in {*idf.by_work.indices, *knn.by_work.indices}
    assert not lightfm.reader_vectors[lightfm.readers == row].any()
    assert idf.by_reader.row_indices(row + 1).any()
