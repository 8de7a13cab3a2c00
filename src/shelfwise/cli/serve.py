"""`shelfwise serve`, and `shelfwise demo`, which serves the built-in sample."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer
from filelock import FileLock

import shelfwise
from shelfwise import paths
from shelfwise.api import programs
from shelfwise.progress import say, step
from shelfwise.settings import Settings, load_settings


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    host: Annotated[
        str, typer.Option(help="Beyond loopback, set SHELFWISE_API_KEY.")
    ] = "127.0.0.1",
    workers: Annotated[int | None, typer.Option(min=1, help="Processes; 1 unless set.")] = None,
    service: Annotated[
        Literal["ratings", "recommendations"] | None, typer.Option(help="Run only this one.")
    ] = None,
) -> None:
    """Serve the API and the console, following each new release."""
    from shelfwise.serving.launch import serve

    serve(load_settings(), host=host, port=port, workers=workers, service=service)


FOLDER = Path(".shelfwise-demo")
EXAMPLE = {"history": [{"book_id": "the-hobbit", "rating": 5}, {"book_id": "dune"}], "n": 3}


def demo(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")] = 3000,
) -> None:
    """Build the built-in sample and serve it. Your own data, settings and Redis are not used."""
    from shelfwise.serving.launch import serve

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


def ensure_built(settings: Settings) -> None:
    """`settings.home` must be the demo's own: an outdated one is deleted."""
    stamp, fingerprint = settings.home / "built-by", _code_fingerprint()
    with FileLock(settings.home.with_suffix(".lock")):
        if stamp.exists() and stamp.read_text() == fingerprint:
            return
        say("Building the sample. Later starts skip this.")
        # Training's libraries take seconds to import, and a later start needs none of them.
        from shelfwise.pipeline.build import build_release
        from shelfwise.sample import write_sample

        shutil.rmtree(settings.home, ignore_errors=True)
        with step("Simulating readers"):
            sample = write_sample(settings.home.with_name("sample"))
        build_release(settings, programs(), [str(sample)])
        stamp.write_text(fingerprint)


def _code_fingerprint() -> str:
    folders = (
        Path(shelfwise.__file__).parent,
        paths.ROOT / "feature_repo",
        paths.ROOT / "training",
    )
    files = {
        path for folder in folders for kind in ("*.py", "*.psv") for path in folder.rglob(kind)
    }
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
