import numpy as np
import pytest

import shelfwise
from shelfwise.arrays import NO_ROW
from shelfwise.errors import InputError
from shelfwise.home.layout import NUMERIC_TYPES
from shelfwise.store.offline import HistoricalFeatures
from shelfwise.store.online import OnlineFeatures, RowCache
from shelfwise.store.snapshot import open_snapshot


@pytest.mark.parametrize("cache_mb", [0, 16])
def test_every_numeric_feature_is_the_same_online_and_offline(snapshot, cache_mb):
    release, rng = snapshot.release, np.random.default_rng(0)
    views = release.layout.views.values()
    numeric_refs = ",".join(f.ref for v in views for f in v.features if f.type in NUMERIC_TYPES)
    online = OnlineFeatures(release, snapshot.backend, cache_mb)
    offline = HistoricalFeatures(release)
    for size in (1, 50, 1000):
        keys = release.index.keys_of_books(rng.integers(NO_ROW, len(release.index.books), size))
        keys["reader_id"] = rng.integers(NO_ROW, len(release.index.readers), size)
        expected = offline.matrix(numeric_refs, keys)
        assert np.array_equal(online.matrix(numeric_refs, keys), expected, equal_nan=True)
    assert np.isfinite(expected).mean() > 0.5


def test_a_cache_with_few_slots_never_returns_another_rows_values():
    cache, rng = RowCache(slots=7, width=2), np.random.default_rng(0)
    hits = 0
    for _ in range(200):
        rows = rng.integers(NO_ROW, 30, 6)
        values, is_miss = cache.get(rows)
        is_hit = ~is_miss & (rows != NO_ROW)
        assert (values[is_hit] == rows[is_hit, None]).all()
        assert np.isnan(values[rows == NO_ROW]).all()
        hits += is_hit.sum()
        miss_rows = np.unique(rows[is_miss])
        cache.put(miss_rows, np.repeat(miss_rows[:, None], 2, axis=1), cache.generation)
    assert hits > 100


def test_a_model_cannot_be_given_text(snapshot):
    with pytest.raises(InputError, match="Remove book:language"):
        snapshot.features.matrix("book", {"book_id": np.array([0])})


def test_a_stock_feast_store_reads_the_current_release(sample_settings, snapshot):
    store = shelfwise.feature_store(sample_settings)
    result = store.get_online_features(["book:pages"], [{"book_id": "dune"}]).to_dict()
    assert result["pages"] == [snapshot.values("book", ["dune"])[0]["pages"]]
    assert result["pages"][0] > 0


def test_every_feature_is_described(snapshot):
    views = snapshot.release.layout.views
    assert {"book", "work", "work_tags", "author", "publisher", "author_publisher", "reader"} <= {
        *views
    }
    assert all(v.description and all(f.description for f in v.features) for v in views.values())


def test_a_catalogue_with_one_publisher_has_missing_values_for_books_with_none(build_home):
    books = [
        {"book_id": "a", "title": "Ebb", "publisher": "Quill"},
        {"book_id": "b", "title": "Flood"},
    ]
    with open_snapshot(build_home(books)) as snapshot:
        keys = snapshot.index.keys_of_books(snapshot.index.books.rows(["b", "a"]))
        for _ in range(2):  # from Redis, then from the cache
            counts = snapshot.features.matrix("publisher:work_count", keys)
            np.testing.assert_array_equal(counts, [[np.nan], [1]])


def test_values_that_were_read_before_an_invalidation_are_not_cached():
    cache, rows = RowCache(4, 1), np.array([1])
    generation = cache.generation
    cache.invalidate(rows)
    cache.put(rows, np.ones((1, 1)), generation)
    assert cache.get(rows)[1].all()
