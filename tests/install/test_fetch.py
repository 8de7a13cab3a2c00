import re

import pytest

from local_sites import Response, local_site
from shelfwise.cli.data import fetch
from shelfwise.errors import ShelfwiseError


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("goodbooks", {"books.csv", "ratings.csv", "tags.csv", "book_tags.csv"}),
        ("goodreads", {"books.csv", "works.csv", "tags.csv"}),
    ],
)
def test_every_file_comes_from_a_pinned_commit(tmp_path, monkeypatch, name, files):
    monkeypatch.chdir(tmp_path)
    with local_site(lambda request: Response(200, request.path.encode())) as url:
        fetch(name, mirror=url)
    fetched = contents(tmp_path / "data" / name)
    assert fetched.keys() == files
    assert all(re.match(r"/[^/]+/[^/]+/[0-9a-f]{40}/", path) for path in fetched.values())


@pytest.mark.parametrize(
    "failure", [Response(404, b"Gone"), Response(200, b"cut", {"Content-Length": 99})]
)
def test_a_failed_download_leaves_no_file_and_the_next_run_keeps_the_rest(tmp_path, failure):
    def failing(request):
        return failure if "works.csv" in request.path else Response(200, b"first")

    with local_site(failing) as url, pytest.raises(ShelfwiseError, match=r"works\.csv could not"):
        fetch("goodreads", tmp_path, url)
    assert contents(tmp_path) == {"books.csv": "first"}

    answers = iter([Response(503, b"Busy"), Response(200, b"second"), Response(200, b"second")])
    with local_site(lambda _: next(answers)) as url:
        fetch("goodreads", tmp_path, url)
    assert contents(tmp_path) == {"books.csv": "first", "works.csv": "second", "tags.csv": "second"}
