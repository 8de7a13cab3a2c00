"""`shelfwise predict`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from shelfwise.progress import say
from shelfwise.settings import load_settings
from shelfwise.spreadsheets import write_csv

BOOK_COLUMNS = (
    "book_id",
    "predicted_rating",
    "low",
    "high",
    "estimate",
    "observed_rating",
    "observed_count",
    "hit_probability",
    "work_id",
    "known_work",
    "error",
    "known_author",
    "did_you_mean",
)
READER_COLUMNS = ("reader_id", "book_id", "predicted_rating")
_BATCH_SIZE = 2_000

CsvOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="A CSV file. Default: standard output.")
]


def predict(
    books: Annotated[
        Path,
        typer.Argument(
            help="Books, by book_id or described by title, authors and so on. "
            "With a reader_id column: each reader's own rating of the book.",
            exists=True,
            dir_okay=False,
        ),
    ],
    output: CsvOutput = None,
) -> None:
    """Predict how books will be rated, on average or by given readers."""
    from shelfwise.importing.inputs import has_readers, read_descriptions, read_reader_ids
    from shelfwise.ratings.predictions import PredictionBatch, predict_books, predict_for_readers
    from shelfwise.store.snapshot import open_snapshot

    settings = load_settings()
    descriptions = read_descriptions(books, settings)
    per_reader = has_readers(books, settings)
    reader_ids = read_reader_ids(books, settings) if per_reader else []
    errors: list[str] = []
    near_authors: list[str] = []

    def rows() -> Iterator[dict[str, Any]]:
        for start in range(0, len(descriptions), _BATCH_SIZE):
            end = start + _BATCH_SIZE
            chunk, readers = descriptions[start:end], reader_ids[start:end]
            book_ids = [book.book_id for book in chunk]
            batch = PredictionBatch.of(snapshot, book_ids, chunk.__getitem__)
            results = predict_for_readers(batch, readers) if per_reader else predict_books(batch)
            for offset, row in enumerate(results):
                if error := row.get("error"):
                    errors.append(f"row {start + offset + 1}: {error['message']}")
                    row["error"] = error["code"]
                if name := row.get("did_you_mean"):
                    near_authors.append(f"row {start + offset + 1} may mean {name}")
                yield row | {"reader_id": readers[offset]} if per_reader else row

    columns = READER_COLUMNS if per_reader else BOOK_COLUMNS
    with open_snapshot(settings) as snapshot:
        write_csv(output or sys.stdout, columns, (map(row.get, columns) for row in rows()))
    if errors:
        say(f"{len(errors):,} of {len(descriptions):,} rows have no prediction; first, {errors[0]}")
    if near_authors:
        problem = f"{len(near_authors):,} of {len(descriptions):,} rows may misspell their author"
        say(f"{problem}; first, {near_authors[0]}.")
