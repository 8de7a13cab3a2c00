import gzip
import json
import tracemalloc

import pytest
from stdnum.isbn import format as hyphenated
from stdnum.isbn import to_isbn10

from shelfwise.errors import InputError
from shelfwise.openlibrary import dumps
from shelfwise.openlibrary.records import Book


def line(kind, key, **fields):
    key = f"/{'books' if key.endswith('M') else 'works'}/{key}"
    return f"/type/{kind}\t{key}\t1\t2020-01-01T00:00:00\t{json.dumps({'key': key, **fields})}\n"


def edition(key, work=None, title="Tides", **fields):
    works = {"works": [{"key": f"/works/{work}"}]} if work else {}
    return line("edition", key, title=title, **works, **fields)


def redirect(key, target):
    return line("redirect", key, location=f"/works/{target}")


def write_dumps(dump_folder, editions=(), redirects=(), works=()):
    for kind, lines in {"editions": editions, "redirects": redirects, "works": works}.items():
        with gzip.open(
            dump_folder / f"ol_dump_{kind}_latest.txt.gz", "wt", compresslevel=1
        ) as file:
            file.writelines(lines)
    return dump_folder


@pytest.fixture
def dump_folder(tmp_path, workspace, isbns):
    workspace.write_books(dict.fromkeys(isbns[:6], "Tides"))
    return write_dumps(
        tmp_path,
        editions=[
            edition("OL1M", "OL1W", isbn_13=[hyphenated(isbns[0])]),
            "/type/edition\t/books/OL8M\t1\t2020\t{broken\n",
            "/type/edition with spaces for tabs\n",
            edition("OL2M", "OL3W", isbn_10=[to_isbn10(isbns[1])]),
            edition("OL3M", isbn_13=[isbns[2]], subjects=["Own"]),
            edition("OL4M", "OL9W", title="The Tax Code", isbn_13=[isbns[3]]),
            edition("OL5M", "OL7W", isbn_13=[isbns[4]]),
            edition("OL6M", "OL1W", isbn_13=[isbns[50]]),
        ],
        redirects=[redirect("OL2W", "OL1W"), redirect("OL3W", "OL2W"), redirect("OL7W", "OL7W")],
        works=[
            line("work", "OL1W", title="Marées", subjects=['The "sea"'], subject_places=["Fundy"]),
            line("work", "OL9W", title="The Tax Code"),
        ],
    )


def test_isbns_resolve_through_redirects_without_a_request(workspace, dump_folder, isbns, capsys):
    workspace.enrich(dump_folder, contact=None)
    assert workspace.links() == dict(
        zip([*isbns[:3], isbns[4]], ["OL1W", "OL1W", "OL3M", "OL5M"], strict=True)
    )
    assert workspace.tags("OL1W") == {"subjects": ['The "sea"'], "places": ["Fundy"]}
    assert workspace.tags("OL3M") == {"subjects": ["Own"]}
    assert "2 broken lines" in capsys.readouterr().err
    assert not workspace.site.requests
    workspace.enrich()
    assert sorted(workspace.site.searched_isbns) == [isbns[3], isbns[5]]


def test_a_later_dump_brings_known_works_up_to_date(workspace, dump_folder, isbns):
    workspace.enrich(dump_folder)
    merged = line("work", "OL4W", title="Tides", subject_times=["1900s"])
    workspace.enrich(write_dumps(dump_folder, redirects=[redirect("OL1W", "OL4W")], works=[merged]))
    assert workspace.links()[isbns[1]] == "OL4W"
    assert workspace.tags("OL4W") == {"times": ["1900s"]}


def test_a_truncated_dump_is_named_and_the_editions_are_not_read_again(
    workspace, dump_folder, monkeypatch
):
    works = dump_folder / "ol_dump_works_latest.txt.gz"
    intact = works.read_bytes()
    works.write_bytes(intact[:-20])
    with pytest.raises(InputError, match=r"ol_dump_works.*Download it again"):
        workspace.enrich(dump_folder)
    works.write_bytes(intact)
    monkeypatch.delattr(dumps, "read_candidates")
    assert workspace.enrich(dump_folder).found == 4


def test_a_missing_dump_is_named_with_its_address(workspace, dump_folder):
    (dump_folder / "ol_dump_redirects_latest.txt.gz").unlink()
    with pytest.raises(InputError, match="data/ol_dump_redirects_latest"):
        workspace.enrich(dump_folder)


def test_memory_does_not_grow_with_the_dump(tmp_path, isbns):
    def peak(editions):
        lines = (
            edition(f"OL{n}M", f"OL{n}W", isbn_13=[f"{n:013}"], notes="x" * 900)
            for n in range(editions)
        )
        write_dumps(tmp_path, lines)
        tracemalloc.start()
        dumps.read_candidates(
            tmp_path / "ol_dump_editions_latest.txt.gz", {isbns[0]: Book("Tides")}
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak(20_000) < 1.2 * peak(4_000)


def test_broken_lines_in_a_recorded_dump_are_skipped(tmp_path, real_data):
    lines = (real_data / "openlibrary/dump_lines.txt").read_text().splitlines(keepends=True)
    path = write_dumps(tmp_path, lines) / "ol_dump_editions_latest.txt.gz"
    intact = [
        text for text in lines if text.startswith("/type/edition\t") and text.count("\t") == 4
    ]
    assert len(list(dumps.read_records(path, "edition"))) == len(intact) > 10
    assert dumps.resolve_redirects(path, {"OL001W"}) == {"OL001W": "OL003W"}


def test_an_isbn_that_a_dump_lacks_is_searched_within_the_api_limit(workspace, dump_folder, isbns):
    workspace.write_books(dict.fromkeys(isbns[100:103], "Too New for the Dump"))
    workspace.enrich(dump_folder)
    assert [workspace.enrich(max_api_isbns=2).looked_up for _ in range(3)] == [2, 1, 0]
    assert sorted(workspace.site.searched_isbns) == isbns[100:103]
