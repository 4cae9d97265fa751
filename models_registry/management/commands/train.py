from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management.base import CommandError
from tqdm import tqdm

from diagnosis_site.accounts.models import User
from diagnosis_site.jobs.runner import run_jobs_inline
from diagnosis_site.management.base import PretestCommand
from diseases import get_disease
from models_registry.management.record_options import LIST_OPTIONS, add_record_arguments
from models_registry.reports.console import format_run
from models_registry.selectors import get_run_progress, list_runs_with_progress
from models_registry.services.training import start_training
from models_registry.training.settings import (
    METHOD_TITLES,
    VALIDATION_SCHEMES,
    TrainingSettings,
)
from patients.models import Source


class Command(PretestCommand):
    help = "Train and validate models on the stored records. None of them goes live."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_record_arguments(parser)
        add_argument = parser.add_argument
        add_argument(
            "--method",
            dest="methods",
            metavar="NAME",
            help=", ".join(METHOD_TITLES),
            **LIST_OPTIONS,
        )
        add_argument(
            "--field",
            dest="inputs",
            metavar="NAME",
            help="default: every usable one",
            **LIST_OPTIONS,
        )
        add_argument(
            "--population", help="who these patients are (default: as the live model says)"
        )
        add_argument("--validation", choices=VALIDATION_SCHEMES, help="default: kfold")
        add_argument("--folds", type=int, help="default: 10")
        add_argument("--repeats", type=int, help="of the folds, or bootstrap samples")
        add_argument("--test-source", choices=Source.values, help="with --validation separate")
        add_argument("--test-import", metavar="ID", type=UUID, help="with --validation separate")
        add_argument("--seed", type=int, help="default: 0")
        add_argument("--time-limit", metavar="SECONDS", type=int, help="default: 3600")

    def handle(self, *args: Any, disease: str, **options: Any) -> None:
        user, settings = User.objects.get_command_line_user(), TrainingSettings.from_input(options)
        with tqdm(desc="Training", unit=" jobs", disable=None, leave=False) as bar:

            def report_progress(finished_count: int, total_count: int) -> None:
                bar.total = total_count
                bar.update(finished_count - bar.n)

            with run_jobs_inline(report_progress):
                run = start_training(user=user, disease=get_disease(disease), settings=settings)
        run = list_runs_with_progress().get(id=run.id)
        if not run.succeeded_at:
            raise CommandError(get_run_progress(run)[1] or "The run was cancelled.")
        self.stdout.write(format_run(run))
