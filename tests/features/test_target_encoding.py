import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfwise.features.aggregates import (
    author_features,
    author_publisher_features,
    publisher_features,
)
from shelfwise.features.target_encoding import folds_of
from shelfwise.features.target_encoding_fit import target_encoding_features
from shelfwise.features.works import (
    book_features,
    track_record_features,
    work_features,
    work_tag_features,
)

WORKS = 40


def make_books():
    """Each work comes in two editions."""
    random = np.random.default_rng(1)
    works = [
        {
            "work_id": f"w{n}",
            "author_id": f"author{n % 7}",
            "series_id": f"series{n % 14}",
            "subjects": [f"tag{n % 3}"],
            "average_rating": random.uniform(3, 5),
        }
        for n in range(WORKS)
    ]
    return [
        work | {"publisher_id": publisher, "ratings_count": int(random.integers(1, 1000))}
        for work in works
        for publisher in ("pan", "faber")
    ]


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, WORKS - 1), st.floats(1, 5), st.integers(0, 10**7))
def test_a_works_own_rating_and_count_never_reach_its_features(context_of, work, rating, count):
    books, changed = make_books(), make_books()
    editions = [2 * work, 2 * work + 1]
    for edition in editions:
        changed[edition] |= {"average_rating": rating, "ratings_count": count}
    before, after = (context_of(rows, hit_above=1000) for rows in (books, changed))

    records = track_record_features(before), track_record_features(after)
    pd.testing.assert_series_equal(*(r.iloc[work] for r in records), check_exact=True)
    encodings = target_encoding_features(before), target_encoding_features(after)
    pd.testing.assert_frame_equal(*(p.iloc[editions] for p in encodings), check_exact=True)
    assert not encodings[0].equals(encodings[1])


def test_the_track_record_is_the_share_of_hits_among_other_works(context_of):
    counts = {"ann": [900, 800, 5], "bo": [4], None: [1, 2, 3, 6]}
    books = [{"author_id": a, "ratings_count": n} for a, ns in counts.items() for n in ns]
    books.append({"work_id": "w0", "author_id": "ann", "ratings_count": 100})
    features = track_record_features(context_of(books))
    np.testing.assert_equal(features.hit_share.tolist(), [0.5, 0.5, 1] + [np.nan] * 5)
    assert features.other_ratings[:3].tolist() == [805, 1005, 1800]
    assert features.other_works[:3].tolist() == [2, 2, 2]


@pytest.mark.parametrize(("share", "hits"), [(0.25, 5), (0.5, 10)])
def test_the_share_of_hits_is_a_setting(context_of, share, hits):
    books = [{"author_id": "ann", "ratings_count": n} for n in range(20)]
    assert track_record_features(context_of(books, hit_share=share)).hit_share[0] == hits / 19


def test_group_means_count_each_work_outside_the_fold_once(context_of):
    books = make_books()
    features = target_encoding_features(context_of(books, prior_works=1e-9, half_weight_count=1e-9))
    works = pd.DataFrame(books).drop_duplicates("work_id")
    folds = folds_of(works.work_id)
    others = works[(works.author_id == "author0") & (folds != folds[0])]
    assert features.author_works[0] == len(others)
    assert features.author_rating[0] == pytest.approx(others.average_rating.mean())


@pytest.mark.parametrize("books", [[{}], [{"average_rating": 4, "author_id": "ann"}, {}, {}]])
def test_every_view_handles_an_almost_empty_catalogue(context_of, books):
    context = context_of(books)
    for view in (book_features, work_features, work_tag_features):
        assert len(view(context)) == len(books)
    for view in (target_encoding_features, track_record_features):
        assert view(context).select_dtypes("number").isna().all(axis=None)
    assert len(author_features(context)) == (len(books) > 1)
    assert publisher_features(context).empty
    assert author_publisher_features(context).empty
