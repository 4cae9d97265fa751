"""Serialization of a table as JSON Lines, in one format for SQLite and PostgreSQL."""

from base64 import b64encode
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any
from uuid import UUID

import orjson
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast

from diagnosis_site.db.bulk import insert_rows
from diagnosis_site.db.schema import MigrationKey, ModelClass, list_models_at

# Restored sessions would undo later logouts, and heartbeats describe running processes.
EXCLUDED_TABLES = ("django_session", "jobs_pulse")
ENCODERS: dict[str, Callable[[Any], Any]] = {
    "BinaryField": lambda value: b64encode(value).decode(),
    "FloatField": repr,  # JSON has no infinity
}
BATCH_BYTES = 2**21


def list_backup_models(
    migrations: Collection[MigrationKey], loader: MigrationLoader
) -> list[ModelClass]:
    return [
        model
        for model in list_models_at(migrations, loader)
        if model._meta.db_table not in EXCLUDED_TABLES
    ]


def write_table(model: ModelClass, destination: IO[bytes]) -> int:
    """Write the column names and rows of `model` to `destination`, and return the row count."""
    fields = _list_stored_fields(model)
    destination.write(orjson.dumps([field.attname for field in fields]) + b"\n")
    row_count, lines = 0, bytearray()
    for row in _iter_encoded_rows(model, fields):
        row_count += 1
        lines += orjson.dumps(row, default=str, option=orjson.OPT_APPEND_NEWLINE)
        if len(lines) > BATCH_BYTES:
            destination.write(lines)
            lines.clear()
    destination.write(lines)
    return row_count


def read_table(model: ModelClass, source: IO[bytes]) -> None:
    """Insert the rows of `source`, which `write_table` wrote, into the table of `model`."""
    names = orjson.loads(source.readline())
    decoders = [_get_decoder(model._meta.get_field(name)) for name in names]
    while lines := source.readlines(BATCH_BYTES):
        cells = zip(*map(orjson.loads, lines), strict=True)
        columns = {
            name: [None if cell is None else decode(cell) for cell in column]
            for name, decode, column in zip(names, decoders, cells, strict=True)
        }
        insert_rows(model, columns)


def _list_stored_fields(model: ModelClass) -> list[Any]:
    fields: list[Any] = list(model._meta.local_fields)
    return [field for field in fields if field.concrete and not field.generated]


def _get_field_type(field: Any) -> str:
    return _get_field_type(field.target_field) if field.is_relation else field.get_internal_type()


def _iter_encoded_rows(model: ModelClass, fields: list[Any]) -> Iterator[list[Any]]:
    field_types = [_get_field_type(field) for field in fields]
    # Casting to text preserves JSON numbers exactly, and avoids parsing either type.
    expressions = [
        Cast(field.attname, models.TextField())
        if field_type in ("JSONField", "UUIDField")
        else field.attname
        for field, field_type in zip(fields, field_types, strict=True)
    ]
    encoders = [
        (index, ENCODERS[field_type])
        for index, field_type in enumerate(field_types)
        if field_type in ENCODERS
    ]
    chunk_size = 1 if "BinaryField" in field_types else 2000  # a blob can be megabytes
    for values in model._base_manager.order_by().values_list(*expressions).iterator(chunk_size):
        row = list(values)
        for index, encode in encoders:
            row[index] = None if row[index] is None else encode(row[index])
        yield row


def _get_decoder(field: Any) -> Callable[[Any], Any]:
    """Return a function that converts a JSON value of `field` to the input of `insert_rows`."""
    field_type = _get_field_type(field)
    if field_type == "JSONField":
        return orjson.Fragment
    if field_type == "UUIDField":
        return UUID
    if field_type in ("DateField", "DateTimeField"):
        return field.to_python
    return lambda cell: field.get_db_prep_save(field.to_python(cell), connection)
