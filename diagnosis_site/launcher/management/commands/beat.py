from typing import Any

from diagnosis_site.launcher.beat import run_beat
from diagnosis_site.management.base import PretestCommand
from diagnosis_site.operations.bootstrap import bootstrap_database


class Command(PretestCommand):
    help = "Run the scheduler alone: periodic work, and the recovery of lost jobs."

    def handle(self, *args: Any, **options: Any) -> None:
        bootstrap_database()
        run_beat()
