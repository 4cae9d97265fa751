"""The base of every `pretest` command."""

from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management.base import BaseCommand, CommandError

from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import select_clinic
from diagnosis_site.clinics.exceptions import ClinicRequiredError, UnknownClinicError
from diagnosis_site.clinics.middleware import ACCESS_DENIED_ACTION
from diagnosis_site.exceptions import ServiceError


class PretestCommand(BaseCommand):
    """A command that reports `ServiceError` as `CommandError`, and hides Django's options.

    It skips the system checks, which import every view.
    """

    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def add_clinic_argument(self, parser: ArgumentParser) -> None:
        """Add `--clinic`, and make the command run in that clinic."""
        parser.add_argument(
            "--clinic",
            dest="current_clinic",
            metavar="KEY",
            help="the clinic, if the site has more than one",
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            takes_clinic = "current_clinic" in options
            with select_clinic(options["current_clinic"]) if takes_clinic else nullcontext():
                return super().execute(*args, **options)
        except ClinicRequiredError as error:
            raise CommandError(f"This site needs --clinic. {error.detail}") from error
        except ServiceError as error:
            if isinstance(error, UnknownClinicError):
                user = get_user_model().objects.get_command_line_user()
                record_audit_entry(user, ACCESS_DENIED_ACTION)
            lines = dict.fromkeys([error.detail, *(item.detail for item in error.errors)])
            raise CommandError("\n".join(lines)) from error
