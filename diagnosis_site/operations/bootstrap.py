"""Creation and migration of a site's database, before a command uses it."""

import sys

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from diagnosis_site import __version__
from diagnosis_site.db.schema import (
    has_pending_migrations,
    list_known_migrations,
    lock_schema,
)
from diagnosis_site.db.sqlite import is_sqlite
from diagnosis_site.exceptions import ServiceError


def bootstrap_database(*, upgrade: bool = True) -> None:
    """Apply pending migrations, after backing up SQLite, and install the starter models.

    If `upgrade` is false, the database of an earlier release is left unchanged.
    """
    with lock_schema():
        loader = MigrationLoader(connection)
        _reject_newer_schema(loader)
        if not has_pending_migrations():
            call_command("install_starters")
            return
        if loader.applied_migrations:
            if not upgrade:
                return
            if is_sqlite():
                _write_upgrade_backup(len(loader.applied_migrations))
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _reject_newer_schema(loader: MigrationLoader) -> None:
    unknown_migrations = loader.applied_migrations.keys() - list_known_migrations(loader)
    if any(app in loader.migrated_apps for app, _ in unknown_migrations):
        raise ServiceError(
            f"A later release than {__version__} has upgraded this site's database. Run that "
            "release, or restore the backup from before the upgrade."
        )


def _write_upgrade_backup(migration_count: int) -> None:
    from diagnosis_site.operations.backups.writer import write_backup

    # Named for the schema, so that an upgrade that keeps failing does not fill the disk.
    path = settings.HOME / "backups" / f"before-{__version__}-schema-{migration_count}.zip"
    print(f"Upgrading this site, after a backup to {path}", file=sys.stderr, flush=True)
    path.parent.mkdir(exist_ok=True)
    write_backup(path)
