import csv
import io
import itertools

import pandas as pd
import pytest

from shelfwise.books.description import describe
from shelfwise.catalogue.identity import build_identities


def books_csv(*titles, **columns):
    """A books file. By default, ids count from 0 and there is one author."""
    table = {"book_id": range(len(titles)), "title": titles, "authors": ["Ada Quill"] * len(titles)}
    table |= columns
    csv.writer(text := io.StringIO()).writerows([table, *zip(*table.values(), strict=True)])
    return text.getvalue()


def work_codes(catalogue):
    return pd.factorize(catalogue.books.work_id)[0].tolist()


@pytest.mark.parametrize(
    "titles",
    [
        ("The Ebb", "EBB, THE", "Ebb: A Novel", "Ebb (Tides, #1)", "Ebb (Penguin Classics)"),
        ("Ebb", "Ebb: The Year the Sea Left", "Ebb: Ebb", "Ebb; or, The Dry Harbour"),
        ("Ebb", "Ebb Board Book", "Ebb: The 40th Anniversary Edition of a Classic"),
        ("Salt & Sand", "Salt and Sand", "Sált and Sand (Book 2)"),
        ("Tides, Vol. 2", "Tides (Volume II)", "Tides Volume Two"),
        ("Ebb (Tides, #1)", "Ebb (Tides, #2)"),
        ("Отлив", "ОТЛИВ (Море, #1)"),
    ],
)
def test_editions_of_one_work(run_import, titles):
    assert set(work_codes(run_import(books=books_csv(*titles))[0])) == {0}


@pytest.mark.parametrize(
    "titles",
    [
        ("Tides, Vol. 1", "Tides, Vol. 2", "Tides (Part 3)", "Tides (4)"),
        ("Tides (Tides, #1)", "Tides (Tides, #2)", "Tides (Tides, #1-2)"),
        ("Ebb", "Ebb (Boxed Set)", "Ebb (Study Guide)", "Ebb: The Graphic Novel"),
        ("Tides", "Tides: Spring Water", "Tides: Neap Water"),
        ("Tides", "Tides: Ebb", "Ebb"),
        ("Diaries: Years 1920 to 1930", "Diaries: Years 1920 to 1930 and 1931"),
        ("Learn C", "Learn C++", "Learn C#"),
        ("?", "!", "引き潮", "満ち潮"),
    ],
)
def test_different_works(run_import, titles):
    assert work_codes(run_import(books=books_csv(*titles))[0]) == list(range(len(titles)))


def test_equal_titles_are_merged_only_for_the_same_author(run_import):
    authors = ["Ada Quill", "Quill, A.", "Bo Quill", "", ""]
    assert work_codes(run_import(books=books_csv(*["Poems"] * 5, authors=authors))[0]) == [
        0,
        0,
        1,
        2,
        3,
    ]


def test_a_translation_is_matched_by_its_series_position(run_import):
    file = books_csv("Ebb (Tides, #1)", "Reflujo (Tides, #1)", language=["eng", "Spanish"])
    assert work_codes(run_import(books=file)[0]) == [0, 0]


def test_the_sources_work_ids_are_kept(run_import):
    file = books_csv("Ebb", "Reflujo", "Ebb", "Reflujo", work_id=["x", "x", "y", ""])
    assert run_import(books=file)[0].books.work_id.tolist() == ["x", "x", "y", "x"]


ISBNS = ["9780306406157", "9780804429573", "9781861972712", "9783161484100"]
LINKS = "isbn,work\n" + "".join(f"{isbn},OL{n // 3}W\n" for n, isbn in enumerate(ISBNS))
TAGS = "work,subjects,places\nOL0W,\"['Sea', 'Tides']\",[]\nOL1W,['Moon'],['Peru']\n"


