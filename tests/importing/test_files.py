"""Each file format and dialect gives the same catalogue, or an error that names the cause."""

import csv
import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest

from shelfwise.errors import InputError
from shelfwise.importing.catalogue import import_catalogue
from shelfwise.importing.inputs import has_readers, read_descriptions, read_reader_ids

BOOKS = """\
book_id,title,authors,isbn,year,pages,average_rating,ratings_count
007,"Été, à Noël",Ada Quill,0306406152,1999,1200,4.25,12345
NA,1984,Bo Reed,,2001,90,3.5,7
"""
RATINGS = "reader_id,book_id,rating,timestamp\n01,007,4.5,2021-03-14\n1,NA,,2021-04-02\n"
ROWS = list(csv.reader(io.StringIO(BOOKS)))
TYPED = pd.read_csv(io.StringIO(BOOKS), dtype={"book_id": str, "isbn": str}, keep_default_na=False)


def to_csv(rows=ROWS, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


DECIMAL_COMMA_CSV = to_csv(delimiter=";").replace(".", ",").replace("12345", "12.345")
FILE_VARIANTS = {
    "tabs.tsv": to_csv(delimiter="\t"),
    "bars.csv": to_csv(delimiter="|"),
    "all quoted.csv": to_csv(quoting=csv.QUOTE_ALL),
    "continental.csv": DECIMAL_COMMA_CSV,
    "excel hint.csv": f"sep=;\n{DECIMAL_COMMA_CSV}",
    "thousands.csv": BOOKS.replace("1200", '"1,200"').replace("12345", "12 345"),
    "byte-order mark.csv": BOOKS.encode("utf-8-sig"),
    "utf-16.csv": BOOKS.encode("utf-16"),
    "windows.csv": to_csv().encode("cp1252"),
    "old mac.csv": BOOKS.replace("\n", "\r"),
    "CAPITALS.CSV": to_csv(
        [[f" {name.upper().replace('_', ' ')} " for name in ROWS[0]], *ROWS[1:]]
    ),
    "titled.csv": f"Our books, 2024\nDate,2024-05-01\n\n{BOOKS}",
    "gaps.csv": BOOKS.replace("\n", ",\n \n,,,\n"),
    "two in one.csv": to_csv([*ROWS[:2], ROWS[0], ROWS[2]]),
    "reversed.csv": to_csv([row[::-1] for row in ROWS]),
    "zipped.csv.gz": gzip.compress(BOOKS.encode()),
    "typed.parquet": TYPED.astype({"year": float, "average_rating": "float32"}).to_parquet(),
    "typed.jsonl": TYPED.to_json(orient="records", lines=True),
    "typed.xlsx": workbook(
        Notes=[["Hello"]], Stock=[["Ours"], [], ROWS[0], *TYPED.values.tolist()]
    ),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_every_file_variant_gives_the_same_catalogue(run_import, assert_same, name):
    clean, _ = run_import(books=BOOKS, ratings=RATINGS)
    assert clean.books.book_id.tolist() == ["007", "NA"]
    assert clean.books.title.tolist() == ["Été, à Noël", "1984"]
    assert_same(run_import({name: FILE_VARIANTS[name]}, ratings=RATINGS)[0], clean)


@pytest.mark.parametrize(
    "dates",
    [
        ("14/03/2021", "02/04/2021"),
        ("3/14/2021", "4/2/2021"),
        ("3/14/21 12:00 AM", "4/2/21 0:00"),
        ("3/14/2021 12:00:00 AM", "4/2/2021 12:00:00 am"),
        ("14.03.2021", "2.4.2021"),
        ("2021/03/14", "20210402"),
        ("14 Mar 2021", "April 2 2021"),
        ("14-Mar-21", "02-APR-21"),
        ("2021-03-14T01:00:00+01:00", "2021-04-02 00:00:00Z"),
        ("1615680000", "1617321600000"),
        ("44269", "44288"),
    ],
)
def test_every_date_format_gives_the_same_times(run_import, dates):
    ratings = RATINGS.replace("2021-03-14", dates[0]).replace("2021-04-02", dates[1])
    times = run_import(books=BOOKS, ratings=ratings)[0].events.timestamp
    assert times.tolist() == [pd.Timestamp(day, tz="UTC") for day in ("2021-03-14", "2021-04-02")]


def test_ambiguous_day_and_month_need_the_setting(run_import):
    ratings = "reader_id,book_id,date\na,007,01/01/2024\nb,007,01/02/2024\n"
    with pytest.raises(InputError, match=r"line 3: '01/02/2024'.*day_first"):
        run_import(books=BOOKS, ratings=ratings)
    for day_first, month in {True: 2, False: 1}.items():
        catalogue, _ = run_import(books=BOOKS, ratings=ratings, source={"day_first": day_first})
        assert catalogue.events.timestamp[1].month == month


@pytest.mark.parametrize("bad", ["2020-13-01", "2021-02-30", "soon", "now", "0", "2999-01-01"])
def test_a_bad_date_becomes_missing_and_is_reported(run_import, tmp_path, bad):
    ratings = f"reader_id,book_id,date\na,007,2020-01-01\nb,007,{bad}\nc,007,2020-01-03\n"
    catalogue, report = run_import(books=BOOKS, ratings=ratings)
    assert catalogue.events.timestamp.isna().tolist() == [False, True, False]
    report.save(tmp_path)
    (row,) = csv.DictReader((tmp_path / "rejected.csv").read_text().splitlines())
    assert (row["line"], row["outcome"], row["value"], row["reader_id"]) == ("3", "kept", bad, "b")
    assert "timestamp" in row["reason"]


def test_every_row_is_kept_or_reported_with_its_line(run_import, tmp_path):
    books = (
        'book_id,title,year\n1,"Two\nlines",2000\n2,"Unclosed,2001\n3,Too,many,2002\n'
        '\n4,,2003\n1,Again,2004\n,Nameless,2005\n5,"Hi" she said,2006\n6,Short\n'
    )
    catalogue, report = run_import(books=books)
    assert catalogue.books.title.tolist() == ["Two lines", '"Unclosed', '"Hi" she said', "Short"]
    assert sorted(problem.line for problem in report.problems) == [5, 7, 8, 9]
    report.save(tmp_path)
    (table,) = json.loads((tmp_path / "report.json").read_text())["tables"]
    assert (table["read"], table["kept"], sum(table["rejected"].values())) == (8, 4, 4)


def test_columns_can_be_mapped(run_import):
    books = "Nr,Überschrift,Name\n1,Ebbe,Ada Quill\n"
    with pytest.raises(InputError, match=r"no book_id column; it has 'Nr', .*source.columns.books"):
        run_import(books=books)
    columns = {"books": {"book_id": "Nr", "title": "überschrift", "authors": "Name"}}
    (book,) = run_import(books=books, source={"columns": columns})[0].books.itertuples()
    assert (book.book_id, book.title, list(book.authors)) == ("1", "Ebbe", ["Ada Quill"])


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({"books.csv": "id,title,author,book_author\n1,a,b,c"}, {}, "'author' and 'book_author'"),
        ({"books.csv": BOOKS}, {"columns": {"books": {"year": "Jahr"}}}, "no column 'Jahr'"),
        ({"books.csv": BOOKS}, {"columns": {"books": {"yr": "year"}}}, "'yr', which is no column"),
        ({"books.csv": BOOKS, "loans.csv": "who,book_id\na,007"}, {}, "loans.csv has no reader_id"),
        ({"books.csv": BOOKS, "loans.csv": "user,item\na,9"}, {}, "no row refers to a book"),
        ({"books.csv": BOOKS, "ratings.csv": ""}, {}, "ratings.csv is empty"),
        ({"books.csv": "book_id,title\n"}, {}, "no usable books"),
        ({"books.csv": "\ufeff"}, {}, "is empty"),
        ({"ratings.csv": RATINGS}, {}, "No table of books.*--append"),
        ({"books.xls": "old"}, {}, r"\.xls files are not read"),
        ({"books.xlsx": BOOKS}, {}, "damaged"),
        ({"books.parquet": BOOKS}, {}, "damaged"),
        ({"books.csv.gz": gzip.compress(BOOKS.encode())[:-9]}, {}, "damaged"),
        ({"books.jsonl": '{"id": 1}\n[2]'}, {}, "line 2: not a JSON object"),
        ({"books.csv": BOOKS.encode("cp1252")}, {"encoding": "utf-8"}, "source.encoding"),
    ],
)
def test_errors_name_the_cause(run_import, files, source, message):
    with pytest.raises(InputError, match=message):
        run_import(files, source=source)


