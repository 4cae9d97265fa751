"""Raw SQL, for the few queries that the ORM cannot express or is measurably too slow to build."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.db.models import QuerySet


def fetch_one(sql: str, parameters: Sequence[Any] = ()) -> Any:
    """Return the first row of `sql` as a tuple, or None if there is no row."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchone()


def fetch_all(sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
    """Return every row of `sql` as a tuple."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def fetch_raw_rows(rows: QuerySet[Any, Any]) -> list[Any]:
    """Return the tuples of the `values_list` query `rows`, as the driver gives them.

    It skips the ORM's converters, which cost as much as the query. Select only numbers and text.
    """
    return fetch_all(*rows.query.sql_with_params())


def fetch_prepared(sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
    """Run the query `sql` as a prepared statement, and return every row as a tuple.

    Use it for a fixed statement that most requests run, and whose best plan does not depend on
    `parameters`. PostgreSQL takes longer to parse and plan such a statement than to execute it.
    """
    with connection.cursor() as cursor, _prepare_statements(cursor):
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def execute_prepared(sql: str, parameters: Sequence[Any]) -> None:
    """Run `sql` as `fetch_prepared` does, and ignore any result."""
    with connection.cursor() as cursor, _prepare_statements(cursor):
        cursor.execute(sql, parameters)


@contextmanager
def _prepare_statements(cursor: CursorWrapper) -> Iterator[None]:
    """Make `cursor` bind its parameters on the server, and prepare what it executes.

    Django's own options for this apply to every query, and a generic plan is slow for many of them.
    The sqlite3 module caches all its prepared statements.
    """
    if cursor.db.vendor != "postgresql":
        yield
        return
    from django.db.backends.postgresql.base import ServerBindingCursor

    database = cursor.db.connection
    cursor.cursor = ServerBindingCursor(database)  # type: ignore[call-arg]
    previous_threshold, database.prepare_threshold = database.prepare_threshold, 0
    try:
        yield
    finally:
        database.prepare_threshold = previous_threshold
