"""Real database servers on free ports. A test that needs one that is not installed is skipped."""

import getpass
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import sqlalchemy as sa

from running import eventually, free_port

PASSWORD = "s3cr@t/word"
SEARCH_PATH = os.pathsep.join(
    [os.environ["PATH"], str(Path(__file__).parents[1] / ".tools/bin"), "/usr/sbin"]
)


@dataclass
class Database:
    url: sa.URL
    """The URL of an empty database, with its password, in the form that a user gives."""
    engine: sa.Engine
    """Connected to that database with all privileges."""
    process: subprocess.Popen | None = None
    requires_primary_keys: bool = False

    @property
    def text(self):
        return self.url.render_as_string(hide_password=False)


def find_program(name):
    return shutil.which(name, path=SEARCH_PATH) or pytest.skip(f"{name} is not installed")


@contextmanager
def running_server(init_command, start, url, **options):
    """Runs a database server, and yields an engine and the process once it accepts connections."""
    if init_command:
        subprocess.run(init_command, check=True, capture_output=True, **options)
    process = subprocess.Popen(start, stderr=subprocess.DEVNULL, **options)
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")

    def accepts_connections():
        assert process.poll() is None, "The database server stopped"
        try:
            with engine.connect():
                return True
        except sa.exc.OperationalError:
            return False

    try:
        eventually(accepts_connections)
        yield engine, process
    finally:
        process.terminate()
        process.wait()


def execute(engine, *statements):
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


@contextmanager
def running_mariadb():
    start, port = find_program("mariadbd"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        init_command = [find_program("mariadb-install-db"), *options, "--skip-test-db"]
        init_command += ["--auth-root-authentication-method=normal"]
        address = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        root = f"mysql+pymysql://root@127.0.0.1:{port}"
        with running_server(init_command, [start, *options, *address], root) as (engine, process):
            execute(
                engine,
                "CREATE DATABASE shop CHARACTER SET utf8mb4",
                f"GRANT ALL ON *.* TO shelf@'%' IDENTIFIED BY '{PASSWORD}'",
            )
            url = sa.URL.create("mysql", "shelf", PASSWORD, "127.0.0.1", port, "shop")
            yield Database(url, sa.create_engine(f"{root}/shop", poolclass=sa.NullPool), process)


@contextmanager
def running_mysql():
    """MySQL itself, set to require primary keys, as managed services often are."""
    start, port = find_program("mysqld"), free_port()
    if b"MariaDB" in subprocess.run([start, "--version"], capture_output=True).stdout:
        pytest.skip("The mysqld on PATH is MariaDB's")
    with tempfile.TemporaryDirectory() as folder:
        options = [
            start,
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--user={getpass.getuser()}",
        ]
        options += ["--innodb-redo-log-capacity=8M", "--innodb-flush-log-at-trx-commit=0"]
        address = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        command = [
            *options,
            *address,
            "--mysqlx=OFF",
            "--skip-log-bin",
            "--sql-require-primary-key=ON",
        ]
        root = f"mysql+pymysql://root@127.0.0.1:{port}"
        with running_server([*options, "--initialize-insecure"], command, root) as (
            engine,
            process,
        ):
            execute(
                engine,
                "CREATE DATABASE shop",
                f"CREATE USER shelf@'%' IDENTIFIED BY '{PASSWORD}'",
                "GRANT ALL ON *.* TO shelf@'%'",
            )
            url = sa.URL.create("mysql", "shelf", PASSWORD, "127.0.0.1", port, "shop")
            engine = sa.create_engine(f"{root}/shop", poolclass=sa.NullPool)
            yield Database(url, engine, process, requires_primary_keys=True)


@contextmanager
def running_pgbouncer(postgresql):
    """PgBouncer in front of a running PostgreSQL, pooling by transaction."""
    start, port = find_program("pgbouncer"), free_port()
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.getuid())
        Path(folder, "users").write_text(f'"shelf" "{PASSWORD}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgresql.url.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        url = postgresql.url.set(port=port)
        driver_url = url.set(drivername="postgresql+psycopg")
        with running_server(None, [start, "pgbouncer.ini"], driver_url, user=user, cwd=folder) as (
            _,
            process,
        ):
            yield Database(url, postgresql.engine, process)


@contextmanager
def running_postgresql():
    start, port = find_program("postgres"), free_port()
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.getuid())
        Path(folder, "password").write_text(PASSWORD)
        init_command = [
            find_program("initdb"),
            "-D",
            "data",
            "-U",
            "shelf",
            "-E",
            "UTF8",
            "--no-locale",
        ]
        init_command += ["--no-sync", "--auth=scram-sha-256", "--pwfile=password"]
        command = [start, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder, "-F"]
        url = sa.URL.create("postgresql", "shelf", PASSWORD, "127.0.0.1", port, "postgres")
        driver_url = url.set(drivername="postgresql+psycopg")
        with running_server(init_command, command, driver_url, user=user, cwd=folder) as (
            engine,
            process,
        ):
            yield Database(url, engine, process)
