"""Inserting rows from columns, without building a model instance for each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, repeat
from operator import methodcaller
from typing import Any, NamedTuple
from uuid import UUID

import orjson
from django.db import DEFAULT_DB_ALIAS, connections, models

from diagnosis_site.db.queries import execute_prepared

ROWS_PER_STATEMENT = 500
Adapter = Callable[[Any], Any]
Columns = Mapping[str, Sequence[Any]]
Constants = Mapping[str, Any]
ADAPTERS: dict[str, Adapter] = {
    "UUIDField": lambda value: value.int.to_bytes(16).hex(),
    "JSONField": lambda value: value if isinstance(value, str) else orjson.dumps(value).decode(),
    "DateField": methodcaller("isoformat"),
    "DateTimeField": lambda value: str(
        connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(value)
    ),
}
# The psycopg type and the adapter that give each PostgreSQL type's binary COPY format. A uuid is
# its 16 bytes, and jsonb is the format version, 1, followed by the text.
BINARY_FORMATS: dict[str, tuple[str, Adapter | None]] = {
    "uuid": ("bytea", lambda value: value.int.to_bytes(16)),
    "jsonb": ("text", lambda value: "\x01" + ADAPTERS["JSONField"](value)),
    **{
        name: (name, None)
        for name in (
            *("boolean", "smallint", "integer", "bigint", "double precision"),
            *("varchar", "text", "date", "timestamp with time zone"),
        )
    },
}
_deferred_inserts: ContextVar[list[tuple[str, list[Any]]] | None] = ContextVar(
    "deferred_inserts", default=None
)


class InsertPlan(NamedTuple):
    """The SQL `target` of an insert, with each column's text adapter and database type.

    The types have no length, because a cast to one truncates a value that an insert would reject.
    """

    target: str
    adapters: list[Adapter | None]
    database_types: list[str]


def insert_rows(model: type[models.Model], columns: Columns, **constants: Any) -> None:
    """Insert a row per position in `columns`, each also holding `constants`.

    Keys are column names, such as `visit_id`. Python-side defaults are not applied, so every
    column that needs a value must be given. A string in a JSON column is JSON already.
    Call it inside a transaction.
    """
    row_count = len(next(iter(columns.values())))
    if not row_count:
        return
    plan = _get_insert_plan(model, (*columns, *constants))
    if row_count == 1:
        values = [*(value for [value] in columns.values()), *constants.values()]
        _insert_row(plan.target, plan.adapters, values)
        return
    connection = connections[DEFAULT_DB_ALIAS]
    _flush_deferred_inserts()
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            _copy_rows(cursor, plan, columns, constants)
        else:
            cells = _adapt_cells(columns, constants, plan.adapters)
            _insert_sqlite_batches(connection.connection, plan.target, *cells)


def _copy_rows(cursor: Any, plan: InsertPlan, columns: Columns, constants: Constants) -> None:
    """COPY the rows, in the binary format if all their types have one, which parses faster."""
    is_binary = all(name in BINARY_FORMATS for name in plan.database_types)
    formats = [BINARY_FORMATS[name] for name in plan.database_types] if is_binary else []
    adapters = [adapt for _, adapt in formats] or plan.adapters
    column_values, constant_values = _adapt_cells(columns, constants, adapters)
    constant_columns = (repeat(value, len(column_values[0])) for value in constant_values)
    options = "(FORMAT binary)" if is_binary else ""
    with cursor.copy(f"COPY {plan.target} FROM STDIN {options}") as copy:
        if is_binary:
            copy.set_types([name for name, _ in formats])
        for row in zip(*column_values, *constant_columns, strict=True):
            copy.write_row(row)


def _insert_row(target: str, adapters: list[Adapter | None], row: list[Any]) -> None:
    sql = f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(row))})"
    parameters = [
        adapt(value) if adapt and value is not None else value
        for value, adapt in zip(row, adapters, strict=True)
    ]
    if (deferred_inserts := _deferred_inserts.get()) is None:
        execute_prepared(sql, parameters)
    else:
        deferred_inserts.append((sql, parameters))


@contextmanager
def combine_inserts() -> Iterator[None]:
    """Send the block's consecutive one-row `insert_rows` calls to PostgreSQL as one statement.

    They are sent before any other statement, so a query in the block sees their rows. Call it
    inside a transaction.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "postgresql":
        yield
        return

    def flush_and_execute(execute: Callable[..., Any], *arguments: Any) -> Any:
        _flush_deferred_inserts()
        return execute(*arguments)

    with _deferred_inserts.set([]), connection.execute_wrapper(flush_and_execute):
        yield
        _flush_deferred_inserts()


