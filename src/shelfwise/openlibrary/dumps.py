"""Lookup of ISBNs in the monthly dumps. Memory grows with the catalogue, not with the dumps."""

import gzip
import hashlib
import io
import zlib
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import orjson

from shelfwise.atomic import replacing
from shelfwise.errors import InputError
from shelfwise.openlibrary import records
from shelfwise.openlibrary.cache import Cache
from shelfwise.openlibrary.records import Book, Record, Work, bare_key, texts
from shelfwise.progress import progress_bar, say

_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Candidate:
    """An edition in the dump that has one of the catalogue's ISBNs."""

    edition: Work
    work_key: str | None


def read_dumps(books: Mapping[str, Book], cache: Cache, folder: Path) -> None:
    """Look up `books`, by ISBN-13, and bring the works that are known already up to date."""
    editions, redirects, works = (_newest(folder, k) for k in ("editions", "redirects", "works"))
    checkpoint = cache.folder / "editions.json"
    candidates = _checkpointed_candidates(editions, books, checkpoint)

    cached_keys = set(cache.links().values())
    keys = cached_keys | {c.work_key for group in candidates.values() for c in group if c.work_key}
    final_keys = resolve_redirects(redirects, keys)
    work_records = read_records(works, "work", set(final_keys.values()))
    by_key = {work.key: work for work in map(Work.of, work_records)}
    current = {key: by_key[final] for key, final in final_keys.items() if final in by_key}

    found = {
        isbn: _first_match(book, candidates.get(isbn, []), current) for isbn, book in books.items()
    }
    linked = {isbn: work for isbn, work in found.items() if work}
    cache.save(linked, {key: current[key] for key in cached_keys & current.keys()})
    cache.save_absent_from_dumps(found.keys() - linked.keys())
    checkpoint.unlink()


def read_candidates(editions: Path, books: Mapping[str, Book]) -> dict[str, list[Candidate]]:
    # These nine digits are the same in ISBN-10 and ISBN-13, so they are a cheap prefilter.
    isbn_bodies = {isbn[3:12] for isbn in books}
    candidates = defaultdict(list)
    for record in read_records(editions, "edition") if books else ():
        isbns = texts(record.get("isbn_13")) + texts(record.get("isbn_10"))
        if any(text.replace("-", "").replace(" ", "")[-10:-1] in isbn_bodies for text in isbns):
            for isbn in records.valid_isbns(isbns) & books.keys():
                candidates[isbn].append(Candidate(Work.of(record), _work_key(record)))
    return candidates


def resolve_redirects(redirects: Path, keys: set[str]) -> dict[str, str]:
    """The last key in each key's redirect chain. To save memory, each hop rereads the file."""
    targets: dict[str, str] = {}
    pending = keys
    for _ in range(records.MAX_REDIRECTS + 1):
        rows = read_records(redirects, "redirect", pending) if pending else ()
        hop = {bare_key(r["key"]): bare_key(r["location"]) for r in rows if r.get("location")}
        targets |= hop
        pending = set(hop.values()) - targets.keys()
    return {key: final for key in keys if (final := records.follow_redirects(key, targets.get))}


def read_records(path: Path, kind: str, keys: Container[str] | None = None) -> Iterator[Record]:
    """The records of one kind, restricted to `keys` if given. Broken lines are skipped."""
    record_type, broken = f"/type/{kind}".encode(), 0
    for line in _lines(path):
        try:
            line_kind, key, _revision, _modified, body = line.split(b"\t", 4)
            if line_kind == record_type and (keys is None or bare_key(key.decode()) in keys):
                yield {**orjson.loads(body), "key": key.decode()}
        except ValueError, TypeError:
            broken += 1
    if broken:
        say(f"{path.name}: {broken:,} broken lines were skipped.")


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with (
            path.open("rb") as compressed,
            io.BufferedReader(gzip.GzipFile(fileobj=compressed), _BLOCK_BYTES) as file,
            progress_bar(f"Reading {path.name}", path.stat().st_size) as advance,
        ):
            position = 0
            while lines := file.readlines(_BLOCK_BYTES):
                yield from lines
                advance(compressed.tell() - position)
                position = compressed.tell()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Download it again.") from None


def _newest(folder: Path, kind: str) -> Path:
    """The newest dump of a kind, by file name: `latest` sorts after every date."""
    pattern = f"ol_dump_{kind}_*.txt.gz"
    if not (paths := sorted(folder.glob(pattern))):
        raise InputError(
            f"{folder} has no {pattern}. Download "
            f"https://openlibrary.org/data/ol_dump_{kind}_latest.txt.gz into it."
        )
    return paths[-1]


def _checkpointed_candidates(
    editions: Path, books: Mapping[str, Book], checkpoint: Path
) -> dict[str, list[Candidate]]:
    """Cached in `checkpoint`, so that a resumed run skips the editions dump, the largest."""
    status = editions.stat()
    inputs = f"{status.st_size} {status.st_mtime} {sorted(books)}"
    digest = hashlib.sha256(inputs.encode()).hexdigest()
    if checkpoint.exists() and (saved := orjson.loads(checkpoint.read_bytes()).get(digest)):
        return {
            isbn: [Candidate(Work(**c["edition"]), c["work_key"]) for c in group]
            for isbn, group in saved.items()
        }
    candidates = read_candidates(editions, books)
    with replacing(checkpoint) as partial:
        partial.write_bytes(orjson.dumps({digest: candidates}))
    return candidates


def _work_key(edition: Record) -> str | None:
    match edition.get("works"):
        case [{"key": str(key)}, *_]:
            return bare_key(key)
    return None


def _first_match(book: Book, candidates: list[Candidate], works: Mapping[str, Work]) -> Work | None:
    """The first candidate with a similar title. Those with a work come first, then lower keys."""
    for candidate in sorted(candidates, key=lambda c: (c.work_key not in works, c.edition.key)):
        work = works.get(candidate.work_key or "", candidate.edition)
        if book.resembles(candidate.edition.title) or book.resembles(work.title):
            return work
    return None
