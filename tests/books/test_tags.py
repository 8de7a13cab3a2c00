import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfwise.books.tags import is_catalogue_note, tag_key


@pytest.mark.parametrize(
    "spellings",
    [
        ("science fiction", "Sci-Fi", "scifi", "SF", "Fiction, science fiction, general"),
        ("non-fiction", "Nonfiction", "non fic"),
        ("mystery", "Mysteries", "FICTION / Mystery & Detective / General"),
        ("children's", "children-s", "kids", "children's books"),
        ("zombie", "zombies"),
        ("fiction", "Fiction, general"),
        ("historical fiction", "fiction, historical"),
    ],
)
def test_spellings_of_a_tag_share_a_key(spellings):
    assert len(set(map(tag_key, spellings))) == 1


def test_different_subjects_keep_different_keys():
    tags = ["science", "science fiction", "fiction", "non-fiction", "new", "news", "history"]
    tags += ["historical fiction", "world war i", "world war ii", "us", "u", "???", "!!!"]
    assert len(set(map(tag_key, tags))) == len(tags)


@given(st.text(min_size=1))
def test_any_tag_has_a_key(tag):
    assert tag_key(tag)


def test_catalogue_notes():
    tags = ["large type books", "nyt:hardcover=2008", "fiction", "sea stories", "science fiction"]
    assert list(map(is_catalogue_note, tags)) == [True, True, True, False, False]
