"""What builds embed, reuse and keep, with the real model."""

import json
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import shelfwise
from running import SHELFWISE, free_port, variables, write_rows
from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.features.embeddings import TextEmbeddings
from shelfwise.home.folder import Home
from shelfwise.recommend.text_vectors import TextVectors
from shelfwise.settings import Settings
from shelfwise.settings.models import DEFAULT_TEXT_MODEL, TextSettings
from shelfwise.store.snapshot import open_snapshot
from shelfwise.text.encoder import Encoder

DEFAULT = {"model": DEFAULT_TEXT_MODEL}


def books(count=6, title="Tale"):
    """The lower its number, the more a book is rated."""
    return [
        {"book_id": n, "title": f"{title} {n}", "authors": f"Ann {'Abel' if n < 2 else 'Boyd'}"}
        | {"work_id": f"w{n}", "publisher": "Pier", "ratings_count": 1000 - n}
        for n in range(count)
    ]


def embeddings(settings):
    return TextEmbeddings.load(Home(settings.home).current().artifacts)


@pytest.fixture
def encoded(encoder, monkeypatch):
    """A function that gives the works' texts that were encoded since it was last called."""
    texts, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, t: texts.extend(t) or encode(self, t))

    def encoded():
        found, texts[:] = sorted(text for text in texts if " by " in text), []
        return found

    return encoded


def build_command(settings, source, **environment):
    """In a new process, as the hub's client reads its variables on import. Returns the messages."""
    command, env = [*SHELFWISE, "build", source], variables(settings) | environment
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def offline_build(settings, tmp_path, source):
    """With an empty hub cache, and a hub that refuses connections."""
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HUB_CACHE": str(tmp_path / "hub")}
    return build_command(settings, source, **hub, no_proxy="127.0.0.1")


def test_views_and_history_follow_the_texts_and_nothing_is_embedded_twice(build_home, encoded):
    settings = build_home(rows := books(), text=DEFAULT)
    assert len(encoded()) == 6
    with open_snapshot(settings) as snapshot:
        works = [row["embedding"] for row in snapshot.values("work_embedding", ["w0", "w1"])]
        ids = snapshot.index.ids
        [author] = snapshot.values("author_embedding", [ids["author_id"][0]])
        [publisher] = snapshot.values("publisher_embedding", ids["publisher_id"].all())
    assert np.linalg.norm(works, axis=1) == pytest.approx(1, abs=0.01)
    assert author["embedding"] == pytest.approx(np.mean(works, axis=0), abs=0.002)
    assert len(publisher["embedding"]) == 64
    frame = pd.DataFrame({"book_id": ["0"]})
    stored = shelfwise.historical_features(frame, "work_embedding", settings)
    assert list(stored.work_embedding__embedding[0]) == list(works[0])

    shutil.rmtree(Home(settings.home).embedding_cache)
    rows[3]["description"] = "<p>A whale.</p>"
    build_home(rows[::-1], train=False, text=DEFAULT)
    assert encoded() == ["Tale 3 by Ann Boyd. A whale."]
    files = sorted(Home(settings.home).current().history.glob("work_embedding/*"))
    assert [len(pd.read_parquet(file)) for file in files] == [6, 1]


def test_the_budget_goes_to_the_most_read_and_later_builds_continue(
    build_home, encoded, monkeypatch
):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)  # One batch is then 32 texts.
    hurried, loans = DEFAULT | {"budget_seconds": 1e-6}, [{"reader_id": "r", "book_id": 49}]
    first = embeddings(build_home(books(50), loans, text=hurried))
    assert list(np.flatnonzero(first.works.has_vector)) == [*range(31), 49]
    assert (len(encoded()), first.complete_from) == (32, 1)
    vectors = TextVectors(np.zeros((50, 0)), first.reduced(), first.complete_from)
    readers = np.arange(50) == 49
    assert np.array_equal(vectors.for_holdout(readers).embeddings.any(axis=1), readers)

    second = embeddings(build_home(books(50), loans, train=False, text=hurried))
    assert (len(encoded()), second.complete_from) == (18, 0)

    # Every text changes. The works that must wait keep the vectors that they have.
    third = embeddings(build_home(books(50, "Saga"), loans, train=False, text=hurried))
    is_kept = (third.works.take(np.arange(50)) == second.works.take(np.arange(50))).all(axis=1)
    assert list(np.flatnonzero(is_kept)) == list(range(31, 49))
    build_home(books(50, "Saga"), loans, train=False, text=hurried)
    assert len(encoded()) == 50


