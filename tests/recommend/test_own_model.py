"""A model that a user names in the settings, from its first build to its removal."""

import sys

import numpy as np
import pytest

from route_calls import ids, recommend
from running import build, command, site_client
from shelfwise.errors import InputError
from shelfwise.home.folder import Home
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.settings import Settings
from shelfwise.store.snapshot import open_snapshot

MODULE = """
from dataclasses import dataclass

import numpy as np

from shelfwise.recommend.base import Recommender


@dataclass(frozen=True)
class Overlap(Recommender):
    matrix: np.ndarray
    power: int

    @classmethod
    def fit(cls, data, power=1):
        return cls(data.interactions.matrix().toarray(), power)

    def score(self, history, works):
        overlap = self.matrix[:, history.works].sum(axis=1)
        overlap[np.arange(len(overlap)) == history.row] = 0
        return overlap**self.power @ self.matrix[:, works]

    def forget(self, reader_rows):
        matrix = self.matrix.copy()
        matrix[reader_rows] = 0
        return Overlap(matrix, self.power)
"""


@pytest.fixture
def with_model(tmp_path, redis_url, monkeypatch):
    (tmp_path / "shop_models.py").write_text(MODULE)
    monkeypatch.delitem(sys.modules, "shop_models", raising=False)

    def with_model(name="overlap", **spec):
        spec = {"class": "shop_models:Overlap", "folder": tmp_path} | spec
        models = {"models": {name: spec}}
        return Settings(home=tmp_path / "home", redis_url=redis_url, recommendations=models)

    return with_model


@pytest.mark.slow
def test_it_is_served_ranked_evaluated_carried_over_and_purged(with_model, sample_source):
    settings = with_model(options={"power": 2}, ranker=True)
    first = build(settings, [str(sample_source)])
    recommenders = Recommenders.load(first)
    assert recommenders.models["overlap"].power == 2
    assert {"overlap.score", "overlap.relative"} <= set(recommenders.ranker.trees.inputs)
    assert "overlap" in command(settings, "evaluate", "recommendations").stdout

    build(settings, train=False)
    with site_client(settings) as client:
        body = {"history": [{"book_id": "dune"}], "model": "overlap", "max_year": 1990}
        answer = client.post("/v1/recommendations", json=body).json()
    assert {item["model"] for item in answer["items"]} == {answer["model"]} == {"overlap"}
    assert "dune-messiah" in ids(answer) and "dune" not in ids(answer)

    rows = [release.index.readers.row("sim-1") for release in Home(settings.home).releases()]
    assert command(settings, "erase", "sim-1").exit_code == 0
    for release, row in zip(Home(settings.home).releases(), rows, strict=True):
        per_reader = Recommenders.load(release).models["overlap"].matrix.sum(axis=1)
        assert list(np.flatnonzero(per_reader == 0)) == [row]


@pytest.mark.slow
def test_removing_it_and_its_code_blocks_neither_builds_nor_erasure(
    with_model, sample_source, tmp_path
):
    build(with_model(), [str(sample_source)])
    (tmp_path / "shop_models.py").unlink()
    del sys.modules["shop_models"]
    settings = Settings(home=tmp_path / "home", redis_url=with_model().redis_url)
    assert "shop_models:Overlap" in str(command(settings, "erase", "sim-1").exception)

    release = build(settings)

    assert [kept.name for kept in Home(settings.home).releases()] == [release.name]
    with open_snapshot(settings) as snapshot, pytest.raises(InputError, match="no model"):
        recommend(snapshot, ["dune"], model="overlap")


@pytest.mark.parametrize(
    ("name", "spec", "message"),
    [
        ("popular", {}, "built-in name"),
        ("mine", {"class": "shop_models:Absent"}, "cannot be imported"),
        ("mine", {"class": "pathlib:Path"}, "dataclass.*Recommender"),
        ("mine", {"options": {"powre": 2}}, "powre"),
    ],
)
def test_a_wrong_setting_is_named_before_any_work(with_model, name, spec, message):
    with pytest.raises(InputError, match=message):
        build(with_model(name, **spec), ["no such source"])
