"""`historical_features`: each row gets the feature values as of its timestamp."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from running import build, shelfwise
from shelfwise import historical_features
from shelfwise.errors import InputError
from shelfwise.home.folder import Home
from shelfwise.pipeline.publish import roll_back
from shelfwise.settings import Settings

BOOKS = [{"book_id": n, "title": f"Title {n}", "pages": 100 + n} for n in (900, 7, 42)]


def test_rows_keep_their_order_labels_and_index(build_home):
    settings = build_home(
        BOOKS, [{"reader_id": 1, "book_id": n, "rating": 4} for n in (900, 7, 42)]
    )
    now = datetime.now(UTC).replace(tzinfo=None)
    frame = pd.DataFrame(
        {
            "reader_id": 1,
            "book_id": [42, 900, 7, None, 42, 5],
            "event_timestamp": [now, now, now, now, datetime(2001, 1, 1), now],
            "label": list("abcdef"),
        },
        index=[9, 9, 3, 2, 1, 0],
    )
    names = ["book:pages", "reader:event_count", "work:edition_count"]

    with pytest.warns(UserWarning, match="1 rows are from before.*--backfill"):
        result = historical_features(frame, names, settings)

    pd.testing.assert_frame_equal(result[frame.columns], frame)
    np.testing.assert_equal(result.book__pages.to_numpy(), [142, 1000, 107, *[np.nan] * 3])
    np.testing.assert_equal(result.reader__event_count.to_numpy(), [3, 3, 3, 3, np.nan, 3])
    np.testing.assert_equal(result.work__edition_count.to_numpy(), [1, 1, 1, *[np.nan] * 3])
    assert historical_features(frame[:0], names, settings).shape == (0, 7)


def test_the_error_for_a_wrong_name_or_key_lists_the_options(sample_settings):
    with pytest.raises(InputError, match=r"'book:colour'.*work_tags"):
        historical_features(pd.DataFrame({"book_id": ["dune"]}), "book:colour", sample_settings)
    with pytest.raises(InputError, match="need a reader_id column"):
        historical_features(pd.DataFrame({"book_id": ["dune"]}), "reader:age", sample_settings)


@pytest.mark.filterwarnings("ignore:.*backfill")
def test_history_equals_a_recomputation_across_builds_removals_and_a_rollback(tmp_path):
    rng, start = random.Random(0), datetime(2020, 1, 1, tzinfo=UTC)
    settings, source = Settings(home=tmp_path / "home"), tmp_path / "books.csv"
    versions = []
    for day in range(0, 60, 10):
        pages = {f"b{n}": rng.choice([100, 200]) for n in range(12) if rng.random() < 0.7}
        rows = [(book, f"Title {book}", count) for book, count in pages.items()]
        pd.DataFrame(rows, columns=["book_id", "title", "pages"]).to_csv(source, index=False)
        as_of = start + timedelta(days=day)
        build(settings, [str(source)], train=not day, as_of=as_of, force=True)
        if day == 30:
            roll_back(settings)
        else:
            versions.append((as_of, pages))
    queries = [
        (f"b{rng.randrange(13)}", start + timedelta(days=rng.randrange(-5, 65), microseconds=shift))
        for shift in (-1, 0, 1) * 500
    ]

    frame = pd.DataFrame(queries, columns=["book_id", "event_timestamp"])
    result = historical_features(frame, "book:pages", settings)

    expected = [
        next((pages for since, pages in reversed(versions) if since <= time), {}).get(book, np.nan)
        for book, time in queries
    ]
    np.testing.assert_equal(result.book__pages.to_numpy(), expected)


@pytest.mark.slow
def test_a_backfill_computes_past_counts_and_leaves_undated_features_missing(build_home, tmp_path):
    events = [(1, "2024-01-10"), (2, "2024-01-20"), (3, "2024-06-05")]
    settings = build_home(
        [book | {"ratings_count": 5000} for book in BOOKS],
        [{"reader_id": r, "book_id": 7, "rating": 4, "timestamp": day} for r, day in events],
    )

    shelfwise(settings, "features", "--backfill")
    shelfwise(settings, "materialize")

    times = pd.to_datetime(
        ["2024-03-15", "2024-07-15", Home(settings.home).current().as_of], utc=True, format="mixed"
    )
    rows, output = tmp_path / "rows.parquet", tmp_path / "set.parquet"
    pd.DataFrame({"book_id": 7, "reader_id": 3, "event_timestamp": times}).to_parquet(rows)
    names = ["work:explicit_events", "work:ratings_count", "reader:event_count"]
    shelfwise(settings, "training-set", *names, "--rows", rows, "-o", output)
    result = pd.read_parquet(output)
    assert result.work__explicit_events.tolist() == [2, 3, 3]
    assert result.reader__event_count.tolist() == [0, 1, 1]
    np.testing.assert_equal(result.work__ratings_count.to_numpy(), [np.nan, np.nan, 5000])
