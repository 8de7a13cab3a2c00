import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfwise.books.markup import plain_text
from shelfwise.features.text import work_descriptions, work_texts
from shelfwise.importing.catalogue import import_catalogue

BOOKS = """\
book_id,title,authors,isbn,ratings_count,price
a,Ebb,Ada Quill,0306406152,10,5
b,Ebb: A Novel,Ada Quill,,5,6
c,Flood,Bo Reed,080442957X,1,7
"""


def descriptions(catalogue):
    return catalogue.books.set_index("book_id").description.dropna().to_dict()


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("<p>One <b>bo</b>ld\nline.</p><P class=x>Two.<br/>Three", "One bold line.\nTwo.\nThree"),
        ("<ul><li>Maps<li>Notes &amp; more</ul>", "Maps\nNotes & more"),
        ("&lt;p&gt;Escaped &amp;amp; twice&lt;/p&gt;", "Escaped & twice"),
        ("<![CDATA[<i>Caf&eacute;</i>&nbsp;life]]>", "Café life"),
        ("<style>p {x: y}</style><script>a<b</script><!-- note -->Shown", "Shown"),
        ("If a<b and c>d, <The Times> agrees", "If a<b and c>d, <The Times> agrees"),
        ("R&D, love&notes &#8212; it&#39;s", "R&D, love&notes — it's"),
        ("One.\r\n\r\n  Two.\x00", "One.\nTwo."),
        ("<p> </p>", ""),
    ],
)
def test_markup_becomes_text(cell, text):
    assert plain_text(cell) == text


@given(
    st.lists(st.sampled_from(["<p>", "</p", "<![", "<!--", "&#", "&", "x", ";", " ", "\n", ">"]))
)
def test_broken_markup_gives_trimmed_lines(parts):
    assert all(line and line == line.strip() for line in plain_text("".join(parts)).splitlines())


def test_a_column_of_the_books_table(run_import):
    long = "word " * 3000
    catalogue, report = run_import(
        books=f"book_id,title,Synopsis\na,Ebb,<p>Tides.</p>\nb,Flood,N/A\nc,Rain,{long}\n"
    )
    assert descriptions(catalogue) == {"a": "Tides.", "c": long[:10_000]}
    assert report.tables[0].repaired == {"description cut at 10,000 characters": 1}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("extra.csv", "isbn13,description\n9780306406157,Tides.\n"),
        ("extra.csv", "item_id,blurb\na,Tides.\n"),
        ("descriptions.csv", "id,title,summary,url\na,Another title,Tides.,x\n"),
    ],
)
def test_a_table_of_its_own_is_keyed_by_id_or_isbn(run_import, name, text):
    catalogue, _ = run_import({name: text}, books=BOOKS)
    assert descriptions(catalogue) == {"a": "Tides."}
    assert list(catalogue.books.title) == ["Ebb", "Ebb: A Novel", "Flood"]


def test_rows_that_describe_nothing_are_reported(run_import):
    catalogue, report = run_import(
        books=BOOKS, descriptions="book_id,description\na,\na,One\na,Two\nz,Three\n"
    )
    assert descriptions(catalogue) == {"a": "One"}
    assert [(problem.line, problem.reason) for problem in sorted(report.problems)] == [
        (2, "no description"),
        (4, "the book has a description in an earlier row"),
        (5, "the book is not in the catalogue"),
    ]


def test_appended_descriptions_last_and_change_nothing_else(run_import, assert_same):
    first, _ = run_import(books=BOOKS, descriptions="book_id,description\na,Tides.\n")
    second, _ = run_import(
        books="book_id,title\nd,Rain\n",
        blurbs="isbn,book_id,description\n9780804429573,,Water.\n,d,Clouds.\n",
        previous=first,
        append=True,
    )
    assert descriptions(second) == {"a": "Tides.", "c": "Water.", "d": "Clouds."}
    assert (
        second.books[:3].drop(columns="description").equals(first.books.drop(columns="description"))
    )
    nightly, _ = run_import(
        books=BOOKS, descriptions="book_id,description\na,Tides.\n", previous=second
    )
    assert_same(nightly, second)


def test_an_update_may_give_a_description_beside_other_columns(run_import):
    first, _ = run_import(books=BOOKS)
    update = "book_id,description,price\nc,<p>Water.</p>,9\n"
    second, _ = run_import(descriptions=update, previous=first, append=True)
    assert (descriptions(second), list(second.books.price)) == ({"c": "Water."}, ["5", "6", "9"])


def test_other_tables_of_a_database_are_not_taken_for_descriptions(tmp_path, settings):
    with sqlite3.connect(path := tmp_path / "shop.db") as db:
        db.executescript("""
            CREATE TABLE stock (book_id, title); INSERT INTO stock VALUES (1, 'Ebb'), (2, 'Flood');
            CREATE TABLE genres (id, name, description); INSERT INTO genres VALUES (1, 'A', 'No');
            CREATE TABLE offers (id, description); INSERT INTO offers VALUES (1, 'No');
            CREATE TABLE art (book_id, url, description); INSERT INTO art VALUES (1, 'u', 'No');
            CREATE TABLE copy (book_id, description); INSERT INTO copy VALUES (2, 'Water.');
        """)
    db.close()
    assert descriptions(import_catalogue([str(path)], settings)[0]) == {"2": "Water."}


def test_a_work_has_the_description_of_its_most_rated_described_edition(run_import):
    both, _ = run_import(books=BOOKS, descriptions="book_id,description\nb,Second\na,First\n")
    one, _ = run_import(books=BOOKS, descriptions="book_id,description\nb,Second\n")
    assert (work_descriptions(both), work_descriptions(one)) == (["First", ""], ["Second", ""])
    assert work_texts(both) == ["Ebb by Ada Quill. First", "Flood by Bo Reed"]
