"""Real databases, which the tests start themselves."""

import csv
import getpass
import gzip
import os
import shutil
import subprocess
import tempfile
import traceback
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
import sqlalchemy as sa

from running import eventually, free_port
from shelfwise.errors import InputError
from shelfwise.importing import import_catalogue, public_source
from shelfwise.settings import Settings

PASSWORD = "s3cr@t/word"
PROGRAMS = os.pathsep.join(
    [os.environ["PATH"], str(Path(__file__).parents[2] / ".tools/bin"), "/usr/sbin"]
)
BOOKS = "id,title,author,year,in_stock\n7,Été 100%,Ada Quill,1999,1\n8,引き潮,Bo Reed,,0\n"
RATINGS = "user_id,book_id,stars,rated_at\n01,7,4.5,2021-03-14 10:00\n2,8,,\n"


def program(name):
    return shutil.which(name, path=PROGRAMS) or pytest.skip(f"{name} is not installed")


@contextmanager
def server(prepare, start, url, **options):
    """Runs a database server, and gives an engine on it once it answers."""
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
        yield engine
    finally:
        process.terminate()
        process.wait()


def execute(engine, *statements):
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


@pytest.fixture(scope="module")
def mariadb():
    """An engine that may do anything, and the URL that Shelfwise is given."""
    start, port = program("mariadbd"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        prepare = [program("mariadb-install-db"), *options, "--skip-test-db"]
        prepare += ["--auth-root-authentication-method=normal"]
        address = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        root = f"mysql+pymysql://root@127.0.0.1:{port}"
        with server(prepare, [start, *options, *address], root) as engine:
            execute(
                engine,
                "CREATE DATABASE shop CHARACTER SET utf8mb4",
                "CREATE DATABASE crossing CHARACTER SET utf8mb4",
                f"GRANT ALL ON *.* TO shelf@'%' IDENTIFIED BY '{PASSWORD}'",
            )
            url = sa.URL.create("mysql", "shelf", PASSWORD, "127.0.0.1", port, "shop")
            yield sa.create_engine(f"{root}/shop", poolclass=sa.NullPool), url


@pytest.fixture(scope="module")
def postgresql():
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
        with server(prepare, run, own, user=user, cwd=folder) as engine:
            yield engine, url


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    url = sa.URL.create("sqlite", database=str(tmp_path_factory.mktemp("a shop") / "shop.db"))
    return sa.create_engine(url, poolclass=sa.NullPool), url


@pytest.fixture(params=["mariadb", "postgresql", "sqlite"])
def shop(request):
    engine, url = request.getfixturevalue(request.param)
    text, schema = sa.String(40), sa.MetaData()
    tables = {
        "stock": {"id": sa.Integer, "title": text, "author": text, "year": sa.Integer}
        | {"in_stock": sa.Boolean},
        "Opinions": {"user_id": text, "book_id": sa.Integer, "stars": sa.Numeric(4, 3)}
        | {"rated_at": sa.DateTime},
        "wishlist": {"user_id": text, "book_id": sa.Integer},
        "branches": {"id": sa.Integer, "name": text},
    }
    stock, opinions, *_ = (
        sa.Table(name, schema, *(sa.Column(*column) for column in columns.items()))
        for name, columns in tables.items()
    )
    schema.create_all(engine)
    books = [(7, "Été 100%", "Ada Quill", 1999, True), (8, "引き潮", "Bo Reed", None, False)]
    ratings = [("01", 7, Decimal("4.5"), datetime(2021, 3, 14, 10)), ("2", 8, None, None)]
    with engine.begin() as connection:
        connection.execute(stock.insert().values(books))
        connection.execute(opinions.insert().values(ratings))
    yield engine, url
    schema.reflect(engine)
    schema.drop_all(engine)


def read(url, tmp_path, password=None, **source):
    settings = Settings(home=tmp_path, source=source, source_password=password)
    text = url if isinstance(url, str) else url.render_as_string(hide_password=False)
    return import_catalogue([text], settings)


def test_tables_are_known_by_their_columns(shop, tmp_path, imported, assert_same):
    catalogue, report = read(shop[1], tmp_path)
    assert_same(catalogue, imported(books=BOOKS, ratings=RATINGS)[0])
    assert any("passed over: 'branches', 'wishlist'" in line for line in report.lines())


def test_tables_can_be_named_or_queried(shop, tmp_path):
    engine, url = shop
    execute(
        engine, "CREATE TABLE carts (user_id INT, book_id INT)", "INSERT INTO carts VALUES (5, 7)"
    )
    with pytest.raises(InputError, match=r"'Opinions', 'carts' could each hold the ratings"):
        read(url, tmp_path)
    query = "SELECT id, title FROM stock WHERE title LIKE '%100%' AND title <> ':x'"
    catalogue, _ = read(url, tmp_path, tables={"ratings": "carts"}, queries={"books": query})
    assert (catalogue.books.book_id.tolist(), catalogue.events.reader_id.tolist()) == (["7"], ["5"])


@pytest.mark.parametrize("query", ["DELETE FROM stock RETURNING id, title", "DROP TABLE stock"])
def test_a_query_cannot_write(shop, tmp_path, query):
    with pytest.raises(InputError):
        read(shop[1], tmp_path, queries={"books": query})
    assert len(read(shop[1], tmp_path)[0].books) == 2


def test_the_stored_source_works_again_with_the_password_from_the_environment(shop, tmp_path):
    stored = public_source(shop[1].render_as_string(hide_password=False))
    catalogue, report = read(stored, tmp_path, password=PASSWORD)
    assert len(catalogue.books) == 2
    assert "s3cr" not in stored + repr(report)


@pytest.mark.parametrize("database", ["mariadb", "postgresql"])
def test_errors_never_show_the_password(request, tmp_path, database):
    url = request.getfixturevalue(database)[1]
    wrong, public = "s3cret-but-wrong", public_source(url.render_as_string(hide_password=False))
    causes = {
        url.set(password=wrong): "denied|authentication failed",
        url.set(database="nowhere"): "nowhere",
        url.set(query={"no_such_option": "1"}): "no_such_option",
        f"{public}?password={wrong}": "denied|authentication failed",
        public.replace("shelf@", f"shelf:{PASSWORD}@"): "second @",
        public.replace("shelf@127.0.0.1:", f"shelf:{wrong}"): "must look like",
        f"oracle://shelf:{wrong}@127.0.0.1/shop": "must look like",
    }
    for source, cause in causes.items():
        with pytest.raises(InputError, match=cause) as caught:
            read(source, tmp_path)
        shown = "".join(traceback.format_exception(caught.value))
        assert not any(part in shown for part in ("s3cr", "t/word", "t%2Fword"))


def test_a_sqlite_file_is_a_source_and_is_never_created(tmp_path):
    with pytest.raises(InputError, match="unable to open"):
        read(f"sqlite:///{tmp_path}/none.db", tmp_path)
    assert not list(tmp_path.iterdir())
    engine = sa.create_engine(f"sqlite:///{tmp_path}/shop.db", poolclass=sa.NullPool)
    execute(engine, "CREATE TABLE books (id, title)", "INSERT INTO books VALUES ('007', 'Ebb')")
    assert read(str(tmp_path / "shop.db"), tmp_path)[0].books.book_id.tolist() == ["007"]


@pytest.mark.slow
def test_book_crossing_in_mariadb_is_its_csv_files(
    mariadb, real_data, book_crossing, assert_same, tmp_path
):
    engine, url = mariadb
    with engine.begin() as connection:
        for path in (real_data / "book-crossing").iterdir():
            with gzip.open(path, "rt", encoding="latin-1", newline="") as file:
                header, *rows = csv.reader(file, delimiter=";", escapechar="\\")
            numbers = ("User-ID", "Age", "Year-Of-Publication", "Book-Rating")
            columns = ", ".join(
                f"`{n}` {'INT' if n in numbers else 'VARCHAR(300)'}" for n in header
            )
            table = f"crossing.`{path.name.removesuffix('.csv.gz')}`"
            connection.exec_driver_sql(f"CREATE TABLE {table} ({columns})")
            connection.exec_driver_sql(
                f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(header))})",
                [tuple(None if cell == "NULL" else cell for cell in row) for row in rows],
            )
    assert_same(read(url.set(database="crossing"), tmp_path)[0], book_crossing[0])
