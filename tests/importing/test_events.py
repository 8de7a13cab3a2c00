import pytest

from shelfwise.catalogue.tables import Catalogue
from shelfwise.errors import InputError

BOOKS = """\
book_id,title,authors,isbn,ratings_count
a,Ebb,Ada Quill,0306406152; 080442957X (large print),10
b,Ebb: A Novel,Ada Quill,,5
c,Flood,Bo Reed,,1
"""
WITHOUT_A = "".join(line for line in BOOKS.splitlines(True) if not line.startswith("a,"))


def ratings_csv(*ratings):
    return "reader_id,book_id,rating\n" + "".join(f"r{n},a,{r}\n" for n, r in enumerate(ratings))


def rows(frame, *columns):
    return frame[list(columns)].fillna(-1).to_records(index=False).tolist()


@pytest.mark.parametrize(
    ("ratings", "setting", "scale", "expected"),
    [
        ((3, 0, ""), None, (1, 5), [3, -1, -1]),
        ((0.5, "4 stars", "★★★☆☆", '"2,5"'), None, (0.5, 5), [0.5, 4, 3, 2.5]),
        ((1, 7), None, (1, 10), [1, 7]),
        ((40, 85), None, (1, 100), [40, 85]),
        ((4, 5, 3, 55), None, (1, 5), [4, 5, 3, -1]),
        ((1, 1, 0), None, None, [-1, -1, -1]),
        ((0, 3, 11), (0, 10), (0, 10), [0, 3, -1]),
        ((-1, 1), (-1, 1), (-1, 1), [-1, 1]),
    ],
)
def test_the_rating_scale(run_import, ratings, setting, scale, expected):
    catalogue, report = run_import(
        books=BOOKS, ratings=ratings_csv(*ratings), source={"rating_scale": setting}
    )
    assert catalogue.rating_scale == scale
    assert catalogue.events.rating.fillna(-1).tolist() == expected
    assert any("Ratings run from" in line for line in report.lines()) == bool(scale)


def test_an_unusual_scale_must_be_set(run_import):
    with pytest.raises(InputError, match=r"rating_scale = \[-1, 1\]"):
        run_import(books=BOOKS, ratings=ratings_csv(-1, 1))


@pytest.mark.parametrize("column", ["book_id", "isbn"])
def test_books_are_found_by_any_of_their_isbns(run_import, column):
    isbns = ["978-0-306-40615-7", "306406152", "080442957x", "9780804429573", "9781861972712"]
    ratings = f"patron,{column}\n" + "".join(f"r{n},{isbn}\n" for n, isbn in enumerate(isbns))
    catalogue, report = run_import(books=BOOKS, loans=ratings)
    assert catalogue.events.book_id.tolist() == ["a"] * 4
    assert [(p.line, p.value, p.reader_id) for p in report.problems] == [(6, isbns[4], "r4")]


def test_a_book_borrowed_twice_counts_twice_and_a_repeated_row_once(run_import):
    loans = "member_id,item_id,loan_date\nm,a,2024-01-05\nm,a,2024-06-05\nm,a,2024-06-05\n"
    catalogue, report = run_import(books=BOOKS, loans=loans)
    assert (len(catalogue.events), catalogue.rating_scale) == (2, None)
    assert [(table.read, table.kept) for table in report.tables] == [(3, 3), (3, 2)]


def test_the_last_rating_of_duplicate_rows_is_kept(run_import):
    header = "reader_id,book_id,rating\n"
    files = {"ratings-1.csv": f"{header}r,a,2\n", "ratings-2.csv": f"{header}r,a,4\nr,a,\n"}
    assert run_import(files, books=BOOKS)[0].events.rating.tolist() == [4]


def test_readers_are_those_listed_and_those_with_events(run_import):
    readers = "user_id,age,country,email\nx,244,Peru,x@example.org\ny,31,NULL,\ny,32,,\n"
    catalogue, _ = run_import(books=BOOKS, ratings=ratings_csv(3), users=readers)
    assert list(catalogue.readers) == ["reader_id", "age", "location"]
    assert rows(catalogue.readers, *catalogue.readers) == [
        ("x", -1, "Peru"),
        ("y", 31, -1),
        ("r0", -1, -1),
    ]


def test_appending_adds_without_duplicates(run_import, assert_same):
    header = "reader_id,book_id,rating,date\n"
    first, _ = run_import(books=BOOKS, ratings=f"{header}r,a,9,2024-01-05\nr,c,2,2024-01-06\n")
    month = f"{header}r,c,3,2024-01-06\ns,b,4,2024-02-01\n"
    second, report = run_import(ratings=month, previous=first, append=True)
    assert rows(second.events, "reader_id", "book_id", "rating") == [
        ("r", "a", 9),
        ("r", "c", 3),
        ("s", "b", 4),
    ]
    assert second.rating_scale == (1, 10) and "Appended 1 events; 1 were known." in report.lines()
    assert second.books.equals(first.books) and second.works.equals(first.works)
    assert_same(run_import(ratings=month, previous=second, append=True)[0], second)


def test_appending_books_removes_none(run_import):
    first, _ = run_import(books=BOOKS)
    books = "book_id,title,authors\nd,Flood (Paperback),Bo Reed\n"
    second, _ = run_import(books=books, previous=first, append=True)
    works = second.books.set_index("book_id").work_id
    assert not second.books.removed.any() and len(works) == 4
    assert works["d"] == works["c"] == first.books.work_id[2]


def test_appending_needs_a_previous_catalogue(run_import):
    with pytest.raises(InputError, match="nothing to append to"):
        run_import(books=BOOKS, append=True)


@pytest.mark.parametrize("left_in_source", ["r,a,5\n", ""])
def test_a_removed_edition_is_kept_with_its_events(run_import, tmp_path, left_in_source):
    header = "reader_id,book_id,rating\n"
    run_import(books=BOOKS, ratings=f"{header}r,a,5\nr,c,3\ngone,a,1\n")[0].save(tmp_path / "saved")
    first = Catalogue.load(tmp_path / "saved")
    second, _ = run_import(
        books=WITHOUT_A, ratings=f"{header}{left_in_source}r,c,3\n", previous=first
    )
    work = first.books.work_id[0]
    assert rows(second.books, "book_id", "removed", "ratings_count")[2] == ("a", True, 10)
    assert second.books.work_id.tolist().count(work) == 2 and not second.works.removed.any()
    assert rows(second.events, "reader_id", "work_id")[0] == ("r", work)
    assert second.readers.reader_id.tolist() == ["r"]
    assert not run_import(books=BOOKS, previous=second)[0].books.removed.any()
