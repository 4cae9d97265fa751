from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from diagnosis_site.launcher.worker import run_worker
from diagnosis_site.management.base import PretestCommand
from diagnosis_site.operations.bootstrap import bootstrap_database


class Command(PretestCommand):
    help = "Run a Celery worker alone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--processes", type=int, default=settings.WORKER_PROCESSES, help="jobs at a time"
        )

    def handle(self, *args: Any, processes: int, **options: Any) -> None:
        bootstrap_database()
        run_worker(max(processes, 1))
