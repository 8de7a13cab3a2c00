import json
import os
from pathlib import Path
from typing import Annotated

import typer

FOLDER = Path(".shelfwise-demo")
EXAMPLE = {"history": [{"book_id": "the-hobbit", "rating": 5}, {"book_id": "dune"}], "n": 3}


def demo(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")] = 3000,
) -> None:
    """Build the built-in sample and serve it. Your own data, settings and Redis are not used."""
    from shelfwise.sample.demo import ensure_built
    from shelfwise.serving.launch import serve
    from shelfwise.settings import load_settings

    # Workers inherit the environment and the folder, so they too never see the user's settings.
    for name in [name for name in os.environ if name.upper().startswith("SHELFWISE_")]:
        del os.environ[name]
    FOLDER.mkdir(exist_ok=True)
    os.chdir(FOLDER)

    settings = load_settings(home=Path("home"))
    ensure_built(settings)
    serve(settings, host="127.0.0.1", port=port, workers=1, service=None, on_ready=_welcome)


def _welcome(url: str) -> None:
    typer.echo(
        "\nShelfwise is serving its sample: real titles, with simulated readers and ratings.\n"
        f"Ctrl-C stops it. Open the console at {url} or ask what to read next:\n\n"
        f"curl {url}/v1/recommendations -H 'Content-Type: application/json' "
        f"-d '{json.dumps(EXAMPLE)}'"
    )
