"""Migration state of the database."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.apps import apps
from django.conf import settings
from django.db import DatabaseError, connection, models
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from diagnosis_site.exceptions import ServiceError
from diagnosis_site.paths import lock_file

ModelClass = type[models.Model]
MigrationKey = tuple[str, str]
SCHEMA_LOCK_KEY = int.from_bytes(b"pretest")


def apply_migrations(migrations: Collection[MigrationKey]) -> None:
    """Apply exactly `migrations`, which may be an earlier release's, to an empty database."""
    executor = MigrationExecutor(connection)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate([], [step for step in plan if (step[0].app_label, step[0].name) in migrations])


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def list_known_migrations(loader: MigrationLoader) -> list[MigrationKey]:
    """Return the migrations that `loader` found on disk, and those that they squashed."""
    on_disk = loader.disk_migrations
    return sorted(
        {*on_disk, *(key for migration in on_disk.values() for key in migration.replaces)}
    )


def list_models_at(
    migrations: Collection[MigrationKey], loader: MigrationLoader
) -> list[ModelClass]:
    """Return the models that have a table once exactly `migrations` are applied."""
    is_current = loader.graph.nodes.keys() <= set(migrations)
    state = apps if is_current else loader.project_state(list(migrations)).apps
    all_models = state.get_models(include_auto_created=True)
    return [model for model in all_models if model._meta.managed and not model._meta.proxy]


@contextmanager
def lock_schema() -> Iterator[None]:
    """Hold a lock that excludes other processes' schema changes, on every host."""
    try:
        if connection.vendor != "postgresql":
            with lock_file(settings.HOME / "set-up.lock"):
                yield
            return
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK_KEY])
        try:
            yield
        finally:
            connection.close()  # which releases the lock, whatever state the session is in
    except DatabaseError as error:
        # Only the first line: the rest may quote a row.
        raise ServiceError(f"Cannot use the database: {str(error).splitlines()[0]}") from error
