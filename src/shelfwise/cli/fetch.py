import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer


def fetch(
    name: Annotated[Literal["goodbooks", "goodreads"], typer.Argument(help="The data set.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", file_okay=False, help="The folder.", show_default="data/NAME"
        ),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(help="A server to ask in place of raw.githubusercontent.com.")
    ] = None,
) -> None:
    """Download a public data set to build from."""
    from shelfwise.progress import say, step
    from shelfwise.sample.public import DATA_SETS, GITHUB_FILES, download

    folder = output or Path("data", name)
    folder.mkdir(parents=True, exist_ok=True)
    for path in DATA_SETS[name].paths:
        target = folder / Path(path).name
        if target.exists():
            say(f"{target} is there already, and is left as it is.")
            continue
        with step(f"Downloading {target.name}"):
            download(f"{(mirror or GITHUB_FILES).rstrip('/')}/{path}", target)
    say(DATA_SETS[name].credit)
    say(f"Next: shelfwise build {shlex.quote(str(folder))}")
