import pytest

from shelfwise.books.genres import (
    GENRES,
    Audience,
    audience_of_label,
    audience_of_tag,
    genre_of_tag,
)


@pytest.mark.parametrize(
    ("audience", "labels", "tags"),
    [
        (
            Audience.CHILDREN,
            ["Juvenile", "Children's", "Ages 4-8"],
            ["children s", "picture books"],
        ),
        (Audience.YOUNG_ADULT, ["YA", "young-adult", "12+"], ["young adult fiction", "ya"]),
        (Audience.ADULT, ["Adult", "General/trade", "18+"], ["adult fiction"]),
        (Audience.UNKNOWN, ["staff"], ["child abuse", "children", "adultery", "kidnapping"]),
    ],
)
def test_audiences(audience, labels, tags):
    assert {*map(audience_of_label, labels), *map(audience_of_tag, tags)} == {audience}


def test_genres():
    tags = ["Fiction, science fiction, general", "mysteries", "science", "historical fiction"]
    found = [GENRES[genre_of_tag(tag)] for tag in tags]
    assert found == ["science fiction", "crime", "non-fiction", "fiction"]
    assert genre_of_tag("lighthouses") is None
