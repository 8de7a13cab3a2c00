from pathlib import Path
from typing import Annotated

import typer

from shelfwise.progress import say, step
from shelfwise.settings import load_settings


def training_set(
    features: Annotated[list[str], typer.Argument(help="Services, views or view:feature names.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The Parquet file to write.")],
    rows: Annotated[
        Path | None,
        typer.Option(
            help="A Parquet file of keys, times and labels. Unset: the catalogue's events.",
            exists=True,
        ),
    ] = None,
) -> None:
    """Write each row with its features as they were at its time."""
    import pandas as pd
    import pyarrow as pa

    from shelfwise import historical_features
    from shelfwise.errors import InputError
    from shelfwise.feedback.log import FeedbackLog
    from shelfwise.feedback.tables import released_tables
    from shelfwise.releases.home import Home

    settings = load_settings()
    if rows:
        try:
            frame = pd.read_parquet(rows)
        except pa.ArrowException:
            raise InputError(f"{rows} is not a Parquet file. Save the rows as one.") from None
    else:
        release = Home(settings.home).current()
        release.require_intact(("catalogue",))
        with FeedbackLog(settings) as log:
            frame = released_tables(release, log).events
        if frame.empty:
            raise InputError("The catalogue has no events. Give the rows with --rows.")
        if frame.timestamp.isna().all():
            say("No event has a time, so each gets today's features, which include that event.")
            frame = frame.drop(columns="timestamp")
    with step("Joining history"):
        historical_features(frame, features, settings).to_parquet(output, index=False)
    say(f"Wrote {len(frame):,} rows to {output}.")
