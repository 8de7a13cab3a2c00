"""Real databases, which the tests start themselves."""

import csv
import gzip
import traceback
from datetime import datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa

from databases import PASSWORD, Database, execute
from shelfwise.errors import InputError
from shelfwise.importing.catalogue import import_catalogue
from shelfwise.importing.sources import public_source
from shelfwise.settings import Settings

BOOKS = "id,title,author,year,in_stock\n7,Été 100%,Ada Quill,1999,1\n8,引き潮,Bo Reed,,0\n"
RATINGS = "user_id,book_id,stars,rated_at\n01,7,4.5,2021-03-14 10:00\n2,8,,\n"


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    url = sa.URL.create("sqlite", database=str(tmp_path_factory.mktemp("a shop") / "shop.db"))
    return Database(url, sa.create_engine(url, poolclass=sa.NullPool))


@pytest.fixture(params=["mariadb", "postgresql", "sqlite"])
def shop_db(request):
    database = request.getfixturevalue(request.param)
    engine = database.engine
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
    yield database
    schema.reflect(engine)
    schema.drop_all(engine)


def import_url(url, tmp_path, password=None, **source):
    settings = Settings(home=tmp_path, source=source, source_password=password)
    text = url if isinstance(url, str) else url.render_as_string(hide_password=False)
    return import_catalogue([text], settings)


def test_tables_are_recognised_by_their_columns(shop_db, tmp_path, run_import, assert_same):
    catalogue, report = import_url(shop_db.url, tmp_path)
    assert_same(catalogue, run_import(books=BOOKS, ratings=RATINGS)[0])
    assert any("skipped: 'branches', 'wishlist'" in line for line in report.lines())


def test_tables_can_be_named_or_queried(shop_db, tmp_path):
    engine, url = shop_db.engine, shop_db.url
    execute(
        engine, "CREATE TABLE carts (user_id INT, book_id INT)", "INSERT INTO carts VALUES (5, 7)"
    )
    with pytest.raises(InputError, match=r"'Opinions', 'carts' could each hold the ratings"):
        import_url(url, tmp_path)
    query = "SELECT id, title FROM stock WHERE title LIKE '%100%' AND title <> ':x'"
    catalogue, _ = import_url(url, tmp_path, tables={"ratings": "carts"}, queries={"books": query})
    assert (catalogue.books.book_id.tolist(), catalogue.events.reader_id.tolist()) == (["7"], ["5"])


@pytest.mark.parametrize("query", ["DELETE FROM stock RETURNING id, title", "DROP TABLE stock"])
def test_a_query_cannot_write(shop_db, tmp_path, query):
    with pytest.raises(InputError):
        import_url(shop_db.url, tmp_path, queries={"books": query})
    assert len(import_url(shop_db.url, tmp_path)[0].books) == 2


def test_the_stored_source_works_again_with_the_password_from_the_environment(shop_db, tmp_path):
    stored = public_source(shop_db.url.render_as_string(hide_password=False))
    catalogue, report = import_url(stored, tmp_path, password=PASSWORD)
    assert len(catalogue.books) == 2
    assert "s3cr" not in stored + repr(report)


@pytest.mark.parametrize("database", ["mariadb", "postgresql"])
def test_errors_never_show_the_password(request, tmp_path, database):
    url = request.getfixturevalue(database).url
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
            import_url(source, tmp_path)
        shown = "".join(traceback.format_exception(caught.value))
        assert not any(part in shown for part in ("s3cr", "t/word", "t%2Fword"))


def test_a_sqlite_file_is_a_source_and_is_never_created(tmp_path):
    with pytest.raises(InputError, match="unable to open"):
        import_url(f"sqlite:///{tmp_path}/none.db", tmp_path)
    assert not list(tmp_path.iterdir())
    engine = sa.create_engine(f"sqlite:///{tmp_path}/shop.db", poolclass=sa.NullPool)
    execute(engine, "CREATE TABLE books (id, title)", "INSERT INTO books VALUES ('007', 'Ebb')")
    assert import_url(str(tmp_path / "shop.db"), tmp_path)[0].books.book_id.tolist() == ["007"]


