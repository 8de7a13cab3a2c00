import numpy as np
import pytest

from shelfwise.features.aggregates import author_features, publisher_features
from shelfwise.features.works import book_features, work_features


def editions(work_id, *counts, **fields):
    return [{"work_id": work_id, "ratings_count": count, **fields} for count in counts]


def works(context):
    return work_features(context).set_index("work_id")


def test_counts_are_summed_over_editions(context_of):
    books = editions("a", 900, 100, text_reviews_count=25) + editions("b", 3, 3, 4)
    features = works(context_of(books))
    assert features.ratings_count.to_dict() == {"a": 1000, "b": 10}
    assert features.edition_count.to_dict() == {"a": 2, "b": 3}
    assert features.engagement["a"] == 0.05
    assert np.isnan(features.text_reviews_count["b"])


def test_a_total_repeated_on_each_edition_counts_once(context_of):
    shared_fields = {"author_id": "ann", "publisher_id": "pan", "text_reviews_count": 2}
    context = context_of(
        editions("a", 900, 900, **shared_fields) + editions("b", 3, 3, **shared_fields)
    )
    assert works(context).ratings_count.to_dict() == {"a": 900, "b": 3}
    for view in (author_features, publisher_features):
        features = view(context).iloc[0]
        assert (features.work_count, features.ratings_count, features.text_reviews_count) == (
            2,
            903,
            4,
        )


def test_a_large_repeated_count_is_a_total_even_where_editions_have_their_own(context_of):
    books = (
        editions("a", 900, 900) + editions("b", 3, 3) + editions("c", 1, 2) + editions("d", 5, 6)
    )
    assert works(context_of(books)).ratings_count.tolist() == [900, 6, 3, 11]


def test_editions_averages_are_weighted_by_their_counts(context_of):
    books = editions("a", 30, average_rating=4) + editions("a", 10, average_rating=2)
    assert works(context_of(books)).average_rating["a"] == 3.5


def test_averages_come_from_events_where_the_source_has_none(context_of):
    events = [("x", "b0", 2), ("x", "b1", 8), ("y", "b0", 6), ("z", "b0", None)]
    context = context_of([{"work_id": "a"}, {"work_id": "a"}, {"work_id": "b"}], events, (1, 10))
    rated, unread = works(context).loc["a"], works(context).loc["b"]
    assert (rated.average_rating, rated.ratings_count) == (7, 2)
    assert (rated.reader_count, rated.explicit_events, rated.implicit_events) == (3, 2, 1)
    assert unread.ratings_count == 0
    assert np.isnan(unread.average_rating)
    assert book_features(context).ratings_count.tolist() == [2, 1, 0]


@pytest.mark.parametrize(("scale", "expected"), [((1, 5), 5), ((1, 10), np.nan)])
def test_ratings_on_two_scales_are_never_mixed(context_of, scale, expected):
    context = context_of([{"average_rating": 4.2}, {}], [("x", "b1", 5)], scale)
    np.testing.assert_equal(works(context).average_rating.tolist(), [4.2, expected])


def test_loans_have_readers_but_no_ratings_count(context_of):
    features = works(context_of([{}], [("x", "b0", None)])).iloc[0]
    assert features.reader_count == 1
    assert np.isnan(features.ratings_count)


def test_a_removed_edition_has_no_row_but_its_work_keeps_the_counts(context_of):
    books = [{"work_id": "a", "removed": True}, {"work_id": "a"}, {"work_id": "b", "removed": True}]
    context = context_of(books, [("x", "b0", 4)], (1, 5))
    assert book_features(context).book_id.tolist() == ["b1"]
    assert works(context)[["edition_count", "ratings_count"]].to_dict("index") == {
        "a": {"edition_count": 1, "ratings_count": 1}
    }


def test_an_authors_ratings_accumulate_by_year(context_of):
    rows = [
        ("ann", 2001, 5),
        ("bo", 1850, 7),
        ("ann", 1999, 10),
        ("ann", 2001, 1),
        ("cy", None, 2),
    ]
    books = [{"author_id": a, "year": year, "ratings_count": n} for a, year, n in rows]
    features = author_features(context_of([*books, {}])).set_index("author_id")
    assert features.publication_years["ann"].tolist() == [1999, 2001]
    assert features.cumulative_ratings["ann"].tolist() == [10, 16]
    assert features.cumulative_ratings["bo"].tolist() == [7]
    assert features.cumulative_ratings.isna()["cy"]
    assert features.mean_rating.isna().all()
