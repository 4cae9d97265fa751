from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management.base import CommandError

from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import resolve_clinic, select_clinic
from diagnosis_site.jobs.runner import run_jobs_inline
from diagnosis_site.management.base import PretestCommand
from diagnosis_site.paths import atomic_write
from diagnosis_site.spreadsheet import iter_csv_chunks
from models_registry.clinic_selection import get_reference_clinic
from models_registry.publication import selectors, services
from models_registry.selectors import list_visible_versions


class Command(PretestCommand):
    help = "Write a model version's publication bundle."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("model", metavar="ID", type=UUID, help="the model version")
        parser.add_argument("output", metavar="FILE", type=Path, help="the ZIP archive to write")
        parser.add_argument(
            "--clinic",
            metavar="KEY",
            help="whose prevalence the equation uses (default: the first)",
        )
        parser.add_argument(
            "--predictions",
            metavar="FILE",
            type=Path,
            help="also write held-out predictions as CSV",
        )

    def handle(
        self, *args: Any, model: UUID, output: Path, predictions: Path | None, **options: Any
    ) -> None:
        user = User.objects.get_command_line_user()
        if not (version := list_visible_versions(user).filter(id=model).first()):
            raise CommandError(f"No model version has the id {model}.")
        clinic = resolve_clinic(options["clinic"]) if options["clinic"] else get_reference_clinic()
        if predictions and predictions.resolve() == output.resolve():
            raise CommandError("The bundle and --predictions need different files.")
        try:
            with ExitStack() as stack:
                bundle_file = stack.enter_context(atomic_write(output))
                csv_file = stack.enter_context(atomic_write(predictions)) if predictions else None
                if not selectors.get_unavailable_reason(version):
                    with run_jobs_inline():
                        services.start_analysis(user=user, version=version)
                if csv_file:
                    rows = services.export_predictions(user=user, version=version)
                    chunks = iter_csv_chunks(services.PREDICTION_COLUMNS, rows)
                    csv_file.writelines(chunk.encode() for chunk in chunks)
                with select_clinic(clinic.key):
                    bundle_file.write(services.export_bundle(user=user, version=version))
        except OSError as error:
            raise CommandError(f"The output could not be written: {error}") from error
        for omission in selectors.describe_publication(user, version)["omissions"]:
            self.stdout.write(omission)
        self.stdout.write(f"Wrote {output}.")
