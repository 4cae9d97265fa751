from typing import Any

from django.core.management import call_command
from django.core.management.commands import migrate

from diagnosis_site.db.schema import has_pending_migrations


class Command(migrate.Command):
    """Django's `migrate`, followed by the default policies and starter models that scoring needs.

    They come from the release's files, so a data migration cannot supply them.
    """

    def handle(self, *args: Any, **options: Any) -> None:
        super().handle(*args, **options)
        is_read_only = options["plan"] or options["check_unapplied"]
        if not (is_read_only or has_pending_migrations()):
            call_command("install_starters")
