import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfwise.books.description import FIELDS, Description, describe
from shelfwise.books.names import author_key, initial_and_surname, publisher_key, split_authors
from shelfwise.books.titles import parse_series_cell, parse_title, series_key

ALPHABETS = [
    "bcfghjkwzéü",
    "бгджзклфщй",
    "βγδζθλξφψ",
    "山川村上春樹",
    "かがきぎはばぱ",
    "김박한강",
    "कखगघचज",
    "بتثجحخ",
]
word = st.sampled_from(ALPHABETS).flatmap(lambda letters: st.text(letters, min_size=3, max_size=8))
word = word.map(str.capitalize)
phrase = st.lists(word, min_size=1, max_size=3).map(" ".join)


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("King, Stephen, 1947-", ["Stephen King"]),
        ("Tolkien, J. R. R. (John Ronald Reuel), 1892-1973, author.", ["J. R. R. Tolkien"]),
        ("Le Guin, Ursula K.", ["Ursula K. Le Guin"]),
        ("García Márquez, Gabriel", ["Gabriel García Márquez"]),
        ("Austen, Jane.", ["Jane Austen"]),
        ("Vonnegut, Kurt, Jr.", ["Kurt Vonnegut Jr."]),
        ("Kurt Vonnegut, Jr.", ["Kurt Vonnegut Jr."]),
        ("Pratchett, Terry; Gaiman, Neil", ["Terry Pratchett", "Neil Gaiman"]),
        ("Terry Pratchett, Neil Gaiman", ["Terry Pratchett", "Neil Gaiman"]),
        ("Terry Pratchett and Neil Gaiman", ["Terry Pratchett", "Neil Gaiman"]),
        ("Terry Pratchett/Neil Gaiman/Terry  Pratchett", ["Terry Pratchett", "Neil Gaiman"]),
        ("Better Homes and Gardens", ["Better Homes and Gardens"]),
        ("Толстой, Лев, 1828-1910", ["Лев Толстой"]),
        ("Unknown", []),
        ("N/A", []),
    ],
)
def test_authors_in_a_cell(cell, names):
    assert list(split_authors(cell)) == names


@pytest.mark.parametrize(
    ("key", "one", "other"),
    [
        (author_key, "J.R.R. Tolkien", "JRR TOLKIEN"),
        (author_key, "Stanisław Lem", "Stanislaw Lem"),
        (author_key, "Sir Arthur Conan Doyle", "Arthur Conan Doyle"),
        (author_key, "Ada Quill, Ph.D.", "Ada Quill"),
        (initial_and_surname, "Ursula LeGuin", "U. K. Le Guin"),
        (publisher_key, "St. Martin's Press", "St Martins Pr"),
        (publisher_key, "Simon &amp; Schuster", "Simon and Schuster, Inc."),
        (series_key, "A Miss Marple Mystery", "Miss Marple Series"),
    ],
)
def test_spellings_share_a_key(key, one, other):
    assert key(one) and key(one) == key(other)


@pytest.mark.parametrize(
    ("one", "other"), [("かき", "がき"), ("Андрей", "Андреи"), ("कमल", "कमला")]
)
def test_diacritics_that_make_another_letter_are_kept(one, other):
    assert author_key(one) != author_key(other)


@given(word, word, st.sampled_from(["", ", 1947-", ", 1828-1910", ", 1947-, author."]))
def test_an_inverted_library_heading_is_put_in_natural_order(given_name, surname, dates):
    assert split_authors(f"{surname}, {given_name}{dates}") == (f"{given_name} {surname}",)


@given(phrase)
def test_keys_ignore_case_spacing_and_composition(name):
    respelled = unicodedata.normalize("NFD", f" {name.upper().replace(' ', '  ')} ")
    assert author_key(name) and author_key(name) == author_key(respelled)
    assert parse_title(name).key == parse_title(respelled).key


@pytest.mark.parametrize(
    ("title", "series", "position"),
    [
        ("Ebb (Tides, #3)", "Tides", 3),
        ("Ebb (Tides  #3)", "Tides", 3),
        ("Ebb (Tides, #0.5)", "Tides", 0.5),
        ("Ebb (Tides, Book Three)", "Tides", 3),
        ("Ebb (Tides, No 3)", "Tides", 3),
        ("Ebb (Tides, Vol. III)", "Tides", 3),
        ("Ebb (Tides, 3)", "Tides", 3),
        ("Ebb [Tides #3]", "Tides", 3),
        ("Ebb (Book 3 of Tides)", "Tides", 3),
        ("Ebb (Tides (Paperback))", "Tides", None),
        ("Ebb (Tides, #3; Moons, #1)", "Tides", 3),
        ("Ebb (Quill, Ada. Tides, Bk. 3.)", "Tides", 3),
        ("Ebb: Book Three of Tides", "Tides", 3),
        ("Tides #3: Ebb", "Tides", 3),
        ("Tides, Vol. 3", "Tides", 3),
        ("Ebb / Flood (Tides, #1-2)", "Tides", None),
        ("Ebb: A Nell Marsh Mystery", "Nell Marsh Mystery", None),
    ],
)
def test_series_in_a_title(title, series, position):
    mention = parse_title(title).mentions[0]
    assert (mention.name, mention.position) == (series, position)


