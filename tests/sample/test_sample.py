import pandas as pd
import pytest

from shelfwise.books import TAG_KINDS
from shelfwise.sample import SIMULATED_COLUMN, write_sample


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = write_sample(tmp_path_factory.mktemp("sample"), readers=300)
    return {name: pd.read_csv(folder / f"{name}.csv") for name in ("books", "ratings", "readers")}


def test_one_seed_gives_the_same_bytes_and_another_does_not(tmp_path):
    def ratings(name, seed):
        return (write_sample(tmp_path / name, readers=20, seed=seed) / "ratings.csv").read_bytes()

    assert ratings("first", 1) == ratings("again", 1) != ratings("other", 2)


def test_books_are_labelled_as_simulated_and_have_no_isbn(sample):
    books = sample["books"]
    assert books[SIMULATED_COLUMN].all()
    assert "isbn" not in books
    assert books.book_id.is_unique
    assert books.title.nunique() > 250
    assert books.title.duplicated().sum() > 30
    assert all(books[kind].notna().mean() > 0.5 for kind in TAG_KINDS)


def test_events_name_listed_books_and_readers(sample):
    ratings = sample["ratings"]
    assert set(ratings.book_id) <= set(sample["books"].book_id)
    assert set(ratings.reader_id) == set(sample["readers"].reader_id)
    assert set(ratings.rating.dropna()) <= {1, 2, 3, 4, 5}
    assert ratings.rating.isna().any()


def test_readers_follow_a_series_in_order(sample):
    events = (
        sample["ratings"].merge(sample["books"]).dropna(subset="series").sort_values("timestamp")
    )
    assert (events.groupby(["reader_id", "series"]).cumcount() + 1 == events.series_position).all()


def test_readers_prefer_a_few_genres(sample):
    events = sample["ratings"].merge(sample["books"])
    genres = events.subjects.str.split(";").str[0]
    own_share = genres.groupby(events.reader_id).agg(lambda g: g.value_counts(normalize=True).max())
    assert own_share.mean() > 2 * genres.value_counts(normalize=True).max()
