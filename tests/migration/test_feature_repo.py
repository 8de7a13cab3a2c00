"""A user's feature repo holds only their own views. Format 1 copied the built-in ones into it."""

import pytest

from format_1 import contents, unpack
from running import command, definitions
from shelfwise.settings import Settings
from shelfwise.store.feature_repo import write_repo


def python_files(folder):
    return {file.name: file.read_text() for file in folder.glob("*.py")}


def test_init_copies_no_view_and_the_repo_still_has_them_all(tmp_path):
    settings = Settings(home=tmp_path / "home")
    assert command(settings, "init", tmp_path).exit_code == 0
    files = python_files(repo := tmp_path / "feature_repo")
    assert files.keys() == {"entities.py", "built_in.py"}
    assert sum(len(text.splitlines()) for text in files.values()) < 10
    own = definitions(Settings(home=tmp_path / "home", feature_repo=repo))
    assert repr(own.layout()) == repr(definitions(settings).layout())


@pytest.mark.slow
def test_unedited_copies_are_replaced_and_the_users_views_stay(tmp_path):
    settings = unpack(tmp_path)
    before = python_files(settings.feature_repo)
    assert command(settings, "migrate").exit_code == 0
    write_repo(new := tmp_path / "new")
    own = {name: text for name, text in before.items() if "work_loans" in text}
    assert python_files(settings.feature_repo) == python_files(new) | own and len(own) == 1


@pytest.mark.parametrize(
    ("file", "added", "advice"),
    [
        ("catalogue_views.py", "# Edited.\n", "Move what you added"),
        ("mine.py", "from catalogue_views import work\n", "shelfwise.feature_repo.built_in"),
    ],
)
@pytest.mark.slow
def test_a_repo_that_needs_its_owner_stops_the_migration(tmp_path, file, added, advice):
    settings = unpack(tmp_path)
    with (settings.feature_repo / file).open("a") as text:
        text.write(added)
    before = contents(tmp_path)
    message = str(command(settings, "migrate").exception)
    assert file in message and advice in message
    assert contents(tmp_path) == before

    (settings.feature_repo / file).unlink()
    assert command(settings, "migrate").exit_code == 0
