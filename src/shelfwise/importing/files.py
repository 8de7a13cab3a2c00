"""Readers for CSV, TSV, Parquet, JSON Lines and xlsx files, gzipped or not."""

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
from shelfwise.importing.columns import count_known_names, known_data_set, name_key
from shelfwise.importing.limits import MAX_COLUMNS, check_size, check_width
from shelfwise.importing.table import RawTable, Row, as_text
from shelfwise.settings.sections import SourceSettings

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".jsonl", ".ndjson", ".xlsx")
_UNSUPPORTED_SUFFIXES = (
    ".xls",
    ".ods",
    ".numbers",
    ".zip",
    ".json",
    ".sql",
    ".mrc",
    ".xml",
    ".pdf",
)
_HEADER_SEARCH_ROWS = 30
_BLOCK_BYTES = 2**20

SizeCheck = Callable[[int], None]
"""Raises InputError if the file may not expand to that many bytes."""

# Past csv's own limit, a long cell would be handled as a quoting error. `limits` checks lengths.
csv.field_size_limit(sys.maxsize)


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def open_file(path: Path, settings: SourceSettings) -> list[RawTable]:
    """The file's table, or each of a workbook's."""
    try:
        size = path.stat().st_size
        check_size(path.name, size, size, settings.max_file_mb)
        return open_bytes(path.name, path.read_bytes(), settings)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def open_bytes(name: str, data: bytes, settings: SourceSettings) -> list[RawTable]:
    """As `open_file`. The name's suffix gives the format, which is CSV unless it says otherwise."""
    suffix = suffix_of(name)
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(
            f"{name}: {suffix} files are not read. Save it as CSV, xlsx, Parquet or JSON Lines."
        )
    check = partial(check_size, name, len(data), max_file_mb=settings.max_file_mb)
    try:
        data = _gunzipped(name, data, settings) if name.lower().endswith(".gz") else data
        if not data or data.isspace():
            raise InputError(f"{name} is empty. Export it again.")
        if suffix == ".parquet":
            return [_open_parquet(name, data, check)]
        if suffix == ".xlsx":
            return _open_xlsx(name, data, settings, check)
    except InputError:
        raise
    except OSError, EOFError, KeyError, ValueError, BadZipFile, zlib.error, pa.ArrowException:
        raise InputError(
            f"{name} is damaged, or not what its name says. Export it again."
        ) from None
    lines, notes = _decoded(name, data, settings.encoding)
    if suffix in (".jsonl", ".ndjson"):
        return [_open_json_lines(name, lines, notes)]
    return [_open_csv(name, lines, notes, settings)]


def _gunzipped(name: str, data: bytes, settings: SourceSettings) -> bytes:
    compressed, expanded = io.BytesIO(data), io.BytesIO()
    with gzip.open(compressed) as file:
        while expanded.write(file.read(_BLOCK_BYTES)):
            check_size(name, compressed.tell(), expanded.tell(), settings.max_file_mb)
    return expanded.getvalue()


def _decoded(name: str, data: bytes, encoding: str | None) -> tuple[list[str], list[str]]:
    """The file's lines, and a note for the report if a legacy encoding had to be guessed."""
    try:
        text, used = (data.decode(encoding), encoding) if encoding else ftfy.guess_bytes(data)
    except UnicodeError as error:
        raise InputError(f"{name}: {error}. Set source.encoding, or save it as UTF-8.") from None
    assumed = not encoding and not used.startswith("utf")
    note = f"{name} is not UTF-8 and was read as {used.removeprefix('sloppy-')} (source.encoding)."
    return io.StringIO(text.removeprefix("\ufeff"), newline="").readlines(), [note] * assumed


