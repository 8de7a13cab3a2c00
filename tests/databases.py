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
PROGRAMS = os.pathsep.join(
    [os.environ["PATH"], str(Path(__file__).parents[1] / ".tools/bin"), "/usr/sbin"]
)


@dataclass
class Database:
    url: sa.URL
    """As a user would give it, password included, for an empty database."""
    engine: sa.Engine
    """On that database, and allowed to do anything."""
    process: subprocess.Popen | None = None
    requires_primary_keys: bool = False

    @property
    def text(self):
        return self.url.render_as_string(hide_password=False)


def program(name):
    return shutil.which(name, path=PROGRAMS) or pytest.skip(f"{name} is not installed")


@contextmanager
def server(prepare, start, url, **options):
    """Runs a database server, and gives an engine on it and its process once it answers."""
    if prepare:
        subprocess.run(prepare, check=True, capture_output=True, **options)
    process = subprocess.Popen(start, stderr=subprocess.DEVNULL, **options)
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")

    def answers():
        assert process.poll() is None, "The database server stopped"
        try:
            with engine.connect():
                return True
        except sa.exc.OperationalError:
            return False

    try:
        eventually(answers)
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
    start, port = program("mariadbd"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        prepare = [program("mariadb-install-db"), *options, "--skip-test-db"]
        prepare += ["--auth-root-authentication-method=normal"]
        address = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        root = f"mysql+pymysql://root@127.0.0.1:{port}"
        with server(prepare, [start, *options, *address], root) as (engine, process):
            execute(
                engine,
                "CREATE DATABASE shop CHARACTER SET utf8mb4",
                f"GRANT ALL ON *.* TO shelf@'%' IDENTIFIED BY '{PASSWORD}'",
            )
            url = sa.URL.create("mysql", "shelf", PASSWORD, "127.0.0.1", port, "shop")
            yield Database(url, sa.create_engine(f"{root}/shop", poolclass=sa.NullPool), process)


@contextmanager
def running_mysql():
    """MySQL's own server, which like a managed one refuses a table with no primary key."""
    start, port = program("mysqld"), free_port()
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
        run = [*options, *address, "--mysqlx=OFF", "--skip-log-bin", "--sql-require-primary-key=ON"]
        root = f"mysql+pymysql://root@127.0.0.1:{port}"
        with server([*options, "--initialize-insecure"], run, root) as (engine, process):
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
    """PgBouncer before a running PostgreSQL, pooling by transaction."""
    start, port = program("pgbouncer"), free_port()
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
        own = url.set(drivername="postgresql+psycopg")
        with server(None, [start, "pgbouncer.ini"], own, user=user, cwd=folder) as (_, process):
            yield Database(url, postgresql.engine, process)


@contextmanager
def running_postgresql():
    start, port = program("postgres"), free_port()
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.getuid())
        Path(folder, "password").write_text(PASSWORD)
        prepare = [program("initdb"), "-D", "data", "-U", "shelf", "-E", "UTF8", "--no-locale"]
        prepare += ["--no-sync", "--auth=scram-sha-256", "--pwfile=password"]
        run = [start, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder, "-F"]
        url = sa.URL.create("postgresql", "shelf", PASSWORD, "127.0.0.1", port, "postgres")
        own = url.set(drivername="postgresql+psycopg")
        with server(prepare, run, own, user=user, cwd=folder) as (engine, process):
            yield Database(url, engine, process)
