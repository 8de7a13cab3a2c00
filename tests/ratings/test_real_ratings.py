import numpy as np
import pytest
from shelfwise.training import train_ratings

from running import definitions
from shelfwise.home.folder import Home
from shelfwise.importing.catalogue import import_catalogue
from shelfwise.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def goodreads(real_data):
    """The catalogue in the plain format."""
    catalogue, _ = import_catalogue([str(real_data / "goodreads")], Settings())
    books = catalogue.books.merge(catalogue.works[["work_id", "subjects"]])
    lists = {name: books[name].str.join("; ") for name in ("authors", "subjects")}
    columns = ["book_id", "work_id", "title", "isbn", "publisher", "year", "pages", "language"]
    return books[[*columns, "average_rating", "ratings_count", "text_reviews_count"]].assign(
        **lists
    )


def tables(settings, *names):
    release = Home(settings.home).current()
    results = train_ratings.evaluate(release, settings, definitions(settings), names)
    return {table.title: table.rows for table in results}


def test_goodreads_ratings_and_hits_are_predicted(build_ratings, goodreads):
    results = tables(build_ratings(goodreads), "base", "base+track-record", "everything")
    base, _, everything = results["Average rating of new works"]
    assert everything["r2"] > max(0.3, base["r2"] + 0.05)
    base, with_record, _ = results["Hits, among authors held out"]
    assert with_record["auc"] > base["auc"] + 0.03
    assert all(0.77 <= row["covered"] <= 0.83 for row in results["Intervals for new works"])


def test_goodreads_ratings_shuffled_among_works_cannot_be_predicted(build_ratings, goodreads):
    ratings = goodreads.groupby("work_id").average_rating.first()
    ratings[:] = np.random.default_rng(0).permutation(ratings)
    shuffled = goodreads.assign(average_rating=goodreads.work_id.map(ratings))
    [row] = tables(build_ratings(shuffled), "everything")["Average rating of new works"]
    print(f"R2 with shuffled ratings: {row['r2']:.4f}")
    assert row["r2"] <= 0.01
