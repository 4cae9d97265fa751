from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import list_permitted_clinics, select_clinic
from diagnosis_site.jobs.runner import run_jobs_inline
from diagnosis_site.management.base import PretestCommand
from diseases import get_disease, list_disease_keys
from patients.cohorts import Cohort
from patients.cohorts.public_files import FILES
from patients.imports.cohorts import (
    DEFAULT_SYNTHETIC_ROW_COUNT,
    DEFAULT_SYNTHETIC_SEED,
    import_cohort,
    import_synthetic_cohort,
)
from patients.imports.console import format_counts
from patients.imports.services import refresh_import
from patients.imports.withdrawal import withdraw_import
from patients.models import Source, Visit
from patients.models.imports import Import, ImportStatus

MAX_SYNTHETIC_ROW_COUNT = 200_000
PUBLIC_COHORT_NAME = "Public cohort"


class Command(PretestCommand):
    help = "Load the public cohorts, or make synthetic ones. Neither mixes with the hospital's."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subparsers = parser.add_subparsers(dest="action", required=True)
        load_parser = subparsers.add_parser("load", help="load the public cohorts")
        load_parser.add_argument(
            "--from",
            dest="data_directory",
            type=Path,
            metavar="DIR",
            help="a directory that holds tb/, diabetes/ and heart/, instead of downloading",
        )
        load_parser.add_argument("--disease", choices=list(FILES), help="only this one")
        synthetic_parser = subparsers.add_parser(
            "synthetic", help="invent patients, to try Pretest offline"
        )
        synthetic_parser.add_argument(
            "--disease", choices=list_disease_keys(), help="only this one"
        )
        synthetic_parser.add_argument("--rows", type=int, default=DEFAULT_SYNTHETIC_ROW_COUNT)
        synthetic_parser.add_argument("--seed", type=int, default=DEFAULT_SYNTHETIC_SEED)
        synthetic_parser.add_argument("--clinic", metavar="KEY", help="default: the first clinic")

    def handle(self, *args: Any, clinic: str | None = None, **options: Any) -> None:
        # The public cohorts always go to the first clinic, so that a site holds them once.
        with select_clinic(clinic or list_permitted_clinics()[0].key):
            self._import_cohorts(**options)

    def _import_cohorts(self, *, action: str, disease: str | None, **options: Any) -> None:
        user = User.objects.get_command_line_user()
        if action == "load":
            cohorts = _read_public_cohorts(
                [disease] if disease else list(FILES), options["data_directory"]
            )
            for cohort in cohorts:
                self._withdraw_earlier_edition(user, cohort)
                with run_jobs_inline():
                    file_import = import_cohort(
                        user=user, cohort=cohort, source=Source.PUBLIC, name=PUBLIC_COHORT_NAME
                    )
                self._report_import(file_import)
                self.stdout.write(f"  {cohort.credit}")
            return
        row_count, seed = options["rows"], options["seed"]
        if not 1 <= row_count <= MAX_SYNTHETIC_ROW_COUNT or seed < 0:
            raise CommandError(
                f"Give 1 to {MAX_SYNTHETIC_ROW_COUNT:,} rows, and a seed of 0 or more."
            )
        for key in [disease] if disease else list_disease_keys():
            with run_jobs_inline():
                file_import = import_synthetic_cohort(
                    user=user, disease=get_disease(key), row_count=row_count, seed=seed
                )
            self._report_import(file_import)

    def _withdraw_earlier_edition(self, user: User, cohort: Cohort) -> None:
        """Withdraw the cohort that an earlier release loaded, if it had other studies or cycles.

        Its rows have no record numbers and fewer fields, so they would be stored a second time.
        """
        imports = Import.objects.filter(
            disease=cohort.disease.key,
            source=Source.PUBLIC,
            file_name=PUBLIC_COHORT_NAME,
            status=ImportStatus.COMMITTED,
        )
        sites = Counter(Visit.objects.filter(origin__in=imports).values_list("site", flat=True))
        if sites and sites.keys() != set(cohort.site.tolist()):
            for file_import in imports.order_by("-id"):
                withdraw_import(user=user, file_import=file_import)
            self.stdout.write(f"{cohort.disease.key}: withdrew {sites.total():,} earlier records")

    def _report_import(self, file_import: Import) -> None:
        file_import = refresh_import(file_import.id)
        if file_import.status != ImportStatus.COMMITTED:
            raise CommandError(
                file_import.message or "This import needs answers on the Imports page."
            )
        self.stdout.write(
            f"{file_import.disease} ({file_import.source}): {format_counts(file_import.preview)}"
        )


def _read_public_cohorts(disease_keys: list[str], data_directory: Path | None) -> list[Cohort]:
    """Read the cohorts `disease_keys` from `data_directory`, or download them if it is None.

    All are read before any is stored, so that a missing file causes no partial load.
    """
    from patients.cohorts.download import fetch_cohort_files
    from patients.cohorts.public import CohortUnavailableError, read_cohort

    try:
        return [read_cohort(key, data_directory or fetch_cohort_files(key)) for key in disease_keys]
    except CohortUnavailableError as error:
        raise CommandError(str(error)) from error
