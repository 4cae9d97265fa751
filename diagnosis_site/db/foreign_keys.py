"""Foreign keys that PostgreSQL checks once per statement instead of once per inserted row.

PostgreSQL runs a query for each key of each inserted row, even if every row has the same value.
For an import's clinic, user and origin, those queries would be a third of the server's work.
Triggers replace such a constraint and raise the same error. An insert is checked immediately,
so the referenced row must be inserted first. SQLite keeps its constraint.
"""

from collections.abc import Sequence
from typing import Any

from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState

# A migration stores this SQL in the database: a change to it needs another migration.
CREATE_SQL = """
CREATE OR REPLACE FUNCTION {name}_insert() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF EXISTS (
        SELECT FROM (SELECT DISTINCT {column} FROM inserted WHERE {column} IS NOT NULL) child
        WHERE NOT EXISTS (SELECT FROM {parent} WHERE id = child.{column} FOR KEY SHARE)
    ) THEN {raise_error}; END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER {name}_insert AFTER INSERT ON {table} REFERENCING NEW TABLE AS inserted
    FOR EACH STATEMENT EXECUTE FUNCTION {name}_insert();

CREATE OR REPLACE FUNCTION {name}_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM FROM {parent} WHERE id = NEW.{column} FOR KEY SHARE;
    IF NOT FOUND THEN {raise_error}; END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER {name}_update AFTER UPDATE OF {column} ON {table} FOR EACH ROW
    WHEN (NEW.{column} IS NOT NULL AND NEW.{column} IS DISTINCT FROM OLD.{column})
    EXECUTE FUNCTION {name}_update();

CREATE OR REPLACE FUNCTION {name}_delete() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NOT EXISTS (SELECT FROM {parent} WHERE id = OLD.id)
        AND EXISTS (SELECT FROM {table} WHERE {column} = OLD.id)
    THEN {raise_error}; END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER {name}_delete AFTER DELETE ON {parent}
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION {name}_delete();
CREATE CONSTRAINT TRIGGER {name}_rekey AFTER UPDATE OF id ON {parent}
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.id <> OLD.id)
    EXECUTE FUNCTION {name}_delete();
"""
RAISE_SQL = "RAISE foreign_key_violation USING MESSAGE = '{table}.{column} must be in {parent}.id'"
DROP_SQL = """
DROP FUNCTION {name}_insert, {name}_update, {name}_delete CASCADE;
ALTER TABLE {table} ADD CONSTRAINT {name}_fk FOREIGN KEY ({column}) REFERENCES {parent} (id)
    DEFERRABLE INITIALLY DEFERRED;
"""
# The tables that such keys may refer to. A restore fills them first.
PARENT_TABLES = ("clinics_clinic", "accounts_user", "patients_import")


class CheckForeignKeysPerStatement(Operation):
    """Replace the PostgreSQL constraints of `field_names`, foreign keys to `PARENT_TABLES`."""

    def __init__(self, model_name: str, field_names: Sequence[str]) -> None:
        self.model_name, self.field_names = model_name, field_names

    def describe(self) -> str:
        return f"Check foreign keys of {self.model_name} once per statement"

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        pass

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        database = schema_editor.connection
        for names in self._list_sql_names(app_label, schema_editor, to_state):
            database.check_constraints()  # a pending check would prevent the ALTER TABLE
            with database.cursor() as cursor:
                constraints = database.introspection.get_constraints(cursor, names["table"])
            for name, constraint in constraints.items():
                if constraint["foreign_key"] and constraint["columns"] == [names["column"]]:
                    schema_editor.execute(f'ALTER TABLE {names["table"]} DROP CONSTRAINT "{name}"')
            schema_editor.execute(CREATE_SQL.format(**names, raise_error=RAISE_SQL.format(**names)))

    def database_backwards(
        self, app_label: str, schema_editor: Any, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        for names in self._list_sql_names(app_label, schema_editor, to_state):
            schema_editor.execute(DROP_SQL.format(**names))

    def _list_sql_names(
        self, app_label: str, schema_editor: Any, state: ProjectState
    ) -> list[dict[str, str]]:
        """Return the values of the SQL templates for each field, or none on SQLite."""
        if schema_editor.connection.vendor != "postgresql":
            return []
        meta = state.apps.get_model(app_label, self.model_name)._meta
        fields: list[Any] = [meta.get_field(name) for name in self.field_names]
        return [
            {
                "name": f"{meta.db_table}_{field.name}",
                "table": meta.db_table,
                "column": field.column,
                "parent": field.related_model._meta.db_table,
            }
            for field in fields
        ]
