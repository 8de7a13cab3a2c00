import pytest
from hypothesis import given
from hypothesis import strategies as st

from route_calls import call, search

NOVELS = ["hp1", "hp3", "hp2"]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("harry poter", NOVELS),
        ("harry potter", [*NOVELS, "hp-film", "hp-pop-up"]),
        ("harrypotter", NOVELS),
        ("harry pot", NOVELS),
        ("harry potter 2", ["hp2"]),
        ("harry potter book three", ["hp3"]),
        ("harry potter and the ch", ["hp2"]),
        ("tolkein", ["hobbit", "tolkien-life"]),
        ("jrr tolkien", ["hobbit"]),
        ("the hobbit by tolkien", ["hobbit"]),
        ("teh hobit", ["hobbit", "hobbit-notes"]),
        ("dostoevsky", ["crime", "idiot", "dostoevsky"]),
        ("Достоевский", ["crime", "idiot"]),
        ("tolstoy", ["war"]),
        ("jk rowling", NOVELS),
        ("j k rowling", NOVELS),
        ("Rowling, J.K.", NOVELS),
        ("books by leguin", ["earthsea"]),
        ("ursula le guin", ["earthsea"]),
        ("dune by frank herbert", ["dune", "messiah", "children"]),
        ("Dune Herbert", ["dune"]),
        ("dune", ["dune"]),
        ("dnue", ["dune"]),
        ("the secrit gardin", ["secret-garden"]),
        ("thesecritgardin", ["secret-garden"]),
        ("the hobbit paperback", ["hobbit"]),
        ("jungle book", ["jungle-book"]),
        ("c++", ["cpp"]),
        ("seven habits", ["habits"]),
        ("slaughter house 5", ["slaughterhouse"]),
        ("stephen king it", ["it"]),
        ("la route", ["road-fr"]),
        ("森", ["norwegian"]),
        ("村上", ["norwegian"]),
    ],
)
def test_the_work_that_is_meant_comes_first(shop, query, first):
    assert search(shop, query)[: len(first)] == first


def test_initials_choose_between_authors_of_one_surname(shop):
    assert search(shop, "cs lewis") == ["screwtape", "pilgrim"]
    assert search(shop, "m lewis")[0] == search(shop, "lewis")[0] == "moneyball"
    assert search(shop, "c s lewis")[0] == "screwtape"


def test_an_exact_title_wins_however_few_read_it(shop):
    assert search(shop, "the garden") == ["garden", "secret-garden"]
    assert search(shop, "Punishment and Crime") == ["essay", "crime"]
    assert search(shop, "The Rod") == ["rod", "road"]


def test_a_correct_query_finds_no_near_spellings(shop):
    assert search(shop, "the road") == ["road"]


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("harry poter", "harry potter"),
        ("the hobit by tolkein", "the hobbit by tolkien"),
        ("crime andd punishment", "crime and punishment"),
        ("harry potter", None),
        ("harry pot", None),
        ("the rod", None),
        ("dostojewski", None),
        ("qzxvk", None),
    ],
)
def test_did_you_mean_gives_the_query_that_the_first_item_matches(shop, query, meant):
    assert call("search", shop, q=query)["did_you_mean"] == meant


def test_every_single_typing_error_in_a_title_is_tolerated(shop):
    title = "the secret garden"
    for at, letter in enumerate(title):
        before, after = title[:at], title[at + 1 :]
        for typed in (after, "x" + after, after[:1] + letter + after[1:], "x" + letter + after):
            assert search(shop, before + typed)[0] == "secret-garden", before + typed


@pytest.mark.parametrize("query", ["0306406152", "ISBN 978-0-306-40615-7"])
def test_an_isbn_gives_that_edition_alone(shop, query):
    [item] = call("search", shop, q=query)["items"]
    assert (item["book_id"], item["match"], item["available"]) == ("road-pb", "isbn", False)


@pytest.mark.parametrize(
    "query", ["", " ? ", "zzzzzz", "asdfgh qwerty", "hobbit xqzvk", "9781861972712", "x" * 2000]
)
def test_nonsense_finds_nothing(shop, query):
    assert search(shop, query) == []


@pytest.mark.parametrize("query", ["*", "words:*", "/.*/", "row:[0 TO 9]", "-zzzz", "zzzz~9"])
def test_query_syntax_has_no_meaning(shop, query):
    assert search(shop, query) == []


def test_operators_are_punctuation(shop):
    assert search(shop, '+dune -messiah^2 "') == search(shop, "dune messiah 2")


@given(
    st.text(max_size=40)
    | st.lists(st.sampled_from(["the", "by", "dune", "j", "1", "hary", "²", "森"])).map(" ".join)
)
def test_any_text_gives_distinct_works(shop, query):
    works = [item["work_id"] for item in call("search", shop, q=query, n=5)["items"]]
    assert len(set(works)) == len(works) <= 5
