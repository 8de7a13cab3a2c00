import numpy as np
import pytest
from shelfwise.training import train_ratings

from running import definitions
from shelfwise.errors import ModelUnavailableError
from shelfwise.home.folder import Home
from shelfwise.ratings.books import BookRater
from shelfwise.store.feature_repo import write_repo
from shelfwise.store.snapshot import open_snapshot

OWN_VIEW = """
from feast import FeatureService

import entities
from shelfwise.feature_repo.built_in import work
from shelfwise.features.fields import number
from shelfwise.store.definitions import catalogue_view


def prizes(context):
    books = context.catalogue.books
    return books[["book_id"]].assign(prize=books.prize.astype(float))


awards = catalogue_view(
    name="awards",
    entity=entities.book,
    compute=prizes,
    description="Prizes.",
    schema=[number("prize", "1 for a winner.")],
)
mine = FeatureService(name="mine", features=[awards, work[["average_rating"]]])
"""


def evaluation_tables(snapshot, *names):
    tables = train_ratings.evaluate(
        snapshot.release, snapshot.settings, definitions(snapshot.settings), names
    )
    return {t.title: {row.get("name", n): row for n, row in enumerate(t.rows)} for t in tables}


def test_the_built_in_experiments_find_what_was_planted(planted_snapshot):
    tables = evaluation_tables(planted_snapshot)
    rmse = {name: row["rmse"] for name, row in tables["Average rating of new works"].items()}
    assert rmse["everything"] < rmse["without-tags"] < rmse["mean"]
    assert rmse["everything"] < rmse["base"] < rmse["mean"]
    assert max(rmse["linear"], rmse["categories"]) < rmse["mean"]
    assert rmse["everything"] == pytest.approx(
        planted_snapshot.release.manifest.metrics["book_rmse"].value
    )
    auc = {name: row["auc"] for name, row in tables["Hits, among authors held out"].items()}
    assert min(auc["track-record"], auc["base+track-record"]) > auc["base"] + 0.2
    readers = tables["A reader's rating"]
    assert readers["biases+trees"]["rmse"] < readers["biases"]["rmse"] < readers["mean"]["rmse"]
    assert (
        len(tables["Correlations with popularity"]) == len(tables["Engagement by popularity"]) == 4
    )


def test_shuffled_ratings_cannot_be_predicted(build_ratings, planted_books):
    shuffled = planted_books.assign(
        average_rating=np.random.default_rng(0).permutation(planted_books.average_rating)
    )
    with open_snapshot(build_ratings(shuffled)) as snapshot:
        [row] = evaluation_tables(snapshot, "book_rating")["Average rating of new works"].values()
    assert -0.03 < row["r2"] <= 0.01


def test_a_users_own_service_is_trained_served_and_compared(
    build_ratings, predict, planted_books, tmp_path
):
    write_repo(repo := tmp_path / "repo")
    (repo / "awards.py").write_text(OWN_VIEW)
    books = planted_books[:300].assign(
        prize=np.arange(300) % 2, average_rating=3 + np.arange(300) % 2
    )
    with open_snapshot(
        build_ratings(books, feature_repo=repo, ratings={"features": "mine"})
    ) as snapshot:
        loser, winner, new = predict(
            snapshot, [{"book_id": "b0"}, {"book_id": "b1"}, {"title": "New"}]
        )
        assert snapshot.cached(BookRater.load).rating.inputs.names == ["awards:prize"]
        assert "mine" in train_ratings.names(snapshot.release)
        rows = evaluation_tables(snapshot, "mine", "book_rating")["Average rating of new works"]
    assert [a["estimate"] for a in (loser, new, winner)] == pytest.approx([3, 3.5, 4], abs=0.2)
    assert rows["mine"]["rmse"] < rows["book_rating"]["rmse"] / 2


def test_carried_over_models_keep_their_estimates_when_rows_move(
    build_ratings, predict, planted_books, planted_ratings
):
    books = planted_books[:300]
    ratings = planted_ratings[planted_ratings.book_id.isin(books.book_id)]
    settings = build_ratings(books, ratings)
    queries = books[["book_id"]][:20]
    with open_snapshot(settings) as snapshot:
        before = predict(snapshot, queries), predict(snapshot, queries, reader_id="r3")
    added = {"book_id": "added", "title": "Added", "authors": books.authors[0]}
    changed = [added, *books.to_dict("records")[::-1]]
    with open_snapshot(
        build_ratings(changed, ratings, home=settings.home, train=False)
    ) as snapshot:
        after = predict(snapshot, queries), predict(snapshot, queries, reader_id="r3")
        [answer] = predict(snapshot, [{"book_id": "added"}])
    for old, new in zip(before, after, strict=True):
        estimates = [[row["estimate"] for row in rows] for rows in (old, new)]
        assert estimates[1] == pytest.approx(estimates[0], abs=0.05)
    assert (answer["known_work"], answer["observed_rating"]) == (True, None)
    assert answer["low"] < answer["predicted_rating"] == answer["estimate"] < answer["high"]


def test_three_books_give_their_mean_and_say_so(build_ratings, predict, planted_books):
    ratings = [
        {"reader_id": f"r{r}", "book_id": f"b{b}", "rating": 2 + b}
        for r in range(3)
        for b in range(3)
    ]
    with open_snapshot(build_ratings(planted_books[:3], ratings)) as snapshot:
        [answer] = predict(snapshot, [{"title": "New"}], explain=True)
        [for_reader] = predict(snapshot, [{"title": "New"}], reader_id="r0")
        assert "Too few works" in snapshot.release.manifest.notes[0]
        assert evaluation_tables(snapshot)
    averages = planted_books.average_rating[:3]
    assert averages.min() <= answer["low"] < answer["predicted_rating"] < answer["high"]
    assert answer["hit_probability"] is None
    assert 2 < for_reader["predicted_rating"] < 4


def test_loans_alone_give_no_rating_model_and_a_named_error(build_ratings, predict, planted_books):
    loans = [{"reader_id": "r0", "book_id": "b0"}]
    with open_snapshot(build_ratings(planted_books[["book_id", "title"]][:5], loans)) as snapshot:
        assert len(snapshot.release.manifest.notes) == 2
        for reader_id in (None, "r0"):
            with pytest.raises(ModelUnavailableError, match="ratings"):
                predict(snapshot, [{"book_id": "b0"}], reader_id=reader_id)


@pytest.mark.parametrize(("noise", "least", "most"), [(0, 0, 0.1), (1, 8, 1000)])
def test_the_estimates_weight_is_fitted_to_how_well_editions_agree(build_home, noise, least, most):
    rng = np.random.default_rng(0)
    books = [
        {"book_id": f"{work}-{edition}", "work_id": work, "title": f"Title {work}"}
        | {"ratings_count": 1 + edition, "average_rating": (mean + rng.normal(0, noise)).clip(1, 5)}
        for work, mean in enumerate(rng.normal(3, 0.1, 400))
        for edition in range(2)
    ]
    release = Home(build_home(books).home).current()
    assert least < BookRater.load(release).estimate_weight <= most
