import numpy as np
import pytest

from shelfwise.arrays import NO_ROW
from shelfwise.text.vectors import Projection, VectorIndex, group_means, normalize, quantize


def clustered(count, dimensions=32):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(40, dimensions))
    return normalize(centres[rng.integers(40, size=count)] + rng.normal(size=(count, dimensions)))


def test_a_vector_depends_on_its_text_alone(encoder):
    texts = ["A wizard goes to school", "", "word " * 5000, "魔法使いの学校 \U0001f9d9"]
    vectors = encoder.encode(texts)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert np.array_equal(vectors[:1], encoder.encode(texts[:1]))
    near, far = encoder.encode(["Young sorcerers study magic", "Tax law"]) @ vectors[0]
    assert near > 0.4 > 0.2 > far


def test_a_small_index_is_exact_and_skips_rows_without_a_vector():
    vectors = clustered(900)
    vectors[::3] = 0
    index, rows, query = VectorIndex.of_rows(vectors), np.arange(900), vectors[1]
    assert np.array_equal(index.has_vector, rows % 3 > 0)
    assert index.take(rows) == pytest.approx(vectors, abs=0.01)
    assert index.cosines(query, rows) == pytest.approx(vectors @ query, abs=0.01)
    assert index.pairwise(rows, rows[:4]) == pytest.approx(vectors @ vectors[:4].T, abs=0.015)
    assert list(index.nearest(query, 5)[0]) == list(np.argsort(-index.cosines(query, rows))[:5])
    assert sorted(index.search(query)[0]) == list(rows[index.has_vector])


def test_visiting_a_tenth_of_an_index_finds_most_neighbours():
    index = VectorIndex.of_rows(vectors := clustered(10_000))
    found = [
        np.isin(index.nearest(query, 10, 10_000)[0], index.nearest(query, 10, 1000)[0])
        for query in vectors[:50]
    ]
    assert len(index.search(vectors[0], 1000)[0]) == 1000
    assert np.mean(found) > 0.85


@pytest.mark.parametrize("shape", [(0, 4), (3, 4), (3, 0)])
def test_an_index_may_be_empty(shape):
    index, query = VectorIndex.of_rows(np.zeros(shape)), np.ones(shape[1])
    assert not len(index.nearest(query, 5)[0])
    assert not index.cosines(query, np.arange(shape[0])).any()


def test_group_means_leave_out_missing_vectors_and_groups():
    vectors = np.array([[1.0, 0], [0, 1], [0, 0], [5, 5], [0, 0]])
    groups = np.array([0, 0, 0, NO_ROW, 1])
    assert group_means(vectors, groups)[groups].tolist() == [[0.5, 0.5]] * 3 + [[0, 0]] * 2


def test_a_projection_keeps_the_directions_in_which_vectors_vary():
    rng = np.random.default_rng(0)
    latent, basis = normalize(rng.normal(size=(500, 3))), np.linalg.qr(rng.normal(size=(20, 4)))[0]
    codes = quantize(np.column_stack([latent, np.ones(500)]) @ basis.T)
    reduced = Projection.fit(codes, 3).apply(codes)
    assert np.abs(reduced @ reduced.T - latent @ latent.T).mean() < 0.05
