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


def write_dumps(folder, editions=(), redirects=(), works=()):
    for kind, lines in {"editions": editions, "redirects": redirects, "works": works}.items():
        with gzip.open(folder / f"ol_dump_{kind}_latest.txt.gz", "wt", compresslevel=1) as file:
            file.writelines(lines)
    return folder


@pytest.fixture
def folder(tmp_path, shop, isbns):
    shop.stock(dict.fromkeys(isbns[:6], "Tides"))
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


def test_editions_lead_through_merges_to_works_without_a_request(shop, folder, isbns, capsys):
    shop.enrich(folder, contact=None)
    assert shop.links() == dict(
        zip([*isbns[:3], isbns[4]], ["OL1W", "OL1W", "OL3M", "OL5M"], strict=True)
    )
    assert shop.tags("OL1W") == {"subjects": ['The "sea"'], "places": ["Fundy"]}
    assert shop.tags("OL3M") == {"subjects": ["Own"]}
    assert "2 broken lines" in capsys.readouterr().err
    assert not shop.site.requests
    shop.enrich()
    assert sorted(shop.site.asked) == [isbns[3], isbns[5]]


def test_a_later_dump_brings_known_works_up_to_date(shop, folder, isbns):
    shop.enrich(folder)
    merged = line("work", "OL4W", title="Tides", subject_times=["1900s"])
    shop.enrich(write_dumps(folder, redirects=[redirect("OL1W", "OL4W")], works=[merged]))
    assert shop.links()[isbns[1]] == "OL4W"
    assert shop.tags("OL4W") == {"times": ["1900s"]}


def test_a_cut_off_dump_is_named_and_the_editions_are_not_read_again(shop, folder, monkeypatch):
    works = folder / "ol_dump_works_latest.txt.gz"
    whole = works.read_bytes()
    works.write_bytes(whole[:-20])
    with pytest.raises(InputError, match=r"ol_dump_works.*Download it again"):
        shop.enrich(folder)
    works.write_bytes(whole)
    monkeypatch.delattr(dumps, "read_claims")
    assert shop.enrich(folder).found == 4


def test_a_missing_dump_is_named_with_its_address(shop, folder):
    (folder / "ol_dump_redirects_latest.txt.gz").unlink()
    with pytest.raises(InputError, match="data/ol_dump_redirects_latest"):
        shop.enrich(folder)


def test_memory_does_not_grow_with_the_dump(tmp_path, isbns):
    def peak(editions):
        lines = (
            edition(f"OL{n}M", f"OL{n}W", isbn_13=[f"{n:013}"], notes="x" * 900)
            for n in range(editions)
        )
        write_dumps(tmp_path, lines)
        tracemalloc.start()
        dumps.read_claims(tmp_path / "ol_dump_editions_latest.txt.gz", {isbns[0]: Book("Tides")})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak(20_000) < 1.2 * peak(4_000)


def test_recorded_lines_are_read_past_their_faults(tmp_path, real_data):
    lines = (real_data / "openlibrary/dump_lines.txt").read_text().splitlines(keepends=True)
    path = write_dumps(tmp_path, lines) / "ol_dump_editions_latest.txt.gz"
    whole = [text for text in lines if text.startswith("/type/edition\t") and text.count("\t") == 4]
    assert len(list(dumps.read_records(path, "edition"))) == len(whole) > 10
    assert dumps.last_keys_of(path, {"OL001W"}) == {"OL001W": "OL003W"}


def test_an_isbn_that_a_dump_lacks_is_asked_of_the_api_within_its_limit(shop, folder, isbns):
    shop.stock(dict.fromkeys(isbns[100:103], "Too New for the Dump"))
    shop.enrich(folder)
    assert [shop.enrich(max_api_isbns=2).looked_up for _ in range(3)] == [2, 1, 0]
    assert sorted(shop.site.asked) == isbns[100:103]
