"""How fast `shelfwise enrich --dumps` reads, on made-up dumps with records of a realistic size.

python benchmarks/dumps.py [EDITIONS]
"""

import gzip
import json
import random
import resource
import string
import sys
import tempfile
import time
from pathlib import Path

from stdnum.ean import calc_check_digit
from stdnum.isbn import to_isbn10

from shelfwise.openlibrary.dumps import read_claims, read_records
from shelfwise.openlibrary.records import Book

OURS = 10_000


def isbn(number: int) -> str:
    digits = f"978{number:09}"
    return digits + calc_check_digit(digits)


def write_dump(path: Path, kind: str, count: int) -> None:
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(5000)]
    stamp = {"type": "/type/datetime", "value": "2020-01-01T00:00:00.000001"}
    with gzip.open(path, "wt", compresslevel=6) as file:
        for number in range(count):
            key = f"/books/OL{number}M" if kind == "edition" else f"/works/OL{number}W"
            record = {
                "key": key,
                "type": {"key": f"/type/{kind}"},
                "title": " ".join(chance.choices(words, k=5)),
                "authors": [{"key": f"/authors/OL{number}A"}],
                "subjects": chance.choices(words, k=8),
                "notes": " ".join(chance.choices(words, k=45)),
                "created": stamp,
                "last_modified": stamp,
            }
            if kind == "edition":
                record |= {
                    "isbn_13": [isbn(number)],
                    "isbn_10": [to_isbn10(isbn(number))],
                    "works": [{"key": f"/works/OL{number}W"}],
                    "publishers": chance.choices(words, k=1),
                    "source_records": chance.choices(words, k=8),
                }
            file.write(f"/type/{kind}\t{key}\t1\t{stamp['value']}\t{json.dumps(record)}\n")


def main(count: int) -> None:
    ours = range(0, count, max(1, count // OURS))
    books = {isbn(number): Book("") for number in ours}
    keys = {f"OL{number}W" for number in ours}
    readers = {
        "edition": lambda path: len(read_claims(path, books)),
        "work": lambda path: sum(1 for _ in read_records(path, "work", keys)),
    }
    with tempfile.TemporaryDirectory() as folder:
        for kind, read in readers.items():
            write_dump(path := Path(folder, f"{kind}s.txt.gz"), kind, count)
            started = time.process_time()
            found = read(path)
            seconds = time.process_time() - started
            megabytes = path.stat().st_size / 1e6
            print(
                f"{kind}s: {count / seconds:,.0f} lines and {megabytes / seconds:.0f} "
                f"compressed MB per CPU second; found {found:,} of {len(ours):,}"
            )
    unit = 1e6 if sys.platform == "darwin" else 1e3
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit:.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500_000)