@pytest.mark.parametrize("database", ["mysql", "pgbouncer"])
def test_mysql_with_tls_and_pgbouncer_are_sources(request, tmp_path, database):
    server = request.getfixturevalue(database)
    url = server.url.set(query={"ssl-mode": "REQUIRED"} if database == "mysql" else {})
    execute(server.engine, "CREATE TABLE books (id INT PRIMARY KEY, title TEXT)")
    try:
        execute(server.engine, "INSERT INTO books VALUES (7, 'Ebb')")
        assert import_url(url, tmp_path)[0].books.title.tolist() == ["Ebb"]
    finally:
        execute(server.engine, "DROP TABLE books")


@pytest.fixture
def postgresql_with(postgresql):
    yield lambda *statements: execute(postgresql.engine, *statements) or postgresql.url
    execute(postgresql.engine, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")


ONE_BOOK = "books AS SELECT 7 AS book_id, 'Ebb' AS title"


def test_a_postgresql_timestamp_of_infinity_is_missing_and_reported(postgresql_with, tmp_path):
    url = postgresql_with(
        f"CREATE TABLE {ONE_BOOK}",
        "CREATE TABLE loans (reader_id TEXT, book_id INT, borrowed_at TIMESTAMPTZ)",
        "INSERT INTO loans VALUES ('a', 7, 'infinity'), ('b', 7, '2021-03-04 10:00+02')",
    )
    catalogue, report = import_url(url, tmp_path)
    assert catalogue.events.timestamp.astype(str).tolist() == ["NaT", "2021-03-04 08:00:00+00:00"]
    assert [(p.source, p.value) for p in report.problems] == [("loans", "infinity")]


def test_a_materialized_view_is_found(postgresql_with, tmp_path):
    url = postgresql_with(f"CREATE MATERIALIZED VIEW {ONE_BOOK}")
    assert import_url(url, tmp_path)[0].books.title.tolist() == ["Ebb"]


def test_a_partitioned_table_is_read_once(postgresql_with, tmp_path):
    url = postgresql_with(
        f"CREATE TABLE {ONE_BOOK}",
        "CREATE TABLE loans (reader_id INT, book_id INT) PARTITION BY RANGE (reader_id)",
        "CREATE TABLE loans_low PARTITION OF loans FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE loans_high PARTITION OF loans DEFAULT",
        "INSERT INTO loans VALUES (1, 7), (11, 7)",
    )
    assert sorted(import_url(url, tmp_path)[0].events.reader_id) == ["1", "11"]


def test_a_table_that_fails_is_named(postgresql_with, tmp_path):
    url = postgresql_with(
        f"CREATE TABLE {ONE_BOOK}",
        "CREATE VIEW loans AS SELECT 1 / (book_id - 7) AS reader_id, book_id FROM books",
    )
    with pytest.raises(InputError, match=r"loans of postgresql.*division by zero"):
        import_url(url, tmp_path)


def test_a_sqlite_file_in_wal_mode_is_read_from_a_read_only_folder(tmp_path, read_only):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/shop.db", poolclass=sa.NullPool)
    execute(engine, "PRAGMA journal_mode = WAL", f"CREATE TABLE {ONE_BOOK}")
    assert import_url(str(read_only / "shop.db"), tmp_path)[0].books.title.tolist() == ["Ebb"]


@pytest.mark.slow
def test_book_crossing_in_mariadb_equals_its_csv_files(
    mariadb, real_data, book_crossing, assert_same, tmp_path
):
    engine, url = mariadb.engine, mariadb.url
    execute(engine, "CREATE DATABASE crossing CHARACTER SET utf8mb4")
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
    assert_same(import_url(url.set(database="crossing"), tmp_path)[0], book_crossing[0])
