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


def program(name):
    return shutil.which(name, path=PROGRAMS) or pytest.skip(f"{name} is not installed")


@contextmanager
def server(prepare, start, url, **options):
    """Runs a database server, and gives an engine on it and its process once it answers."""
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
