"""Vendor-specific support for jobs that read and write many rows."""

from collections.abc import Sequence
from typing import Any

import orjson
from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

# Holds the pages of one write transaction. SQLite fills whatever it is given, so a larger cache
# adds its full size to a job's peak memory.
WRITE_CACHE_KIBIBYTES = 20_000
JSON_ARRAY_QUERIES = {
    "sqlite": "SELECT value FROM json_each(%s)",
    "postgresql": "SELECT json_array_elements_text(%s)",
}


def has_single_writer() -> bool:
    """Whether a write transaction blocks every other writer, as it does on SQLite."""
    return connection.vendor == "sqlite"


def enlarge_page_cache() -> None:
    """Set this SQLite connection's page cache to `WRITE_CACHE_KIBIBYTES`. No-op on PostgreSQL."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute(f"PRAGMA cache_size=-{WRITE_CACHE_KIBIBYTES}")


def check_deferred_constraints() -> None:
    """Run the foreign key checks that PostgreSQL would run at commit. No-op on SQLite."""
    if connection.vendor == "postgresql":
        connection.check_constraints()


def build_text_subquery(values: Sequence[str]) -> RawSQL:
    """Return a subquery of `values` for an `__in` lookup, bound as one JSON parameter.

    The ORM takes ten times as long to prepare a long list as the query takes to run.
    """
    return RawSQL(JSON_ARRAY_QUERIES[connection.vendor], [orjson.dumps(values).decode()])


def delete_without_cascade(rows: QuerySet[Any]) -> None:
    """Delete `rows`, which may be sliced, without loading them, cascading or sending signals."""
    meta = rows.model._meta
    subquery, parameters = rows.values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        sql = f"DELETE FROM {meta.db_table} WHERE {meta.pk.column} IN ({subquery})"
        cursor.execute(sql, parameters)
