"""Access control. The services do it themselves, as stock `bentoml serve` listens everywhere."""

import hmac
import ipaddress
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from pydantic import SecretStr

from shelfwise.serving.failures import RefusedError
from shelfwise.settings import Settings

Headers = Mapping[bytes, bytes]


def check_origin(settings: Settings, peer: str | None, headers: Headers) -> None:
    """With no API key, allow only loopback peers, and no request from another origin."""
    if settings.api_key:
        return
    host = headers.get(b"host", b"")
    # Against DNS rebinding: such a page reaches 127.0.0.1, but sends its own name as the Host.
    if not (peer and _is_loopback(peer) and _is_loopback_host(host)):
        raise RefusedError(403, "forbidden", "Set SHELFWISE_API_KEY to serve beyond this machine.")
    if (origin := headers.get(b"origin")) and origin.partition(b"://")[2] != host:
        raise RefusedError(403, "forbidden", "Another site's page may not use this service.")


def check_key(settings: Settings, headers: Headers, admin: bool) -> None:
    """The admin key opens every route; the API key opens all but the admin ones."""
    if admin and not settings.admin_key:
        raise RefusedError(403, "forbidden", "Set SHELFWISE_ADMIN_KEY to use this route.")
    if not admin and not settings.api_key:
        return
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    token = token.strip() if scheme.lower() == b"bearer" else b""
    is_admin_key, is_api_key = (
        _matches(token, settings.admin_key),
        _matches(token, settings.api_key),
    )
    if not (is_admin_key or is_api_key):
        raise RefusedError(401, "unauthorized", "Send a valid key as `Authorization: Bearer KEY`.")
    if admin and not is_admin_key:
        raise RefusedError(403, "forbidden", "This route needs the admin key.")


def _matches(token: bytes, key: SecretStr | None) -> bool:
    return bool(key and hmac.compare_digest(token, key.get_secret_value().encode()))


@lru_cache(maxsize=64)
def _is_loopback_host(host: bytes) -> bool:
    try:
        name = urlsplit(b"//" + host).hostname or b""
    except ValueError:
        return False
    return name == b"localhost" or _is_loopback(name.decode())


@lru_cache(maxsize=64)
def _is_loopback(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback
