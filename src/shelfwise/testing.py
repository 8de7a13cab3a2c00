"""The tests that every recommender must pass. To run them on your own with pytest:

class TestAls(RecommenderContract):
    model_class = Als
"""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytest
from scipy import sparse

from shelfwise.arrays import Array
from shelfwise.catalogue.index import build_index
from shelfwise.catalogue.interactions import History
from shelfwise.importing.catalogue import import_catalogue
from shelfwise.recommend.base import Recommender
from shelfwise.recommend.data import RowMapping, TrainingData
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.options import Filters
from shelfwise.recommend.rules import CandidateFilter, FilteredCatalogue
from shelfwise.sample import write_sample
from shelfwise.settings import RecordedSettings
from shelfwise.sparse import CsrMatrix
from shelfwise.storage import load, save


@cache
def sample_data() -> TrainingData:
    """The built-in sample, as a recommender's `fit` is given it."""
    settings = RecordedSettings()
    with tempfile.TemporaryDirectory() as folder:
        catalogue, _ = import_catalogue([str(write_sample(Path(folder)))], settings)
    return TrainingData.of(catalogue, build_index(catalogue), settings.recommendations)


class RecommenderContract:
    model_class: ClassVar[type[Recommender]]
    options: ClassVar[Mapping[str, Any]] = {}
    """Keyword arguments for `fit`."""

    @classmethod
    @cache
    def fitted(cls) -> Recommender:
        model = cls.model_class.fit(sample_data(), **cls.options)
        assert model is not None, "The sample has enough data for any model."
        return model

    @pytest.fixture
    def model(self, tmp_path: Path) -> Recommender:
        """As a service has it: saved, and loaded with read-only arrays."""
        save(self.fitted(), tmp_path / "model")
        return load(self.model_class, tmp_path / "model")

    def test_scores_are_finite_and_survive_saving(self, model: Recommender) -> None:
        for history in _histories():
            scores = model.score(history, _all_works())
            assert scores.shape == _all_works().shape and np.isfinite(scores).all()
            assert np.array_equal(scores, self.fitted().score(history, _all_works()))
            assert model.score(history, _all_works()[:0]).shape == (0,)

    def test_a_score_does_not_depend_on_the_other_works(self, model: Recommender) -> None:
        some = _all_works()[::-7]
        for history in _histories():
            expected = model.score(history, _all_works())[some]
            assert model.score(history, some) == pytest.approx(expected, rel=1e-4, abs=1e-6)

    def test_candidates_are_allowed_and_in_order(self, model: Recommender) -> None:
        data = sample_data()
        catalogue = FilteredCatalogue.of(data.items, data.index, Filters(min_year=1950))
        for history in _histories():
            allowed = CandidateFilter.of(data.items, catalogue, history.works)
            works, scores = model.candidates(history, allowed, 10)
            assert len(set(works)) == len(works) <= 10 and allowed.allows(works).all()
            assert list(scores) == sorted(scores, reverse=True)
            assert scores == pytest.approx(model.score(history, works), rel=1e-4, abs=1e-6)

    def test_it_ranks_the_rest_of_a_history_better_than_chance(self, model: Recommender) -> None:
        margins = []
        for history in map(sample_data().interactions.history, range(100)):
            if len(history.works) > 3:
                scores = model.score(_weigh(History.of(history.works[::2])), _all_works())
                unread = np.delete(scores, history.works)
                margins.append(np.sign(scores[history.works[1::2], None] - unread).mean())
        assert np.mean(margins) > 0.05

    def test_carrying_over_follows_works_to_their_new_rows(self, model: Recommender) -> None:
        data = sample_data()
        tables = {name: getattr(data.catalogue, name) for name in ("books", "works", "readers")}
        reversed_tables = {name: t[::-1].reset_index(drop=True) for name, t in tables.items()}
        catalogue = replace(data.catalogue, **reversed_tables)
        moved = TrainingData.of(catalogue, build_index(catalogue), data.settings)
        rows = RowMapping(data.index, moved.index)
        carried = model.carry_over(moved, rows, **self.options)
        assert carried is not None
        read = data.interactions.history(0).works
        before = model.score(_weigh(History.of(read)), _all_works())
        after = carried.score(_weigh(History.of(rows.works[read])), rows.works)
        assert np.corrcoef(before, after)[0, 1] > 0.7

    def test_forgetting_zeroes_a_reader_and_keeps_shapes(self, model: Recommender) -> None:
        """Any axis that is as long as the number of readers is taken to be indexed by reader."""
        readers, row = len(sample_data().index.readers), 3
        without = model.forget(np.array([row]))
        assert [a.shape for a in _arrays(without)] == [a.shape for a in _arrays(model)]
        for array in _arrays(without):
            for axis in np.flatnonzero(np.array(array.shape) == readers):
                is_list_of_rows = array.dtype.kind == "i" and array.ndim == 1
                assert is_list_of_rows or not array.take(row, axis).any()
        assert np.isfinite(without.score(_histories()[-1], _all_works())).all()


def _all_works() -> Array:
    return np.arange(len(sample_data().index.works), dtype=np.int32)


def _weigh(history: History) -> WeightedHistory:
    return WeightedHistory.weigh(history, sample_data().index.rating_scale, sample_data().settings)


def _histories() -> list[WeightedHistory]:
    """An empty one, one with only a dislike, an anonymous one, and those of known readers."""
    anonymous = History.of(), History.of([0], [1]), History.of([1, 5, 9], [5, None, 1])
    return [*map(_weigh, (*anonymous, *map(sample_data().interactions.history, range(5))))]


def _arrays(value: Any) -> Iterator[Array]:
    """All the arrays in a model, with sparse matrices made dense."""
    if isinstance(value, CsrMatrix):
        value = value.to_scipy()
    if isinstance(value, sparse.csr_array):
        yield value.toarray()
    elif isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, Mapping):
        yield from (array for key in sorted(value) for array in _arrays(value[key]))
    elif is_dataclass(value):
        yield from _arrays({field.name: getattr(value, field.name) for field in fields(value)})