def test_open_library_joins_editions_but_not_volumes(run_import):
    file = books_csv(
        "Ebb", "Reflujo", "Ebb, Vol. 2", isbn=ISBNS[:3], subjects=["Boats; Sea", "", ""]
    )
    catalogue, _ = run_import(books=file, works=LINKS, tags=TAGS)
    assert work_codes(catalogue) == [0, 0, 1]
    assert list(catalogue.works.subjects[0]) == ["boats", "sea", "tides"]
    assert (len(catalogue.links), len(catalogue.linked_tags)) == (4, 2)


def test_what_enrich_found_is_used(run_import, tmp_path):
    run_import(books=books_csv("Ebb"), works=LINKS, tags=TAGS)[0].save(
        tmp_path / "home" / "openlibrary"
    )
    catalogue, _ = run_import(books=books_csv("Moonrise", isbn=ISBNS[3:]))
    assert list(catalogue.works.places[0]) == ["peru"]


def test_ids_are_stable_across_additions_splits_and_removals(run_import):
    first, _ = run_import(books=books_csv("Ebb", "Ebb", "Ebb", "Flood", book_id="bcde"))
    second, _ = run_import(
        books=books_csv("Ebb", "Neap", "Ebb", "Ebb", book_id="abcd"), previous=first
    )
    before, after = (c.books.set_index("book_id").work_id for c in (first, second))
    assert after["a"] == after["c"] == before["c"] != after["b"]
    assert after["e"] == before["e"]
    assert second.works.removed.tolist() == [False, False, True]


def test_ids_do_not_depend_on_the_order_of_rows(run_import):
    rows = [("1", "Ebb"), ("2", "Ebb: A Novel"), ("3", "Flood")]
    found = set()
    for order in itertools.permutations(rows):
        ids, titles = zip(*order, strict=True)
        catalogue, _ = run_import(books=books_csv(*titles, book_id=ids))
        found.add(tuple(catalogue.books.sort_values("book_id").work_id))
    assert len(found) == 1


def test_spellings_of_an_author_share_a_stable_id(run_import):
    authors = ["Ada M. Quill", "Ada M Quill", "ADA QUILL", "Ada Mary Quill", "Ada R. Quill"]
    first, _ = run_import(books=books_csv("A", "B", "C", "C", "D", authors=authors))
    assert [ids[0] for ids in first.books.author_ids] == ["adaquill"] * 4 + ["adarquill"]
    later = books_csv("D", "E", "F", authors=["Ada R. Quill"] * 3, book_id="456")
    assert set(run_import(books=later, previous=first)[0].works.author_id[:3]) == {"adarquill"}


def series_and_positions(catalogue):
    works = catalogue.works.fillna({"series_position": 0})
    return list(zip(works.series, works.series_position, strict=True))


def test_series_are_distinguished_from_imprints(run_import):
    rows = [
        ("Ebb (Tides Trilogy, Book 1)", "Ada Quill", ("Tides Trilogy", 1)),
        ("Flood (Tides Trilogy (Paperback))", "Ada Quill", ("Tides Trilogy", 0)),
        ("Tides: Neap", "Ada Quill", ("Tides Trilogy", 0)),
        ("One Oar (Penguin Classics)", "Bo Reed", (None, 0)),
        ("Two Oars (Penguin Classics)", "Bo Reed", (None, 0)),
        ("Kiss (Moonlit Hearts, No 2110)", "Cy Vale", (None, 0)),
        ("Dust (Evergreen)", "Di Ash", (None, 0)),
        ("Rust (Evergreen)", "Ed Birch", (None, 0)),
        ("Shelved (The Hidden Library, #2)", "Flo Elm", ("The Hidden Library", 2)),
    ]
    titles, authors, expected = zip(*rows, strict=True)
    assert series_and_positions(run_import(books=books_csv(*titles, authors=authors))[0]) == list(
        expected
    )


