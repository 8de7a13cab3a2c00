"""The program that a service runs when its online store lacks the current release."""

import tempfile
from pathlib import Path

from filelock import FileLock

from shelfwise.errors import ShelfwiseError
from shelfwise.releases.home import Home
from shelfwise.releases.materialize import drop_unused, fill_if_empty
from shelfwise.settings import Settings, load_settings
from shelfwise.store.redis_client import RedisClient


def refill(settings: Settings) -> None:
    home = Home(settings.home)
    client = RedisClient(settings.redis_url.get_secret_value()) if settings.redis_url else None
    # One worker of a machine fills and the others wait. The home may be read-only.
    lock = FileLock(Path(tempfile.gettempdir()) / f"shelfwise-{home.copy_id}.lock")
    with lock:
        if client is not None:
            drop_unused(home, client)
        fill_if_empty(settings, home.current(), client)


if __name__ == "__main__":
    try:
        refill(load_settings())
    except ShelfwiseError as error:
        raise SystemExit(str(error)) from None
