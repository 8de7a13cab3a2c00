"""A home with a truncated file, or with the wrong permissions."""

import os

import pytest

from running import build, command, site_client
from shelfwise.errors import ShelfwiseError
from shelfwise.home.folder import Home

BOOKS = [{"book_id": "emma", "title": "Emma", "pages": 100}, {"book_id": "dune", "title": "Dune"}]
RATINGS = [{"reader_id": "r1", "book_id": "emma", "rating": 4}]


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


@pytest.mark.parametrize(
    "pattern",
    ["release.json", "index/titles/data.npy", "history/book/*", "catalogue/books.parquet"],
)
def test_doctor_names_a_truncated_file_and_rollback_works(build_home, pattern):
    first = Home(build_home(BOOKS, RATINGS).home).current_name()
    settings = build_home([BOOKS[0] | {"pages": 200}, BOOKS[1]], RATINGS, train=False)
    truncate(file := max(Home(settings.home).current().path.glob(pattern)))

    result = command(settings, "doctor")
    assert result.exit_code == 1
    assert str(file) in result.stdout
    with pytest.raises(ShelfwiseError, match=file.name):
        build(settings, train=False)

    assert command(settings, "rollback").exit_code == 0
    with site_client(settings) as client:
        assert client.get("/v1/search", params={"q": "emma"}).json()["release"] == first
    build(settings, train=False)
    assert command(settings, "doctor").exit_code == 0


def test_a_history_file_that_both_releases_share_is_left_out_only_by_force(build_home):
    build_home(BOOKS, RATINGS)
    settings = build_home(BOOKS, RATINGS, train=False)
    truncate(*Home(settings.home).current().history.glob("book/*"))

    assert command(settings, "rollback").exit_code == 0
    with pytest.raises(ShelfwiseError, match="build --force"):
        build(settings, train=False)
    release = build(settings, train=False, force=True)

    assert release.manifest.coverage["book:pages"] == 1
    assert command(settings, "erase", "r1").exit_code == 0
    assert command(settings, "doctor").exit_code == 0


def test_a_home_is_private_whoever_made_the_folder(build_home, tmp_path):
    (home := tmp_path / "home").mkdir()
    home.chmod(0o755)
    settings = build_home(BOOKS, RATINGS)
    assert home.stat().st_mode & 0o777 == 0o700

    home.chmod(0o755)
    assert f"chmod 700 {home}" in command(settings, "doctor").stdout


def test_a_folder_that_has_unrelated_files_keeps_its_mode_and_our_entries_are_private(
    build_home, tmp_path
):
    tmp_path.chmod(0o755)
    settings = build_home(BOOKS, RATINGS, home=tmp_path)
    modes = {path.name: path.stat().st_mode & 0o077 for path in [tmp_path, *tmp_path.iterdir()]}
    assert modes[tmp_path.name]
    assert [modes[name] for name in ("home.json", "releases", "feedback.db")] == [0, 0, 0]
    assert command(settings, "doctor").exit_code == 0
