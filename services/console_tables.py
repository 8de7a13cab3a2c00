"""The console's DuckDB queries on a release's Parquet files. No table stays in memory."""

from typing import Any

from shelfwise.home.layout import TIMESTAMP, View
from shelfwise.home.release import Release
from shelfwise.sample import SIMULATED_COLUMN

Row = dict[str, Any]

# Works, each with the book_id of its most rated edition, which the console links to.
_WORKS_SQL = """
    WITH top_editions AS (
        SELECT work_id, first(book_id ORDER BY ratings_count DESC NULLS LAST, book_id) AS book_id
        FROM books WHERE NOT removed AND work_id IN (SELECT work_id FROM works WHERE {where})
        GROUP BY work_id
    )
    SELECT {columns}, work_id, book_id, title, authors FROM works JOIN top_editions USING (work_id)
    ORDER BY {order} LIMIT {limit}
"""
_MAX_ROWS = 500


def _query(release: Release, sql: str, *parameters: str) -> list[Row]:
    import duckdb  # imported on first use, to save start-up time and memory

    with duckdb.connect(config={"threads": 1}) as database:
        for name in ("books", "works"):
            database.read_parquet(str(release.tables / f"{name}.parquet")).create_view(name)
        cursor = database.execute(sql, parameters)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def editions(release: Release, work_id: str) -> list[Row]:
    sql = f"""
        SELECT book_id, title, publisher, year, pages, language, format, isbn FROM books
        WHERE work_id = $1 AND NOT removed ORDER BY year, book_id LIMIT {_MAX_ROWS}
    """
    return _query(release, sql, work_id)


def work(release: Release, work_id: str) -> Row:
    return _query(release, "SELECT * FROM works WHERE work_id = $1", work_id)[0]


def works_with(release: Release, column: str, value: str | None) -> list[Row]:
    """The works of one `series_id` or `author_id`, in reading order."""
    sql = _WORKS_SQL.format(
        columns="year, series_position",
        where=f"{column} = $1",
        order="series_position, year, title",
        limit=_MAX_ROWS,
    )
    return _query(release, sql, value) if value else []


def sample_of_works(release: Release, size: int, kind: str | None = None) -> list[Row]:
    """A deterministic uniform sample of the works that have tags of `kind`, or of all works.

    Each row's `total` is the number of works sampled from.
    """
    sql = _WORKS_SQL.format(
        columns=f"count(*) OVER () AS total, {kind or 'NULL'} AS tags",
        where=f"len({kind}) > 0" if kind else "true",
        order="hash(work_id)",
        limit=size,
    )
    return _query(release, sql)


def is_simulated(release: Release) -> bool:
    return any(row["column_name"] == SIMULATED_COLUMN for row in _query(release, "DESCRIBE books"))


def newest_event(release: Release) -> float | None:
    sql = "SELECT epoch(max(timestamp)) AS time FROM read_parquet($1)"
    time: float | None = _query(release, sql, str(release.tables / "events.parquet"))[0]["time"]
    return time


def last_change(release: Release, view: View, entity_id: str) -> float | None:
    """The Unix time of the entity's latest history row. Builds add a row only on a change."""
    sql = f"SELECT epoch(max({TIMESTAMP})) AS time FROM read_parquet($1) WHERE {view.join_key} = $2"
    files = str(release.history / view.name / "*.parquet")
    time: float | None = _query(release, sql, files, entity_id)[0]["time"]
    return time
