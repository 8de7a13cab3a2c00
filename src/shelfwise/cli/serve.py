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

_DEMO_FOLDER = Path(".shelfwise-demo")
_DEMO_BODY = {"history": [{"book_id": "the-hobbit", "rating": 5}, {"book_id": "dune"}], "n": 3}

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")]


def serve(
    port: Port = 3000,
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


def demo(port: Port = 3000) -> None:
    """Build the built-in sample and serve it. Your own data, settings and Redis are not used."""
    from shelfwise.serving.launch import serve

    # Workers inherit the environment and the folder, so they too never see the user's settings.
    for name in [name for name in os.environ if name.upper().startswith("SHELFWISE_")]:
        del os.environ[name]
    _DEMO_FOLDER.mkdir(exist_ok=True)
    os.chdir(_DEMO_FOLDER)

    settings = load_settings(home=Path("home"))
    _ensure_demo_built(settings)
    serve(
        settings, host="127.0.0.1", port=port, workers=1, service=None, on_ready=_print_demo_usage
    )


def _print_demo_usage(url: str) -> None:
    typer.echo(
        "\nShelfwise is serving its sample: real titles, with simulated readers and ratings.\n"
        f"Ctrl-C stops it. Open the console at {url} or ask what to read next:\n\n"
        f"curl {url}/v1/recommendations -H 'Content-Type: application/json' "
        f"-d '{json.dumps(_DEMO_BODY)}'"
    )


def _ensure_demo_built(settings: Settings) -> None:
    """Build the sample. If different code built `settings.home`, that folder is deleted first."""
    fingerprint_file, fingerprint = settings.home / "built-by", _code_fingerprint()
    with FileLock(settings.home.with_suffix(".lock")):
        if fingerprint_file.exists() and fingerprint_file.read_text() == fingerprint:
            return
        say("Building the sample. Later starts skip this.")
        # Imported here because the training libraries take seconds to load.
        from shelfwise.pipeline.build import build_release
        from shelfwise.sample import write_sample

        shutil.rmtree(settings.home, ignore_errors=True)
        with step("Simulating readers"):
            sample = write_sample(settings.home.with_name("sample"))
        build_release(settings, programs(), [str(sample)])
        fingerprint_file.write_text(fingerprint)


def _code_fingerprint() -> str:
    package = Path(shelfwise.__file__).parent
    folders = (package, paths.ROOT / "feature_repo", paths.ROOT / "training")
    files = {f for folder in folders for glob in ("*.py", "*.psv") for f in folder.rglob(glob)}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
