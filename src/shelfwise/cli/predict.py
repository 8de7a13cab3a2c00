"""`shelfwise predict`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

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
)
READER_COLUMNS = ("reader_id", "book_id", "predicted_rating")
_BATCH = 2_000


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
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A CSV file. Default: standard output.")
    ] = None,
) -> None:
    """Predict how books will be rated, on average or by given readers."""
    from shelfwise.importing import has_readers, read_descriptions, read_table
    from shelfwise.progress import say
    from shelfwise.ratings.batch import PredictionBatch
    from shelfwise.ratings.predictions import predict_books, predict_for_readers
    from shelfwise.settings import load_settings
    from shelfwise.spreadsheets import write_csv
    from shelfwise.store.snapshot import open_snapshot

    settings = load_settings()
    described = read_descriptions(books, settings)
    personal = has_readers(books, settings)
    reader_ids = [row[0] for row in read_table(books, settings, "reader_id")] if personal else []
    failed: list[str] = []

    def answers() -> Iterator[dict[str, Any]]:
        for start in range(0, len(described), _BATCH):
            batch, readers = described[start : start + _BATCH], reader_ids[start : start + _BATCH]
            asked = PredictionBatch.of(
                snapshot, [book.book_id for book in batch], batch.__getitem__
            )
            found = predict_for_readers(asked, readers) if personal else predict_books(asked)
            for place, answer in enumerate(found):
                if error := answer.get("error"):
                    failed.append(f"row {start + place + 1}: {error['message']}")
                    answer["error"] = error["code"]
                yield answer | {"reader_id": readers[place]} if personal else answer

    columns = READER_COLUMNS if personal else BOOK_COLUMNS
    with open_snapshot(settings) as snapshot:
        write_csv(output or sys.stdout, columns, (map(row.get, columns) for row in answers()))
    if failed:
        say(f"{len(failed):,} of {len(described):,} rows have no prediction; first, {failed[0]}")
