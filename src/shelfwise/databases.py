"""Database URLs and engines, for SQL sources and for the feedback log."""

from typing import Any

import sqlalchemy as sa

from shelfwise.errors import InputError

SECRET_OPTIONS = ("password", "passwd", "pwd", "sslpassword", "ssl_key_password")
_DRIVERS = {
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "sqlite": "sqlite",
}
_MYSQL_TLS: dict[str, dict[str, Any]] = {
    "disabled": {},
    "preferred": {},
    "required": {"verify_mode": False, "check_hostname": False},
    "verify_ca": {"verify_mode": True, "check_hostname": False},
    "verify_identity": {"verify_mode": True, "check_hostname": True},
}


def parse_url(text: str, name: str) -> sa.URL:
    """`name` labels the URL in errors, which never quote it: any part may be the password."""
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in _DRIVERS:
        raise InputError(
            f"{name} must look like mysql://user@host/database, "
            "postgresql://user@host/database or sqlite:///file.db."
        )
    if url.get_backend_name() != "sqlite" and "@" in f"{url.host}{url.database}{url.query}":
        raise InputError(f"{name} has a second @. Write the one in the password as %40.")
    return url


def create_engine(
    url: sa.URL, connect_args: dict[str, dict[str, Any]], **options: Any
) -> sa.Engine:
    """`connect_args` has the driver's arguments by dialect: sqlite, postgresql or mysql."""
    url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    arguments = dict(connect_args.get(dialect := url.get_backend_name(), {}))
    if dialect == "postgresql":
        # A transaction pooler such as PgBouncer may run each transaction on another connection.
        arguments["prepare_threshold"] = None
    if dialect == "mysql":
        url, tls = _mysql_tls(url)
        arguments |= tls
    return sa.create_engine(url, connect_args=arguments, hide_parameters=True, **options)


def driver_message(error: Exception, url: sa.URL) -> str:
    """The driver's error message, on one line and without the URL's passwords."""
    message = " ".join(str(getattr(error, "orig", None) or error).split())
    for secret in filter(None, [url.password, *map(url.query.get, SECRET_OPTIONS)]):
        message = message.replace(str(secret), "***")
    return message.rstrip(".")


def _mysql_tls(url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
    """Turn the MySQL client's `ssl-mode`, `ssl-ca`, `ssl-cert` and `ssl-key` into PyMySQL's."""
    query = {name.replace("-", "_"): str(value) for name, value in url.query.items()}
    mode = query.pop("ssl_mode", query.pop("sslmode", "preferred")).lower().replace("-", "_")
    if mode not in _MYSQL_TLS:
        raise InputError(f"ssl-mode={mode} is not one of {', '.join(_MYSQL_TLS).upper()}.")
    if not (tls := _MYSQL_TLS[mode]):
        return url.set(query=query), {"ssl_disabled": True} if mode == "disabled" else {}
    files = {name: query.pop(f"ssl_{name}", None) for name in ("ca", "cert", "key")}
    if tls["verify_mode"] and not files["ca"]:
        raise InputError(f"ssl-mode={mode.upper()} needs a CA certificate: add ssl-ca=FILE.")
    return url.set(query=query), {"ssl": tls | {name: file for name, file in files.items() if file}}
