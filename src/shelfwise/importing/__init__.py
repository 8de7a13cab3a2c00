"""Import of files and databases into the canonical tables."""

from shelfwise.importing.catalogue import import_catalogue
from shelfwise.importing.inputs import has_readers, read_descriptions, read_reader_ids
from shelfwise.importing.report import ImportReport
from shelfwise.importing.sources import public_source

__all__ = [
    "ImportReport",
    "has_readers",
    "import_catalogue",
    "public_source",
    "read_descriptions",
    "read_reader_ids",
]
