"""The one reader of files: CSV, TSV, Parquet, JSON Lines and xlsx, gzipped or not."""

import csv
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import ftfy
import openpyxl
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shelfwise.errors import InputError
from shelfwise.importing.columns import known_data_set, known_names, plain
from shelfwise.importing.limits import MAX_COLUMNS, check_size, check_width
from shelfwise.importing.table import Row, Sheet, as_text
from shelfwise.settings.sections import SourceSettings

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".jsonl", ".ndjson", ".xlsx")
_UNREAD_SUFFIXES = (".xls", ".ods", ".numbers", ".zip", ".json", ".sql", ".mrc", ".xml", ".pdf")
_HEADER_WITHIN = 30
_BLOCK_BYTES = 2**20

SizeCheck = Callable[[int], None]
"""Raises InputError if the file may not expand to that many bytes."""

# The module's own limit would split a long cell as if its quotes were wrong. `limits` has ours.
csv.field_size_limit(sys.maxsize)


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def open_file(path: Path, settings: SourceSettings) -> list[Sheet]:
    """The file's table, or each of a workbook's."""
    try:
        size = path.stat().st_size
        check_size(path.name, size, size, settings.max_file_mb)
        return open_bytes(path.name, path.read_bytes(), settings)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def open_bytes(name: str, data: bytes, settings: SourceSettings) -> list[Sheet]:
    """As `open_file`. The name's suffix gives the format, which is CSV unless it says otherwise."""
    suffix = suffix_of(name)
    if suffix in _UNREAD_SUFFIXES:
        raise InputError(
            f"{name}: {suffix} files are not read. Save it as CSV, xlsx, Parquet or JSON Lines."
        )
    check = partial(check_size, name, len(data), max_file_mb=settings.max_file_mb)
    try:
        data = _gunzipped(name, data, settings) if name.lower().endswith(".gz") else data
        if not data or data.isspace():
            raise InputError(f"{name} is empty. Export it again.")
        if suffix == ".parquet":
            return [_parquet(name, data, check)]
        if suffix == ".xlsx":
            return _workbook(name, data, settings, check)
    except InputError:
        raise
    except (OSError, EOFError, KeyError, ValueError, BadZipFile, zlib.error, pa.ArrowException):
        raise InputError(
            f"{name} is damaged, or not what its name says. Export it again."
        ) from None
    lines, notes = _decoded(name, data, settings.encoding)
    if suffix in (".jsonl", ".ndjson"):
        return [_json_lines(name, lines, notes)]
    return [_delimited(name, lines, notes, settings)]


def _gunzipped(name: str, data: bytes, settings: SourceSettings) -> bytes:
    packed, expanded = io.BytesIO(data), io.BytesIO()
    with gzip.open(packed) as file:
        while expanded.write(file.read(_BLOCK_BYTES)):
            check_size(name, packed.tell(), expanded.tell(), settings.max_file_mb)
    return expanded.getvalue()


def _decoded(name: str, data: bytes, encoding: str | None) -> tuple[list[str], list[str]]:
    try:
        text, used = (data.decode(encoding), encoding) if encoding else ftfy.guess_bytes(data)
    except UnicodeError as error:
        raise InputError(f"{name}: {error}. Set source.encoding, or save it as UTF-8.") from None
    assumed = not encoding and not used.startswith("utf")
    note = f"{name} is not UTF-8 and was read as {used.removeprefix('sloppy-')} (source.encoding)."
    return io.StringIO(text.removeprefix("\ufeff"), newline="").readlines(), [note] * assumed


def _delimited(name: str, lines: list[str], notes: list[str], settings: SourceSettings) -> Sheet:
    separators = [settings.separator or _separator(line) for line in lines[:_HEADER_WITHIN]]
    top = [
        next(_records([line], 0, mark))[1] for line, mark in zip(lines, separators, strict=False)
    ]
    check_width(name, max(map(len, top), default=0))
    start = _header_row(top, settings)
    if not top:
        raise InputError(f"{name} is empty. Export it again.")
    data_set, separator = known_data_set(top[start]), separators[start]
    escape = (
        "\\" if data_set.escaped and lines[start].startswith('"') and separator == ";" else None
    )
    rows = _records(lines, start, separator, escape)
    header = _names(next(rows)[1])
    if data_set.from_goodreads and "authors" in (names := list(map(plain, header))):
        rows = _rejoined(rows, len(header), names.index("authors"), separator)
    return Sheet(name, header, rows, notes)


def _separator(header: str) -> str:
    try:
        return csv.Sniffer().sniff(header[:2000], ",;\t|").delimiter
    except csv.Error:  # There is only one column.
        return ","


