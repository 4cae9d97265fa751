from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from diagnosis_site.management.base import PretestCommand
from models_registry.starters import STARTERS_DIRECTORY
from models_registry.starters.build import build_starters
from patients.cohorts.public import CohortUnavailableError


class Command(PretestCommand):
    help = "Rebuild the starter models from the public cohorts."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--from",
            dest="data_directory",
            metavar="DIR",
            type=Path,
            required=True,
            help="the directory that holds tb/, diabetes/ and heart/",
        )
        parser.add_argument(
            "--to",
            metavar="DIR",
            type=Path,
            default=STARTERS_DIRECTORY,
            help="where to write them (default: over the shipped files)",
        )

    def handle(self, *args: Any, data_directory: Path, to: Path, **options: Any) -> None:
        try:
            starters = build_starters(data_directory, to)
        except (CohortUnavailableError, OSError) as error:
            raise CommandError(str(error)) from error
        for path, starter in starters.items():
            self.stdout.write(f"{path}: {starter.card.patients:,} patients")
            for row in starter.validation:
                self.stdout.write(f"  AUROC {row['auroc']:.3f}  {row['protocol']}")
