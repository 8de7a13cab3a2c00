"""Files past the stated limits are refused before they fill the memory."""

import gzip
import io
import tracemalloc
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shelfwise.errors import InputError

MB = 2**20


def gzip_of_4_gb():
    return gzip.compress(b"book_id,title\n") + gzip.compress(b"1,A\n" * MB) * 1000


def workbook_of_300_mb():
    book, saved, padded = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["book_id", "title"])
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(padded, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            start, tag, end = old.read(name).partition(b"</sheetData>")
            with new.open(name, "w") as part:
                part.writelines([start, *[b" " * MB] * 300 * bool(tag), tag, end])
    return padded.getvalue()


def parquet_of_50_gb():
    titles = pa.DictionaryArray.from_arrays(pa.array([0] * 50_000, pa.int32()), ["x" * MB])
    table, saved = pa.table({"book_id": range(50_000), "title": titles}), io.BytesIO()
    pq.write_table(table, saved, store_schema=False, dictionary_pagesize_limit=8 * MB)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("books.csv.gz", gzip_of_4_gb),
        ("books.xlsx", workbook_of_300_mb),
        ("books.parquet", parquet_of_50_gb),
    ],
)
def test_a_decompression_bomb_is_refused_in_little_memory(run_import, name, content):
    files = {name: content()}
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{name} expands to over 100 times its size"):
            run_import(files)
        assert tracemalloc.get_traced_memory()[1] < 200 * MB
    finally:
        tracemalloc.stop()


def test_the_size_limit_is_a_setting(run_import):
    books = "book_id,title\n" + "".join(f"{n},Title {n}\n" for n in range(100_000))
    with pytest.raises(InputError, match=r"over 1 MB.*source.max_file_mb"):
        run_import(books=books, source={"max_file_mb": 1})


def test_a_header_of_too_many_columns_is_refused(run_import):
    with pytest.raises(InputError, match="over 5,000 columns"):
        run_import(books="book_id,title," + ",".join(f"c{n}" for n in range(6000)) + "\n1,A\n")


def test_a_row_with_an_overlong_title_is_rejected_with_the_reason(run_import):
    catalogue, report = run_import(books=f"book_id,title\n1,{'x' * 5 * MB}\n2,Ebb\n")
    assert catalogue.books.title.tolist() == ["Ebb"]
    assert [(p.line, p.reason) for p in report.problems] == [
        (2, "a cell of 'title' has over 10,000 characters")
    ]


def test_a_long_quoted_cell_is_read_whole(run_import):
    blurb = "One line, then\nanother. " * 6500 + "End."
    catalogue, report = run_import(books=f'book_id,title,blurb\n1,Ebb,"{blurb}"\n2,Flood,\n')
    assert (catalogue.books.blurb.tolist(), report.problems) == ([blurb, None], [])