def _flush_deferred_inserts() -> None:
    if not (inserts := _deferred_inserts.get()):
        return
    *statements, last_statement = [sql for sql, _ in inserts]
    parameters = [value for _, values in inserts for value in values]
    inserts.clear()
    clauses = ", ".join(f"insert_{index} AS ({sql})" for index, sql in enumerate(statements))
    execute_prepared(f"WITH {clauses} {last_statement}" if clauses else last_statement, parameters)


def insert_missing_rows(
    model: type[models.Model], columns: Columns, **constants: Any
) -> list[UUID]:
    """Insert the rows of `columns` in order, skipping each that violates a unique constraint.

    Returns the ids of the inserted rows, in order. The arguments are as for `insert_rows`.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    plan = _get_insert_plan(model, (*columns, *constants))
    column_values, constant_values = _adapt_cells(columns, constants, plan.adapters)
    row_ids = list(columns["id"])
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            names = [f'"{name}"' for name in columns]
            expressions = [*names, *["%s"] * len(constants)]
            casts = ", ".join(map("{}::{}".format, expressions, plan.database_types, strict=True))
            arrays = ", ".join(["json_array_elements_text(%s)"] * len(columns))
            cursor.execute(
                f"INSERT INTO {plan.target} SELECT {casts} "
                f"FROM ROWS FROM ({arrays}) AS cells ({', '.join(names)}) ON CONFLICT DO NOTHING",
                [*constant_values, *(orjson.dumps(values).decode() for values in column_values)],
            )
            inserted_count = cursor.rowcount
        else:
            # SQLite needs the WHERE to tell the conflict clause from a join's ON.
            suffix = "WHERE true ON CONFLICT DO NOTHING"
            inserted_count = _insert_sqlite_batches(
                connection.connection, plan.target, column_values, constant_values, suffix
            )
    if inserted_count in (0, len(row_ids)):
        return row_ids[:inserted_count]
    stored_ids = model._default_manager.only("pk").in_bulk(row_ids)
    return [row_id for row_id in row_ids if row_id in stored_ids]


def _adapt_cells(
    columns: Columns, constants: Constants, adapters: list[Adapter | None]
) -> tuple[list[Sequence[Any]], list[Any]]:
    """Return the values of `columns` and of `constants`, each converted by its adapter."""
    all_columns = [*columns.values(), *([value] for value in constants.values())]
    cells = [
        [None if value is None else adapt(value) for value in values] if adapt else values
        for values, adapt in zip(all_columns, adapters, strict=True)
    ]
    return cells[: len(columns)], [value for [value] in cells[len(columns) :]]


def _insert_sqlite_batches(
    sqlite: Any,
    target: str,
    column_values: list[Sequence[Any]],
    constant_values: list[Any],
    suffix: str = "",
) -> int:
    """Insert many rows per statement, twice as fast as `executemany`, and return their count."""
    inserted_count = 0
    column_count, cells = (
        len(column_values),
        list(chain.from_iterable(zip(*column_values, strict=True))),
    )
    select, row = f"SELECT *{', ?' * len(constant_values)}", f"({', '.join('?' * column_count)})"
    for start in range(0, len(cells), ROWS_PER_STATEMENT * column_count):
        batch = cells[start : start + ROWS_PER_STATEMENT * column_count]
        rows = ", ".join([row] * (len(batch) // column_count))
        sql = f"INSERT INTO {target} {select} FROM (VALUES {rows}) {suffix}"
        inserted_count += sqlite.execute(sql, constant_values + batch).rowcount
    return inserted_count


def refresh_statistics(*tables: type[models.Model]) -> None:
    """Run ANALYZE on `tables` on PostgreSQL, whose plans are very slow on stale statistics."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            for meta in (model._meta for model in tables):
                scalar_fields = (
                    field
                    for field in meta.concrete_fields
                    if field.get_internal_type() != "JSONField"
                )
                columns = ", ".join(f'"{field.column}"' for field in scalar_fields)
                cursor.execute(f'ANALYZE "{meta.db_table}" ({columns})')


@cache
def _get_insert_plan(model: type[models.Model], names: tuple[str, ...]) -> InsertPlan:
    """Return the plan for inserting the columns `names` of `model`."""
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    field_types = [
        (field.target_field if field.is_relation else field).get_internal_type() for field in fields
    ]
    quoted_names = ", ".join(f'"{name}"' for name in names)
    return InsertPlan(
        f'"{model._meta.db_table}" ({quoted_names})',
        [ADAPTERS.get(field_type) for field_type in field_types],
        [field.db_type(connections[DEFAULT_DB_ALIAS]).partition("(")[0] for field in fields],
    )
