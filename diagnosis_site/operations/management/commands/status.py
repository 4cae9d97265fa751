from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from diagnosis_site.jobs.processes import is_running_on_this_host
from diagnosis_site.management.base import PretestCommand
from diagnosis_site.operations.health import collect_health_snapshot, run_health_checks


class Command(PretestCommand):
    help = "Print what the status page shows. Exits with 1 if anything needs attention."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--here", choices=["worker", "beat"], help="only ask if this machine runs that part"
        )

    def handle(self, *args: Any, here: str | None, **options: Any) -> None:
        if here:
            if not is_running_on_this_host(here):
                raise CommandError(f"No {here} is alive on this machine.")
            return
        results = run_health_checks(collect_health_snapshot())
        for name, state, advice, *_ in results:
            self.stdout.write(f"{name + ':':<13}{state}. {advice}".rstrip())
        if any(result.advice for result in results):
            raise CommandError("The site needs attention.")