@pytest.mark.parametrize(
    ("names", "is_one"),
    [
        (("Sailor's Guide to the Tides, #1", "Sailor's Guide, #2"), True),
        (("Nell Marsh, #1", "Marsh, #2"), True),
        (("Marsh & Reed, #1", "Marsh/Reed Novels, #2"), True),
        (("Tide Walker, #1", "Tide Walkers/Ada Quill, Bk 2"), True),
        (("Nell Marsh, #1", "Marsh, #1"), False),
        (("Nell Marsh, #1", "Young Nell Marsh, #2"), False),
        (("Tides, #1", "Tides: The Return, #2"), False),
    ],
)
def test_spellings_of_a_series_are_one_series(run_import, names, is_one):
    catalogue, _ = run_import(books=books_csv(f"Ebb ({names[0]})", f"Flood ({names[1]})"))
    assert catalogue.works.series_id.nunique() == (1 if is_one else 2)
    identify = build_identities(catalogue).identify
    for name, series_id in zip(names, catalogue.works.series_id, strict=True):
        new = describe({"title": f"Surf ({name}0)", "authors": "Ada Quill"})
        assert identify(new).series_id == series_id


def test_the_main_series_is_the_one_that_most_books_name_first(run_import):
    titles = "Ebb (Tides, #1)", "Flood (Tides, #2; Gulls, #1)", "Neap (Moons, #1; Tides, #3)"
    catalogue, _ = run_import(books=books_csv(*titles, "All, Vol. 2 (Tides, #4-6)"))
    assert series_and_positions(catalogue) == [("Tides", n) for n in (1, 2, 3, 0)]


def test_a_publishers_line_is_not_a_series(run_import):
    writers = [f"Ada {letter}uill" for letter in "BCDFGHJKL"]
    rows = [(f"Kiss {n} (Sweet Hearts, No {n})", name) for n, name in enumerate(writers, 1)]
    rows += [(f"{title} (Bo Reed 2004)", "Bo Reed") for title in ("Oars", "Sails")]
    rows += [(f"Mast {n} (Cy Vale, No {n})", "Cy Vale") for n in (3, 8)]
    rows += [("Brides (2 Novels in 1)", "Di Ash"), ("Vows (Signet Romance #2860)", "Ed Birch")]
    shared = [(f"Deep Fleet: Wreck {n} (Deep Fleet, No {n})", a) for n, a in enumerate(writers, 1)]
    titles, authors = zip(*rows, *shared, strict=True)
    catalogue, _ = run_import(books=books_csv(*titles, authors=authors))
    assert catalogue.works.series.tolist() == [None] * len(rows) + ["Deep Fleet"] * len(shared)


def test_shelves_with_real_support_become_subjects(run_import):
    shelves = ["fiction", "non-fiction", "sci-fi", "scifi", "romance", "lighthouses"]
    counts = [(20, 9, 600, 400, 15, 15), (3, 500, 0, 0, 0, 0), *[(0, 0, 0, 0, 900, 0)] * 2]
    rows = [f"{b},{t},{n}\n" for b, row in enumerate(counts) for t, n in enumerate(row) if n]
    catalogue, _ = run_import(
        books=books_csv("Ebb", "Flood", "Neap", "Surf", goodreads_book_id=range(4)),
        tags="tag_id,tag_name\n" + "".join(f"{n},{name}\n" for n, name in enumerate(shelves)),
        book_tags="goodreads_book_id,tag_id,count\n" + "".join(rows),
    )
    assert list(catalogue.works.subjects[:2]) == [
        ("sci fi", "fiction", "lighthouses"),
        ("non fiction",),
    ]


def test_a_novel_loses_the_non_fiction_tag_of_its_study_editions(run_import):
    tags = (
        "work,subjects\nOL0W,Fiction; Sea fiction; Pirates in fiction; Moon fiction; Nonfiction\n"
    )
    tags += "OL1W,Nonfiction; Fiction writing\n"
    file = books_csv("Ebb", "Flood", isbn=[ISBNS[0], ISBNS[3]])
    works = run_import(books=file, works=LINKS, tags=tags)[0].works
    assert ["nonfiction" in subjects for subjects in works.subjects] == [False, True]


