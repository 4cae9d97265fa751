"""The compression of large values on PostgreSQL."""

from typing import Any

from django.db import migrations

SET_COMPRESSION_SQL = """
    DO $$ BEGIN
        ALTER TABLE {table} ALTER COLUMN {column} SET COMPRESSION {method};
    EXCEPTION WHEN feature_not_supported THEN NULL;
    END $$
"""


def build_lz4_operation(table: str, column: str) -> migrations.RunPython:
    """Return an operation that compresses new values of `column` with LZ4, if the server has it.

    The default method takes a third of the server's time to store an assessment's result.
    """

    def set_method(schema_editor: Any, method: str) -> None:
        if schema_editor.connection.vendor == "postgresql":
            schema_editor.connection.check_constraints()  # a pending check would prevent the ALTER
            sql = SET_COMPRESSION_SQL.format(table=table, column=column, method=method)
            schema_editor.execute(sql)

    return migrations.RunPython(
        lambda apps, schema_editor: set_method(schema_editor, "lz4"),
        lambda apps, schema_editor: set_method(schema_editor, "default"),
    )
