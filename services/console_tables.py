"""The console's questions to a release's Parquet tables. DuckDB scans them, so none is held."""

from typing import Any

from shelfwise.home.layout import TIMESTAMP, View
from shelfwise.home.release import Release

Row = dict[str, Any]

# A work is shown by its title and opened through its most rated edition.
_WORKS = """
    WITH faces AS (
        SELECT work_id, first(book_id ORDER BY ratings_count DESC NULLS LAST, book_id) AS book_id
        FROM books WHERE NOT removed AND work_id IN (SELECT work_id FROM works WHERE {where})
        GROUP BY work_id
    )
    SELECT {columns}, work_id, book_id, title, authors FROM works JOIN faces USING (work_id)
    ORDER BY {order} LIMIT {limit}
"""
MOST_LISTED = 500


def query(release: Release, sql: str, *parameters: str) -> list[Row]:
    import duckdb  # a service whose console nobody opens never pays for it

    with duckdb.connect(config={"threads": 1}) as database:
        for name in ("books", "works"):
            database.read_parquet(str(release.tables / f"{name}.parquet")).create_view(name)
        cursor = database.execute(sql, parameters)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def editions(release: Release, work_id: str) -> list[Row]:
    sql = f"""
        SELECT book_id, title, publisher, year, pages, language, format, isbn FROM books
        WHERE work_id = $1 AND NOT removed ORDER BY year, book_id LIMIT {MOST_LISTED}
    """
    return query(release, sql, work_id)


def work(release: Release, work_id: str) -> Row:
    return query(release, "SELECT * FROM works WHERE work_id = $1", work_id)[0]


def works_with(release: Release, column: str, value: str | None) -> list[Row]:
    """The works of one `series_id` or `author_id`, in reading order."""
    sql = _WORKS.format(
        columns="year, series_position",
        where=f"{column} = $1",
        order="series_position, year, title",
        limit=MOST_LISTED,
    )
    return query(release, sql, value) if value else []


def sample_of_works(release: Release, size: int, kind: str | None = None) -> list[Row]:
    """An even sample, the same each time, with the `total` it is from. `kind`: works so tagged."""
    sql = _WORKS.format(
        columns=f"count(*) OVER () AS total, {kind or 'NULL'} AS tags",
        where=f"len({kind}) > 0" if kind else "true",
        order="hash(work_id)",
        limit=size,
    )
    return query(release, sql)


def book_columns(release: Release) -> list[str]:
    return [column["column_name"] for column in query(release, "DESCRIBE books")]


def newest_event(release: Release) -> float | None:
    sql = "SELECT epoch(max(timestamp)) AS time FROM read_parquet($1)"
    time: float | None = query(release, sql, str(release.tables / "events.parquet"))[0]["time"]
    return time


def last_change(release: Release, view: View, entity_id: str) -> float | None:
    """A build adds a row to a view's history only where the entity's features changed."""
    sql = f"SELECT epoch(max({TIMESTAMP})) AS time FROM read_parquet($1) WHERE {view.join_key} = $2"
    files = str(release.history / view.name / "*.parquet")
    time: float | None = query(release, sql, files, entity_id)[0]["time"]
    return time