def test_a_missing_source(settings, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        import_catalogue([str(tmp_path / "nowhere")], settings)


def test_a_guessed_encoding_is_reported_and_can_be_set(run_import):
    books = "book_id,title\n1,Отлив\n".encode("cp1251")
    assert "read as windows-1252" in " ".join(run_import(books=books)[1].lines())
    assert run_import(books=books, source={"encoding": "cp1251"})[0].books.title[0] == "Отлив"


def test_a_folders_other_files_are_not_taken_for_ratings(run_import):
    catalogue, report = run_import(
        {"README.md": "Hello", "~$books.xlsx": "lock"},
        books=BOOKS,
        to_read="user_id,book_id\na,007",
        answers="reader_id,rank,book_id,score\na,1,007,0.5",
    )
    assert catalogue.events.empty
    assert sum("skipped" in line for line in report.lines()) == 2


def test_a_spreadsheet_id_keeps_the_zeros_it_shows(run_import):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Books=[["id", "title"], [7, 1984]])))
    book.active["A2"].number_format = "000"
    book.save(data := io.BytesIO())
    (row,) = run_import({"stock.xlsx": data.getvalue()})[0].books.itertuples()
    assert (row.book_id, row.title) == ("007", "1984")


def test_predict_and_recommend_inputs_are_read_by_the_same_rules(settings, tmp_path):
    (books := tmp_path / "ask.csv").write_text(DECIMAL_COMMA_CSV, "utf-16")
    first, second = read_descriptions(books, settings)
    assert (first.book_id, first.isbn, first.ratings_count) == ("007", "9780306406157", 12345)
    assert (second.isbn, second.publisher, second.series_position) == (None, None, None)

    (pairs := tmp_path / "pairs.csv").write_text("User ID;ISBN\n01;080442957x\n01;080442957x\n")
    assert has_readers(pairs, settings) and not has_readers(books, settings)
    assert read_reader_ids(pairs, settings) == ["01", "01"]

    (readers := tmp_path / "readers.csv").write_text("Who to mail\n\nreader_id\n900\n007\n")
    assert read_reader_ids(readers, settings) == ["900", "007"]
    with pytest.raises(InputError, match="no book_id, isbn or title column"):
        read_descriptions(readers, settings)