def _open_csv(name: str, lines: list[str], notes: list[str], settings: SourceSettings) -> RawTable:
    if not (head := lines[:_HEADER_SEARCH_ROWS]):
        raise InputError(f"{name} is empty. Export it again.")
    separators = [settings.separator or _sniff_separator(line) for line in head]
    first_rows = [next(_records([line], 0, separators[n]))[1] for n, line in enumerate(head)]
    check_width(name, max(map(len, first_rows)))
    start = _header_row(first_rows, settings)
    data_set, separator = known_data_set(first_rows[start]), separators[start]
    escaped = data_set.escaped and lines[start].startswith('"') and separator == ";"
    rows = _records(lines, start, separator, "\\" if escaped else None)
    header = _stripped(next(rows)[1])
    if data_set.from_goodreads and "authors" in (names := list(map(name_key, header))):
        rows = _join_surplus(rows, len(header), names.index("authors"), separator)
    return RawTable(name, header, rows, notes)


def _sniff_separator(header: str) -> str:
    try:
        return csv.Sniffer().sniff(header[:2000], ",;\t|").delimiter
    except csv.Error:  # There is only one column.
        return ","


def _records(
    lines: Sequence[str], start: int, separator: str, escape: str | None = None
) -> Iterator[Row]:
    """Parse CSV from `lines[start]`. A line with invalid quoting is split at every separator."""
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


def _join_surplus(rows: Iterable[Row], width: int, column: int, separator: str) -> Iterator[Row]:
    """Join the surplus cells of a row into the one at index `column`, which has unquoted commas."""
    for line, cells in rows:
        if len(cells) > width and cells[-1]:
            end = column + len(cells) - width + 1
            cells = [*cells[:column], f"{separator} ".join(cells[column:end]), *cells[end:]]
        yield line, cells


def _header_row(first_rows: Sequence[Sequence[str]], settings: SourceSettings) -> int:
    """The index of the first row with most known column names or, if none has any, most cells."""
    counts = [(count_known_names(cells, settings), sum(map(bool, cells))) for cells in first_rows]
    # One known name in a note above the table does not make it the header.
    widest = max(filled for _, filled in counts)
    known = [names if names > 1 or 2 * filled >= min(widest, 4) else 0 for names, filled in counts]
    scores = known if any(known) else [min(filled, 3) for _, filled in counts]
    return scores.index(max(scores))


def _stripped(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _open_xlsx(
    name: str, data: bytes, settings: SourceSettings, check: SizeCheck
) -> list[RawTable]:
    # A part of a zip file is never read past the size that it declares.
    check(sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist()))

    def checked_rows(rows: Iterable[Sequence[Any]]) -> Iterator[list[str]]:
        """Many cells may refer to one long shared string, so their total length is checked."""
        characters = 0
        for row in rows:
            cells = list(map(_displayed_text, row[:MAX_COLUMNS]))
            characters += len(cells) + sum(map(len, cells))
            check(characters)
            yield cells

    workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    raw_tables = []
    for sheet in workbook.worksheets:
        # Some programs declare a smaller range than they fill.
        sheet.reset_dimensions()
        rows = checked_rows(sheet.iter_rows())
        first_rows = list(islice(rows, _HEADER_SEARCH_ROWS))
        if sheet.sheet_state == "visible" and any(map(any, first_rows)):
            start = _header_row(first_rows, settings)
            body = enumerate(chain(first_rows[start + 1 :], rows), start + 2)
            title = f"{name} [{sheet.title}]" if len(workbook.worksheets) > 1 else name
            raw_tables.append(RawTable(title, _stripped(first_rows[start]), body))
    if not raw_tables:
        raise InputError(f"{name} is empty. Export it again.")
    return raw_tables


def _displayed_text(cell: Any) -> str:
    """An id that is shown as 007 may be the number 7 in the format 000."""
    text = as_text(cell.value)
    padded = text.isdigit() and cell.data_type == "n" and not cell.number_format.strip("0")
    return text.zfill(len(cell.number_format)) if padded else text


def _open_parquet(name: str, data: bytes, check: SizeCheck) -> RawTable:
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

    return RawTable(name, _stripped(table.column_names), enumerate(rows(), 1))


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


def _open_json_lines(name: str, lines: list[str], notes: list[str]) -> RawTable:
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
    return RawTable(name, _stripped(keys), rows, notes)