def test_a_refused_build_loses_no_vectors(build_home, encoded):
    strict = {"text": DEFAULT, "releases": {"min_rows_lost": 0}}
    build_home(books(), **strict)
    encoded()
    with pytest.raises(ShelfwiseError, match="books fell"):
        build_home(books(2, "Saga"), force=False, **strict)
    assert len(encoded()) == 2
    build_home(books(2, "Saga"), **strict)
    assert encoded() == []


def test_the_model_changes_only_when_the_models_are_trained(build_home, model_folder, encoded):
    first = embeddings(build_home(books(), text=DEFAULT))
    # The same files under another name give the same vectors.
    own = {"text": {"model": str(model_folder)}, "releases": {"min_rows_lost": 0}, "force": False}
    assert embeddings(build_home(books(), **own)).model == str(model_folder)
    assert len(encoded()) == 6

    tokenizer = json.loads((file := model_folder / "tokenizer.json").read_text())
    tokenizer["normalizer"]["lowercase"] = False
    file.write_text(json.dumps(tokenizer))
    assert embeddings(build_home(books(), train=False, **own)).fingerprint == first.fingerprint
    assert encoded() == []
    assert embeddings(build_home(books(), **own)).fingerprint != first.fingerprint
    assert len(encoded()) == 6

    without = own | {"text": {"model": "none"}}
    shutil.rmtree(model_folder)
    assert embeddings(build_home(books(), train=False, **without)).encoder.encode(["x"]).any()
    assert embeddings(build_home(books(), **without)) is None


def test_an_offline_build_uses_words_alone_or_the_releases_copy(build_home, encoder, tmp_path):
    source = write_rows(tmp_path / "books.csv", books())
    settings = Settings(home=tmp_path / "home", text=DEFAULT)
    assert "goes on with words alone" in offline_build(settings, tmp_path, source)
    assert embeddings(settings) is None

    assert embeddings(build_home(books(), train=False, text=DEFAULT)).works.has_vector.all()
    write_rows(tmp_path / "books.csv", books(7))
    other = Settings(home=settings.home, text={"model": "someone/another-model"})
    messages = offline_build(other, tmp_path, source)
    assert f"goes on with {DEFAULT_TEXT_MODEL}" in messages and "Embedded 1 " in messages
    assert embeddings(settings).works.has_vector.sum() == 7


def test_damaged_vectors_are_computed_again(build_home, encoded):
    home = Home(build_home(books(), text=DEFAULT).home)
    for file in [
        *home.embedding_cache.iterdir(),
        home.current().artifacts / "text/works/codes.npy",
    ]:
        os.truncate(file, 200)
    assert embeddings(build_home(books(), text=DEFAULT)).works.has_vector.all()
    assert len(encoded()) == 12


def test_a_folder_that_holds_no_usable_model_is_refused(build_home, model_folder):
    (model_folder / "model.onnx").write_text("not a network")
    with pytest.raises(InputError, match="cannot encode a text"):
        build_home(books(), text={"model": str(model_folder)})
    with pytest.raises(InputError, match=r"must be a folder with tokenizer\.json"):
        build_home(books(), text={"model": "./absent"})


def test_a_folder_is_told_from_a_hub_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/mini").mkdir(parents=True)
    names = ["models/mini", "owner/name@v1.0", "None"]
    resolved = [str(tmp_path / "models/mini"), "owner/name@v1.0", "none"]
    assert [TextSettings(model=name).model for name in names] == resolved


def test_the_first_build_downloads_the_model_into_the_release(tmp_path):
    settings = Settings(home=tmp_path / "home", text=DEFAULT)
    source = write_rows(tmp_path / "books.csv", books())
    messages = build_command(settings, source, HF_HUB_CACHE=str(tmp_path / "hub"))
    assert f"Downloading {DEFAULT_TEXT_MODEL} (23 MB): 100%" in messages
    shutil.rmtree(tmp_path / "hub")
    [query] = (found := embeddings(settings)).encoder.encode(["Tale 4 by Ann Boyd"])
    assert list(found.works.nearest(query, 1)[0]) == [4]