def test_titles_that_begin_with_their_authors_series(run_import):
    titles = (
        "Nell Marsh",
        "Ebb (Nell Marsh, #2)",
        "Nell Marsh at Sea (Book 3)",
        "Nell Marsh: A Life",
    )
    catalogue, _ = run_import(books=books_csv(*titles, authors=["Ada Quill"] * 3 + ["Bo Reed"]))
    assert series_and_positions(catalogue) == [*(("Nell Marsh", n) for n in (1, 2, 3)), (None, 0)]


def test_a_series_column_overrides_titles(run_import):
    titles = ("Ebb (Tides, #1)", "Flood (Book 2)", "Neap")
    file = books_csv(*titles, series=["Seas", "Seas", "Seas ; 3"], series_position=[7, "", ""])
    assert series_and_positions(run_import(books=file)[0]) == [
        ("Seas", 7),
        ("Seas", 2),
        ("Seas", 3),
    ]


def test_two_series_of_one_name_stay_apart_and_a_shared_one_together(run_import):
    titles = ("A (Legacy, #1)", "B (Legacy, #1)", "C (Fleet, #1)", "D (Fleet, #2)")
    catalogue, _ = run_import(books=books_csv(*titles, authors=["Ada Quill", "Bo Reed"] * 2))
    assert pd.factorize(catalogue.works.series_id)[0].tolist() == [0, 1, 2, 2]


@pytest.fixture
def identify(run_import):
    file = books_csv(
        *("Ebb (Tides, #1)", "Saga (Saga, #1)", "Saga (Saga, #2)", "Flood: The Year It Rained"),
        work_id=["ebb", "saga-1", "saga-2", "flood"],
        isbn=[ISBNS[0], "", "", ""],
    )
    identities = build_identities(run_import(books=file, works=LINKS, tags=TAGS)[0])
    return lambda **fields: identities.identify(describe(fields))


@pytest.mark.parametrize(
    ("fields", "work"),
    [
        ({"isbn": "0306406152"}, "ebb"),
        ({"isbn": ISBNS[1], "title": "Reflujo"}, "ebb"),
        ({"isbn": ISBNS[1], "title": "Ebb: Study Guide"}, None),
        ({"work_id": "flood"}, "flood"),
        ({"title": "THE EBB: A NOVEL", "authors": "Quill, Ada"}, "ebb"),
        ({"title": "Flood", "authors": "Ada Quill"}, "flood"),
        ({"title": "Saga (Saga, #2)", "authors": "Ada Quill"}, "saga-2"),
        ({"title": "Saga (Saga, #3)", "authors": "Ada Quill"}, None),
        ({"title": "Saga", "authors": "Ada Quill"}, None),
        ({"title": "Ebb", "authors": "Bo Reed"}, None),
        ({"title": "Ebb"}, None),
        ({}, None),
    ],
)
def test_the_work_of_a_described_book(identify, fields, work):
    assert identify(**fields).work_id == work


def test_a_new_book_gets_the_catalogues_ids_and_open_librarys_tags(identify):
    new = identify(
        title="Neap (The Tides Series, Book 3)",
        authors="Quill, Ada M.; Zed New",
        publisher="Gull Press",
        isbn=ISBNS[3],
        places="Chile",
    )
    assert (new.work_id, new.author_ids, new.publisher_id) == (None, ("adaquill", "zednew"), "gull")
    assert (new.series_id, new.series_position) == ("tides", 3)
    assert (new.tags["subjects"], new.tags["places"]) == (("moon",), ("chile",))
    assert identify(title="Surf (Tides, #1)", authors="Zed New").series_id not in ("tides", None)
    assert identify(title="Neap (Penguin Classics)").series_id is None
