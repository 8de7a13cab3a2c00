"""Handing settings to a child process, which may start in another folder."""

import json
import os

from pydantic import SecretStr

from shelfwise.settings import Settings


def environment(settings: Settings, redis_url: str | None) -> dict[str, str]:
    """This process's environment, with `settings` in place of its SHELFWISE_ variables."""
    values = settings.model_dump(mode="json") | {
        name: value.get_secret_value() for name, value in settings if isinstance(value, SecretStr)
    }
    ours = {
        f"SHELFWISE_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
        for name, value in (values | {"redis_url": redis_url}).items()
        if value is not None
    }
    return {k: v for k, v in os.environ.items() if not k.startswith("SHELFWISE_")} | ours
