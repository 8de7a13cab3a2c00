"""How fast `shelfwise enrich --dumps` reads, on synthetic dumps with records of a realistic size.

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

from shelfwise.openlibrary.dumps import read_candidates, read_records
from shelfwise.openlibrary.records import Book

CATALOGUE_SIZE = 10_000


def isbn(number: int) -> str:
    digits = f"978{number:09}"
    return digits + calc_check_digit(digits)


def write_dump(path: Path, kind: str, count: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(5000)]
    timestamp = {"type": "/type/datetime", "value": "2020-01-01T00:00:00.000001"}
    with gzip.open(path, "wt", compresslevel=6) as file:
        for number in range(count):
            key = f"/books/OL{number}M" if kind == "edition" else f"/works/OL{number}W"
            record = {
                "key": key,
                "type": {"key": f"/type/{kind}"},
                "title": " ".join(rng.choices(words, k=5)),
                "authors": [{"key": f"/authors/OL{number}A"}],
                "subjects": rng.choices(words, k=8),
                "notes": " ".join(rng.choices(words, k=45)),
                "created": timestamp,
                "last_modified": timestamp,
            }
            if kind == "edition":
                record |= {
                    "isbn_13": [isbn(number)],
                    "isbn_10": [to_isbn10(isbn(number))],
                    "works": [{"key": f"/works/OL{number}W"}],
                    "publishers": rng.choices(words, k=1),
                    "source_records": rng.choices(words, k=8),
                }
            file.write(f"/type/{kind}\t{key}\t1\t{timestamp['value']}\t{json.dumps(record)}\n")


def main(count: int) -> None:
    in_catalogue = range(0, count, max(1, count // CATALOGUE_SIZE))
    books = {isbn(number): Book("") for number in in_catalogue}
    keys = {f"OL{number}W" for number in in_catalogue}
    parsers = {
        "edition": lambda path: len(read_candidates(path, books)),
        "work": lambda path: sum(1 for _ in read_records(path, "work", keys)),
    }
    with tempfile.TemporaryDirectory() as folder:
        for kind, read in parsers.items():
            write_dump(path := Path(folder, f"{kind}s.txt.gz"), kind, count)
            started = time.process_time()
            found = read(path)
            seconds = time.process_time() - started
            megabytes = path.stat().st_size / 1e6
            print(
                f"{kind}s: {count / seconds:,.0f} lines and {megabytes / seconds:.0f} "
                f"compressed MB per CPU second; found {found:,} of {len(in_catalogue):,}"
            )
    unit = 1e6 if sys.platform == "darwin" else 1e3
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit:.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500_000)
