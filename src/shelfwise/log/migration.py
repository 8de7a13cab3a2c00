"""Migrating the feedback log from format 1 to the current format, in place."""

from collections.abc import Callable
from contextlib import closing
from itertools import groupby

import sqlalchemy as sql

from shelfwise.books.scales import STARS, Scale
from shelfwise.books.text import clean_text
from shelfwise.home.folder import Home
from shelfwise.log.database import ENTRIES, ERASURES, Database, missing_columns
from shelfwise.log.feedback_log import COMMAND_TIMEOUT
from shelfwise.settings import Settings


def migrate_log(settings: Settings, scale: Callable[[], Scale | None]) -> bool:
    """Returns whether the log was of format 1. `scale` gives the scale of its ratings.

    MySQL commits each DDL statement immediately, so every step is idempotent, and the columns
    that mark the log as migrated are added last.
    """
    database = Database(settings, COMMAND_TIMEOUT)
    with closing(database), database.transaction(check_tables=False) as db:
        if not (columns := missing_columns(db)):
            return False
        _normalise_ids(db, Home(settings.home).stored_identity.reader_digest)
        _separate_tied_times(db)
        for index in ENTRIES.indexes:
            index.create(db, checkfirst=True)
        # A column default also applies to rows that an older service is still writing.
        defaults = dict(zip(("scale_low", "scale_high"), scale() or STARS, strict=True))
        for column in columns:
            default = f"DEFAULT {float(defaults[column.name])}" if column.name in defaults else ""
            definition = f"{column.name} {column.type.compile(db.dialect)} {default}"
            db.exec_driver_sql(f"ALTER TABLE {column.table.name} ADD COLUMN {definition}")
    return True


def _normalise_ids(db: sql.Connection, digest: Callable[[str], str]) -> None:
    for column in (ENTRIES.c.reader_id, ENTRIES.c.book_id):
        for raw_id in db.scalars(sql.select(column).distinct()).all():
            if (clean_id := clean_text(raw_id)) in (raw_id, ""):
                continue
            if column is ENTRIES.c.reader_id:  # Apply past erasures of the normalised id.
                erased_at = sql.select(sql.func.max(ERASURES.c.time))
                until = erased_at.where(ERASURES.c.digest == digest(clean_id)).scalar_subquery()
                db.execute(ENTRIES.delete().where(column == raw_id, ENTRIES.c.time <= until))
            db.execute(ENTRIES.update().where(column == raw_id).values({column: clean_id}))


def _separate_tied_times(db: sql.Connection) -> None:
    """Format 1 applied entries of equal time in order of arrival. Set them a microsecond apart."""
    key = ENTRIES.c.reader_id, ENTRIES.c.book_id, ENTRIES.c.time
    tied = sql.select(*key).group_by(*key).having(sql.func.count() > 1).subquery()
    query = (
        sql.select(*key, ENTRIES.c.rating, ENTRIES.c.remove, ENTRIES.c.position)
        .join(tied, sql.and_(*(column == tied.c[column.name] for column in key)))
        .order_by(*key, ENTRIES.c.position)
    )
    changes = []
    for (*_, time), rows in groupby(db.execute(query), lambda row: row[:3]):
        last = {(row.rating, row.remove): row.position for row in rows}
        for rank, position in list(enumerate(sorted(last.values())))[1:]:
            changes.append({"row": position, "time": round(time + rank / 1e6, 6)})
    if changes:
        db.execute(ENTRIES.update().where(ENTRIES.c.position == sql.bindparam("row")), changes)
