"""The published contract, on every built-in model and on models that break it."""

from dataclasses import dataclass

import pytest

from shelfwise.arrays import Array
from shelfwise.recommend.base import Recommender
from shelfwise.recommend.registry import BUILT_IN, model_class
from shelfwise.testing import RecommenderContract

for name, spec in BUILT_IN.items():
    attributes = {"model_class": model_class(spec)}
    globals()[f"Test_{name}"] = type(name, (RecommenderContract,), attributes)


@dataclass(frozen=True)
class Careless(Recommender):
    """It keeps erased readers, and its rows do not follow the catalogue's."""

    readers_by_works: Array

    @classmethod
    def fit(cls, data):
        return cls(data.interactions.matrix().toarray())

    def score(self, history, works):
        return self.readers_by_works.sum(axis=0)[works]

    def carry_over(self, data, rows):
        return self

    def forget(self, reader_rows):
        return self


def test_the_contract_notices_a_model_that_keeps_readers_or_mixes_up_rows():
    contract = type("Contract", (RecommenderContract,), {"model_class": Careless})()
    with pytest.raises(AssertionError):
        contract.test_forgetting_zeroes_a_reader_and_keeps_shapes(contract.fitted())
    with pytest.raises(AssertionError):
        contract.test_carrying_over_follows_works_to_their_new_rows(contract.fitted())