@pytest.mark.parametrize(
    ("title", "volumes"),
    [
        ("Ebb (Tides, #1-3)", (1, 2, 3)),
        ("Ebb (Tides  #1 – 3)", (1, 2, 3)),
        ("Ebb (Tides, #1-2 + 2.5)", (1, 2, 2.5)),
        ("Ebb (Tides, #0.1-0.4)", (0.1, 0.2, 0.3, 0.4)),
        ("Ebb (Tides  #1-2  #4)", (1, 2, 4)),
        ("Ebb (Tides, #1 & #5)", (1, 5)),
        ("Tides: Volumes One to Three", (1, 2, 3)),
        ("Tides, Books Three and Four", (3, 4)),
        ("Tides, Vols. I, II, III", (1, 2, 3)),
        ("Tides, Bks 4-5", (4, 5)),
        ("Tides, Vol. 2, 1914-1918", ()),
        ("Tides, Vol. 2 - 1850", ()),
        ("Tides, Book 1, 20 Recipes", ()),
    ],
)
def test_the_volumes_of_a_set(title, volumes):
    mention = parse_title(title).mentions[0]
    assert (mention.name, mention.volumes) == ("Tides", volumes)
    assert (mention.position is None) == bool(volumes)


@pytest.mark.parametrize("text", ["Moons, #1; Tides, #4", "Moons #1, Tides #4"])
def test_a_book_may_name_several_series(text):
    for mentions in (parse_title(f"Ebb ({text})").mentions, parse_series_cell(text, None)):
        assert [(m.name, m.position) for m in mentions] == [("Moons", 1), ("Tides", 4)]


@pytest.mark.parametrize("title", ["Trust No One", "The No. 1 Tea Shop", "Catch-22", "(Un)tied"])
def test_numbers_that_are_not_volumes(title):
    assert not parse_title(title).mentions and not parse_title(title).qualifiers


@pytest.mark.parametrize(
    ("cell", "name", "position"),
    [("Tides ; 3", "Tides", 3), ("Tides #3", "Tides", 3), ("Station 9", "Station 9", None)],
)
def test_a_series_column(cell, name, position):
    (series,) = parse_series_cell(cell, None)
    assert (series.name, series.position) == (name, position)


@given(phrase, phrase, st.integers(1, 99), st.sampled_from([", #", " #", ", Book ", ", том "]))
def test_a_series_is_found_and_does_not_change_the_title_key(title, series, position, style):
    parsed = parse_title(f"{title} ({series}{style}{position})")
    assert [(m.name, m.position) for m in parsed.mentions] == [(series, position)]
    assert parsed.key == parse_title(title).key


@given(phrase, st.integers(1, 50), st.sampled_from([", Vol. {}", " (Part {})", " #{}"]))
def test_volumes_differ(title, volume, style):
    assert len({parse_title(title + style.format(n)).key for n in (volume, volume + 1)}) == 2


@given(st.text() | st.text("#()[],:;.- 12ivıİVol book or the a"))
def test_any_text_can_be_parsed(text):
    assert isinstance(parse_title(text).key, str)
    assert all(map(author_key, split_authors(text)))
    assert isinstance(describe(dict.fromkeys(FIELDS, text)), Description)
    assert all(series.key for series in parse_series_cell(text, None))


def test_a_description_is_cleaned():
    fields = {
        "book_id": 7,
        "title": " NULL ",
        "authors": ["Quill, Ada", "Bo Reed"],
        "isbn": "0-306-40615-2",
        "year": 0,
        "pages": "xii, 320 p.",
        "language": "French",
        "subjects": "Sea stories; TIDES.",
        "people": ["Marsh, Nell"],
        "ratings_count": float("nan"),
        "colour": "blue",
    }
    assert describe(fields) == Description(
        book_id="7",
        title="NULL",
        authors=("Ada Quill", "Bo Reed"),
        isbn="9780306406157",
        pages=320,
        language="fr",
        subjects=("sea stories", "tides"),
        people=("marsh, nell",),
    )
