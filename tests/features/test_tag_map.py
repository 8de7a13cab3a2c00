import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfwise.features.aggregates import author_features
from shelfwise.features.tag_map import TAG_COLUMNS, fit_tag_map
from shelfwise.features.works import work_tag_features
from shelfwise.settings.models import FeatureSettings

GENRES = 4


def shelves(size):
    """Tag sets from genres that have no tag in common, and the genre of each."""
    random = np.random.default_rng(0)
    genres = np.arange(size) % GENRES
    return [[f"{g}-{tag}" for tag in random.choice(14, 4, replace=False)] for g in genres], genres


def test_no_tags_are_missing_and_equal_tags_are_equal(context_of):
    same = [{"subjects": ["Sea", "Whales"]}] * 50
    books = [{}, {"subjects": ["sea"]}, {"subjects": ["Unheard of"]}, *same]
    found = work_tag_features(context_of(books))
    places = found[["subjects_x", "subjects_y"]].to_numpy()
    assert np.isnan(places[[0, 2]]).all()
    assert np.isfinite(places[1]).all()
    assert np.isfinite(places[3]).all() and (places[3:] == places[3]).all()
    assert found.people_x.isna().all()


@pytest.mark.parametrize("small_tag_map", [600, pytest.param(0, marks=pytest.mark.slow, id="umap")])
def test_genres_gather_and_a_new_work_lands_in_its_own(small_tag_map):
    sets, genres = shelves(240)
    tag_map = fit_tag_map(sets[:200], FeatureSettings(small_tag_map=small_tag_map))
    places = tag_map.place(sets)
    distances = np.linalg.norm(places[:, None] - places[:200], axis=2)
    neighbours = genres[distances.argsort(axis=1)[:, 1:6]]
    assert (neighbours == genres[:, None]).mean() > 0.97


def test_sets_beyond_the_landmarks_are_placed_too():
    sets, _ = shelves(200)
    tag_map = fit_tag_map(sets, FeatureSettings(tag_landmarks=60))
    assert len(tag_map.coordinates) == 60
    assert np.isfinite(tag_map.place(sets)).all()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from("abcdefÉé"), max_size=4), min_size=1, max_size=12))
def test_a_place_depends_on_nothing_but_the_tags(sets):
    tag_map = fit_tag_map([*sets, ["a"], ["a"]], FeatureSettings())
    alone = [tag_map.place([[*reversed(tags), "unknown"]])[0] for tags in sets]
    np.testing.assert_array_equal(tag_map.place(sets), alone)
    assert np.isfinite(tag_map.coordinates).all()


def test_a_later_build_keeps_the_map_and_adds_to_it(context_of, tmp_path):
    books = [{"subjects": tags} for tags in shelves(60)[0]]
    before = work_tag_features(context_of(books[:40], artifacts=tmp_path))
    after = work_tag_features(context_of(books, artifacts=tmp_path))
    assert after[:40].equals(before)
    assert after.subjects_x.notna().all()


def test_an_author_is_at_the_mean_of_their_works(context_of):
    context = context_of([{"subjects": tags, "author_id": "ann"} for tags in shelves(30)[0]] + [{}])
    columns = list(TAG_COLUMNS)
    expected = work_tag_features(context)[columns].mean()
    np.testing.assert_allclose(author_features(context)[columns].iloc[0], expected, atol=1e-5)


def test_a_small_map_needs_no_umap():
    program = (
        "import sys; from shelfwise.features.tag_map import FeatureSettings, fit_tag_map;"
        "assert fit_tag_map([['a'], ['a', 'b'], ['b']], FeatureSettings());"
        "assert 'umap' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
