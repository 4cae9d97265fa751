"""Expressions that steer a query planner, or spare the ORM repeated work."""

from typing import Any

from django.db import connection
from django.db.models import BooleanField, Func, QuerySet
from django.db.models.expressions import RawSQL


class Unindexed(Func):
    """A column that SQLite must not look up in an index.

    SQLite has no statistics here, so it takes any equality to match about ten rows, and prefers
    such an index to a far more selective one. PostgreSQL has statistics, and needs no hint.
    """

    template = "%(expressions)s"
    arity = 1

    def as_sqlite(self, compiler: Any, connection: Any, **options: Any) -> Any:
        return self.as_sql(compiler, connection, template="+%(expressions)s", **options)


def compile_condition(rows: QuerySet[Any]) -> RawSQL:
    """Return the WHERE clause of `rows`, which joins no table, as a filter for the same model."""
    sql, parameters = rows.query.get_compiler(connection=connection).compile(rows.query.where)
    return RawSQL(sql, parameters, BooleanField())
