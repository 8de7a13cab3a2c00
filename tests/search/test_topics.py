import pytest

from route_calls import call, search


@pytest.fixture(params=["shop", "shop_with_embeddings"])
def either_shop(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("cosy mystery set in Scotland", "glen"),
        ("shipwrecked with a tiger", "pi"),
        ("marmalade", "vicarage"),
        ("books about dragons", "hobbit"),
        ("harry potter and the sorcerer's stone", "hp1"),
    ],
)
def test_tags_and_descriptions_are_searched(either_shop, query, first):
    item = call("search", either_shop, q=query)["items"][0]
    assert (item["book_id"], item["match"]) == (first, "topic")


def test_a_tag_in_any_spelling_comes_before_its_separate_words(shop):
    for query in ("science fiction", "scifi"):
        assert set(search(shop, query)[:2]) == {"messiah", "children"}


def test_a_misspelt_tag_is_corrected(shop):
    answer = call("search", shop, q="wizzards")
    assert (answer["items"][0]["book_id"], answer["did_you_mean"]) == ("earthsea", "wizards")


@pytest.mark.parametrize(
    ("query", "first"),
    [("a boy and a tiger on a lifeboat", "pi"), ("a spaceman stranded in space", "orbit")],
)
def test_embeddings_find_a_book_described_in_other_words(shop, shop_with_embeddings, query, first):
    assert search(shop_with_embeddings, query)[0] == first
    assert first not in search(shop, query)


@pytest.mark.parametrize("query", ["qzxvk", "asdfgh jkl qwerty", "flurb gnarf wibblet zorp"])
def test_embeddings_find_nothing_for_nonsense(shop_with_embeddings, query):
    assert search(shop_with_embeddings, query) == []


def test_filters_apply_to_the_nearest_embeddings(shop_with_embeddings):
    query = "a boy and a tiger on a lifeboat"
    assert search(shop_with_embeddings, query, authors=["Yann Martel"]) == ["pi"]
    assert "pi" not in search(shop_with_embeddings, query, exclude_authors=["Yann Martel"])
