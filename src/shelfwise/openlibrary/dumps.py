"""Whole catalogues from the monthly dumps. Memory grows with our books, never with the dumps."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import orjson

from shelfwise.errors import InputError
from shelfwise.openlibrary.cache import Cache
from shelfwise.openlibrary.records import (
    MAX_REDIRECTS,
    Book,
    Record,
    Work,
    bare_key,
    follow,
    isbns,
    texts,
)
from shelfwise.progress import counting, say

_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Claim:
    """An edition that has one of our ISBNs."""

    edition: Work
    work_key: str | None


def read_dumps(books: Mapping[str, Book], cache: Cache, folder: Path) -> None:
    """Look up `books`, by ISBN-13, and bring the works that are known already up to date."""
    editions, redirects, works = (_find(folder, k) for k in ("editions", "redirects", "works"))
    checkpoint = cache.folder / "editions.json"
    claims = _resumed_claims(editions, books, checkpoint)

    known = set(cache.links().values())
    keys = known | {c.work_key for rivals in claims.values() for c in rivals if c.work_key}
    last_keys = last_keys_of(redirects, keys)
    records = read_records(works, "work", set(last_keys.values()))
    by_key = {work.key: work for work in map(Work.of_record, records)}
    present = {key: by_key[last] for key, last in last_keys.items() if last in by_key}

    found = {
        isbn: _first_match(book, claims.get(isbn, []), present) for isbn, book in books.items()
    }
    linked = {isbn: work for isbn, work in found.items() if work}
    cache.save(linked, {key: present[key] for key in known & present.keys()})
    cache.save_absent_from_dumps(found.keys() - linked.keys())
    checkpoint.unlink()


def read_claims(editions: Path, wanted: Mapping[str, Book]) -> dict[str, list[Claim]]:
    # These nine digits are the same in both of an ISBN's lengths, so few need a real check.
    cores = {isbn[3:12] for isbn in wanted}
    claims: dict[str, list[Claim]] = {}
    for record in read_records(editions, "edition") if wanted else ():
        listed = texts(record.get("isbn_13")) + texts(record.get("isbn_10"))
        if any(text.replace("-", "").replace(" ", "")[-10:-1] in cores for text in listed):
            for isbn in isbns(listed) & wanted.keys():
                claims.setdefault(isbn, []).append(Claim(Work.of_record(record), _work_key(record)))
    return claims


def last_keys_of(redirects: Path, keys: set[str]) -> dict[str, str]:
    """Where each key's chain of merges ends. The file is read once for each hop, not kept."""
    targets: dict[str, str] = {}
    pending = keys
    for _ in range(MAX_REDIRECTS + 1):
        records = read_records(redirects, "redirect", pending) if pending else ()
        hop = {bare_key(r["key"]): bare_key(r["location"]) for r in records if r.get("location")}
        targets |= hop
        pending = set(hop.values()) - targets.keys()
    return {key: last for key in keys if (last := follow(key, targets.get))}


def read_records(path: Path, kind: str, keys: Container[str] | None = None) -> Iterator[Record]:
    """The records of one kind, and if given, with one of these keys. Broken lines are counted."""
    wanted, broken = f"/type/{kind}".encode(), 0
    for line in _lines(path):
        try:
            line_kind, key, _revision, _modified, body = line.split(b"\t", 4)
            if line_kind == wanted and (keys is None or bare_key(key.decode()) in keys):
                yield {**orjson.loads(body), "key": key.decode()}
        except (ValueError, TypeError):
            broken += 1
    if broken:
        say(f"{path.name}: {broken:,} broken lines were passed over.")


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with (
            path.open("rb") as packed,
            io.BufferedReader(gzip.GzipFile(fileobj=packed), _BLOCK_BYTES) as file,
            counting(f"Reading {path.name}", path.stat().st_size) as advance,
        ):
            position = 0
            while lines := file.readlines(_BLOCK_BYTES):
                yield from lines
                advance(packed.tell() - position)
                position = packed.tell()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Download it again.") from None


def _find(folder: Path, kind: str) -> Path:
    """The newest by name, in which `latest` comes after every date."""
    pattern = f"ol_dump_{kind}_*.txt.gz"
    if not (paths := sorted(folder.glob(pattern))):
        raise InputError(
            f"{folder} has no {pattern}. Download "
            f"https://openlibrary.org/data/ol_dump_{kind}_latest.txt.gz into it."
        )
    return paths[-1]


def _resumed_claims(
    editions: Path, books: Mapping[str, Book], checkpoint: Path
) -> dict[str, list[Claim]]:
    """Editions are most of the reading, so a run that is stopped later need not repeat it."""
    status = editions.stat()
    run = hashlib.sha256(f"{status.st_size} {status.st_mtime} {sorted(books)}".encode()).hexdigest()
    if checkpoint.exists() and (saved := orjson.loads(checkpoint.read_bytes()).get(run)):
        return {
            isbn: [Claim(Work(**claim["edition"]), claim["work_key"]) for claim in rivals]
            for isbn, rivals in saved.items()
        }
    claims = read_claims(editions, books)
    (partial := checkpoint.with_suffix(".partial")).write_bytes(orjson.dumps({run: claims}))
    partial.replace(checkpoint)
    return claims


def _work_key(edition: Record) -> str | None:
    match edition.get("works"):
        case [{"key": str(key)}, *_]:
            return bare_key(key)
    return None


def _first_match(book: Book, claims: list[Claim], works: Mapping[str, Work]) -> Work | None:
    """An edition that has a work comes before one that has none, then the lower key."""
    for claim in sorted(claims, key=lambda c: (c.work_key not in works, c.edition.key)):
        work = works.get(claim.work_key or "", claim.edition)
        if book.resembles(claim.edition.title) or book.resembles(work.title):
            return work
    return None
