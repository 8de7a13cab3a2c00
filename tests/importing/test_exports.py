import pytest

from shelfwise.catalogue.identity import build_identities
from shelfwise.errors import InputError
from shelfwise.importing.exports import is_export, match_export, read_export

BOOKS = """\
book_id,goodreads_book_id,title,authors,isbn
1,500,Ebb,Ada Quill,
2,,Flood,Ada Quill,0306406152
3,,"Neap (Tides, #3)",Ada Quill,
4,,The Gull’s Way,Bo Reed,
"""
GOODREADS = b'''\
Book Id,Title,Author,ISBN,ISBN13,My Rating,Date Read,Exclusive Shelf,My Review,Private Notes
500,Reflujo,Ada Quill,"=""""","=""""",5,2021/03/14,read,"A secret
review",a secret note
901,Crue,Ada Quill,"=""0306406152""","=""""",0,2020/01/02,read,,
902,Neap,Ada Quill,"=""""","=""""",2,2020/13/45,read,,
903,The Gull's Way,Bo Reed,"=""""","=""""",0,,to-read,,
1,Ebb,Cy Vale,"=""""","=""""",4,,read,,
904,The Flood Cookbook,Ada Quill,"=""""","=""""",4,,read,,
'''
STORYGRAPH = b"""\
Title,Authors,ISBN/UID,Read Status,Last Date Read,Read Count,Star Rating,Review
Crue,Ada Quill,9780306406157,read,2021/03/14,1,4.75,A secret review
Ebb,"Ada Quill, Bo Reed",B000000000,did-not-finish,,0,,
Neap,Ada Quill,,to-read,,0,,
"""


@pytest.fixture
def identities(run_import):
    return build_identities(run_import(books=BOOKS)[0])


def test_a_goodreads_export(identities):
    entries = read_export(GOODREADS)
    match = match_export(entries, identities, (1, 10))
    assert match.history == [("3", 4), ("2", None), ("1", 10)]
    assert match.to_read == ["4"]
    assert [(entry.line, entry.book.title) for entry in match.unmatched] == [
        (7, "Ebb"),
        (8, "The Flood Cookbook"),
    ]
    assert "secret" not in repr(entries)


def test_a_storygraph_export(identities):
    match = match_export(read_export(STORYGRAPH), identities, (1, 5))
    assert (match.history, match.abandoned, match.to_read) == ([("2", 4.75)], ["1"], ["3"])


def test_an_export_with_no_rows():
    assert read_export(STORYGRAPH.splitlines()[0]) == []


def test_another_file_is_not_an_export():
    assert is_export(GOODREADS) and not is_export(BOOKS.encode())
    with pytest.raises(InputError, match="no Goodreads or StoryGraph export"):
        read_export(BOOKS.encode())


def test_exports_with_the_sites_full_headers(real_data):
    goodreads, storygraph = (read_export(path) for path in sorted((real_data / "inputs").iterdir()))
    assert [entry.read for entry in goodreads] == [True, True, True, False, True]
    assert [entry.read for entry in storygraph] == [True, False, False]