def _records(
    lines: Sequence[str], start: int, separator: str, escape: str | None = None
) -> Iterator[Row]:
    """A quote that does not enclose a cell is part of a title, and spoils no other row."""
    while start < len(lines):
        rest = map(lines.__getitem__, range(first := start, len(lines)))
        reader = csv.reader(
            rest, delimiter=separator, escapechar=escape, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                yield start + 1, cells
                start = first + reader.line_num
        except csv.Error:
            yield start + 1, lines[start].rstrip("\r\n").split(separator)
            start += 1


def _rejoined(rows: Iterable[Row], width: int, place: int, separator: str) -> Iterator[Row]:
    """Put the surplus cells of a row back into the column whose commas made them."""
    for line, cells in rows:
        if len(cells) > width and cells[-1]:
            end = place + len(cells) - width + 1
            cells = [*cells[:place], f"{separator} ".join(cells[place:end]), *cells[end:]]
        yield line, cells


def _header_row(top: Sequence[Sequence[str]], settings: SourceSettings) -> int:
    """The first of the rows that name most columns. Failing that, the first of the fullest."""
    merits = [(known_names(cells, settings), sum(map(bool, cells))) for cells in top]
    # One familiar word in a note above the table does not make it the header.
    widest = max((filled for _, filled in merits), default=0)
    known = [names if names > 1 or 2 * filled >= min(widest, 4) else 0 for names, filled in merits]
    best = known if any(known) else [min(filled, 3) for _, filled in merits]
    return best.index(max(best)) if best else 0


def _names(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _workbook(name: str, data: bytes, settings: SourceSettings, check: SizeCheck) -> list[Sheet]:
    # A part of a zip file is never read past the size that it declares.
    expanded = sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist())
    check(expanded)

    def shown(rows: Iterable[Sequence[Any]]) -> Iterator[list[str]]:
        """Any number of cells may refer to one long text, so their lengths are checked too."""
        characters = 0
        for row in rows:
            cells = list(map(_shown, row[:MAX_COLUMNS]))
            characters += len(cells) + sum(map(len, cells))
            check(characters)
            yield cells

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheets = []
    for page in book.worksheets:
        # Some programs declare a smaller range than they fill.
        page.reset_dimensions()
        rows = shown(page.iter_rows())
        top = list(islice(rows, _HEADER_WITHIN))
        if page.sheet_state == "visible" and any(map(any, top)):
            start = _header_row(top, settings)
            body = enumerate(chain(top[start + 1 :], rows), start + 2)
            title = f"{name} [{page.title}]" if len(book.worksheets) > 1 else name
            sheets.append(Sheet(title, _names(top[start]), body))
    if not sheets:
        raise InputError(f"{name} is empty. Export it again.")
    return sheets


def _shown(cell: Any) -> str:
    """An id that is shown as 007 may be the number 7 in the format 000."""
    text = as_text(cell.value)
    padded = text.isdigit() and cell.data_type == "n" and not cell.number_format.strip("0")
    return text.zfill(len(cell.number_format)) if padded else text


def _parquet(name: str, data: bytes, check: SizeCheck) -> Sheet:
    metadata = pq.read_metadata(pa.BufferReader(data))
    check_width(name, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
    check(sum(chunk.total_uncompressed_size + chunk.num_values for chunk in chunks))
    # Text stays dictionary-encoded until its expanded size is known.
    leaves = list({chunk.path_in_schema for chunk in chunks})
    table = pq.read_table(pa.BufferReader(data), use_threads=False, read_dictionary=leaves)
    check(sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks))

    def rows() -> Iterator[Sequence[str]]:
        for batch in table.to_batches(50_000):
            yield from zip(*map(_texts, batch.columns), strict=True)

    return Sheet(name, _names(table.column_names), enumerate(rows(), 1))


def _text_bytes(column: pa.Array) -> int:
    """The length of a column's dictionary-encoded texts, once each is written out in full."""
    if pa.types.is_dictionary(column.type):
        return int(pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0)
    if pa.types.is_struct(column.type):
        return sum(map(_text_bytes, column.flatten()))
    return _text_bytes(column.values) if pa.types.is_nested(column.type) else 0


def _texts(column: pa.Array) -> list[str]:
    # Arrow prints a 32-bit 4.1 as 4.1, where Python would print 4.099999904632568.
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())
    return list(map(as_text, column.to_pylist()))


def _json_lines(name: str, lines: list[str], notes: list[str]) -> Sheet:
    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(lines, 1):
            try:
                record = orjson.loads(line.strip() or "{}")
            except orjson.JSONDecodeError:
                record = None
            if not isinstance(record, dict):
                raise InputError(f"{name}, line {number}: not a JSON object. Write one a line.")
            yield number, record

    keys = list(dict.fromkeys(key for _, record in objects() for key in record))
    check_width(name, len(keys))
    rows = ((line, [as_text(record.get(key)) for key in keys]) for line, record in objects())
    return Sheet(name, _names(keys), rows, notes)
