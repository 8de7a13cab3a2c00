from typing import Annotated, Literal

import typer

from shelfwise.settings import load_settings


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
