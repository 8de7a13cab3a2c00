"""The three public data sets: small imitations of their format errors, then the real files."""

import csv
import io
from itertools import combinations

import pandas as pd
import pytest

from shelfwise.books.isbn import isbn13
from shelfwise.importing.catalogue import import_catalogue

GOODREADS = """\
bookID,title,authors,average_rating,isbn,isbn13,language_code,  num_pages,ratings_count,\
text_reviews_count,publication_date,publisher
1,"Hush " Said the Gull  "I'm Asleep!",Ada Quill/Bo Reed,4.10,0306406152,,eng,32,9,1,11/31/2000,Gull
2,"Why?": An Inquiry,Cy Vale, Jr./Di Ash,0.00,,,en-US,0,0,0,1/2/1999,Gull
3,Notes on "Ebb",Birch, Son & Elm,3.50,,,fre,10,5,1,1/2/1998,Gull
"""
TITLES = ['"Hush " Said the Gull  "I\'m Asleep!"', '"Why?": An Inquiry', 'Notes on "Ebb"']


def test_goodreads_format_errors_are_repaired(run_import, assert_same):
    catalogue, _ = run_import(books=GOODREADS)
    books = catalogue.books
    assert books.title.tolist() == TITLES
    assert list(books.authors[1]) == ["Cy Vale Jr.", "Di Ash"]
    assert books.year.tolist() == [2000, 1999, 1998]
    assert books.average_rating.isna().tolist() == [False, True, False]
    assert books.language.tolist() == ["en", "en", "fr"]

    cells = [line.split(",") for line in GOODREADS.splitlines()]
    csv.writer(quoted := io.StringIO()).writerows(
        [*c[:2], ",".join(c[2:-9]), *c[-9:]] for c in cells
    )
    assert_same(run_import(books=quoted.getvalue())[0], catalogue)


def test_book_crossing_format_errors_are_repaired(run_import):
    books = r""""ISBN";"Book-Title";"Book-Author";"Year-Of-Publication";"Publisher";"Image-URL-S"
"080442957x";"Salt &amp; Sand; \"Told\"";"Ada M., Ph.D. Quill";"0";"Gull";"http://example.org"
"080442957X";"Salt &amp; Sand";"Ada Quill";"1999";"Gull";""
"B00000GULL";"FÃ?Â¼r dÃ­a";"Zoë Reed";"2050";"Not Avail";""
"""
    ratings = r""""User-ID";"ISBN";"Book-Rating"
"1";"080442957x";"0"
"2";"\"0-8044-2957-X";"8"
"2";"b00000gull";"10"
"3";"0306406152";"5"
"""
    users = '"User-ID";"Location";"Age"\n"1";"åre, \\"n/a\\"";NULL\n"2";"lima";"244"\n'
    files = {"BX-Books.csv": books, "BX-Book-Ratings.csv": ratings, "BX-Users.csv": users}
    catalogue, report = run_import({name: text.encode("latin-1") for name, text in files.items()})
    assert catalogue.books.book_id.tolist() == ["080442957X", "B00000GULL"]
    assert catalogue.books.title.tolist() == ['Salt & Sand; "Told"', "Für día"]
    assert catalogue.works.author_id.tolist() == ["adaquill", "zoereed"]
    assert catalogue.books.year.isna().all() and catalogue.readers.age.isna().all()
    assert catalogue.books.publisher_id.tolist() == ["gull", None]
    assert catalogue.readers.location[0] == 'åre, "n/a"'
    assert catalogue.events.rating.fillna(-1).tolist() == [-1, 8, 10]
    assert [(table.read, table.kept) for table in report.tables] == [(3, 2), (4, 3), (2, 2)]


def test_goodbooks_columns_and_shelves_are_read(run_import):
    catalogue, _ = run_import(
        books="book_id,goodreads_book_id,best_book_id,isbn,isbn13,authors,title,"
        "original_publication_year,ratings_count,work_ratings_count,work_text_reviews_count\n"
        '1,50,50,306406152,9.78030640616e+12,"Homer, Ada Quill",Ebb,-720.0,5,8,2\n'
        "2,1,1,306406153,9.78080442957e+12,Bo Reed,Flood,2008.0,1,1,0\n",
        tags="tag_id,tag_name\n1,to-read\n2,sea-stories\n3,5-stars\n4,epic\n",
        book_tags="goodreads_book_id,tag_id,count\n50,1,90\n50,2,3\n50,3,2\n50,4,8\n",
    )
    books = catalogue.books
    assert books.isbn.tolist() == ["9780306406157", None]
    assert (books.year.tolist(), books.ratings_count.tolist()) == ([-720, 2008], [8, 1])
    assert list(books.authors[0]) == ["Homer", "Ada Quill"]
    assert list(map(list, catalogue.works.subjects)) == [["epic", "sea stories"], []]


def test_goodreads_editions_are_merged_by_title_and_author(real_data, settings):
    books = import_catalogue([str(real_data / "goodreads/books.csv")], settings)[0].books
    assert len(books) == 11_127
    links = pd.read_csv(real_data / "goodreads/works.csv", dtype=str)
    linked = books.isbn.map(dict(zip(links.isbn.map(isbn13), links.work, strict=True)))
    hundredths = (books.average_rating.fillna(0) * 100).round().to_numpy()

    def pairs(keys):
        return {p for rows in books.groupby(keys).indices.values() for p in combinations(rows, 2)}

    def agreeing(pairs):
        return {(a, b) for a, b in pairs if abs(hundredths[a] - hundredths[b]) <= 1}

    merged, expected = pairs(books.work_id), agreeing(pairs(linked))
    precision, recall = len(agreeing(merged)) / len(merged), len(merged & expected) / len(expected)
    print(
        f"{precision:.1%} of {len(merged)} pairs agree; {recall:.1%} of {len(expected)} are found"
    )
    assert precision >= 0.97 and recall >= 0.70


@pytest.mark.slow
def test_goodbooks(real_data, settings):
    catalogue, _ = import_catalogue([str(real_data / "goodbooks")], settings)
    assert (len(catalogue.works), len(catalogue.events)) == (10_000, 298_176)
    assert not any("to read" in subjects for subjects in catalogue.works.subjects)


@pytest.mark.slow
def test_every_book_crossing_row_is_accounted_for(book_crossing):
    catalogue, report = book_crossing
    tables = {"books": catalogue.books, "ratings": catalogue.events, "readers": catalogue.readers}
    assert [table.read for table in report.tables] == [271_379, 1_149_780, 278_858]
    for table in report.tables:
        rejected = [p for p in report.problems if (p.source, p.outcome) == (table.name, "rejected")]
        assert len(tables[table.kind]) + len(rejected) == table.read
    assert report.tables[1].rejected["the book is not in the catalogue"] < 118_605
    assert catalogue.rating_scale == (1, 10)
    assert not catalogue.works.series.str.contains(r"Penguin\b").any()
