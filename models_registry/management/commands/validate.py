from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management.base import CommandError

from diagnosis_site.accounts.models import User
from diagnosis_site.jobs.runner import run_jobs_inline
from diagnosis_site.management.base import PretestCommand
from diseases import get_disease
from models_registry.management.record_options import add_record_arguments
from models_registry.training.settings import TrainingSettings
from models_registry.validations.console import format_validation
from models_registry.validations.selectors import get_validation_or_404
from models_registry.validations.services import start_validation


class Command(PretestCommand):
    help = "Test an existing model version on the stored records, without training."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_record_arguments(parser)
        parser.add_argument("--model", metavar="ID", type=UUID, help="default: the live version")

    def handle(self, *args: Any, disease: str, model: UUID | None, **options: Any) -> None:
        user, settings = User.objects.get_command_line_user(), TrainingSettings.from_input(options)
        with run_jobs_inline():
            validation = start_validation(
                user=user, disease=get_disease(disease), settings=settings, version_id=model
            )
        validation = get_validation_or_404(user, validation.id)
        if not validation.report:
            raise CommandError(validation.message or "The validation did not finish.")
        self.stdout.write(format_validation(validation))
