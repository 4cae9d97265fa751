from argparse import ArgumentParser
from typing import Any

from diagnosis_site.accounts.models import Role, User
from diagnosis_site.accounts.services.tokens import DEFAULT_LIFETIME_DAYS, issue_token
from diagnosis_site.management.base import PretestCommand


class Command(PretestCommand):
    help = "Print a new API token, and nothing else. It cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="who or what will use it, as the audit trail shows it")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument(
            "--clinic",
            action="append",
            default=[],
            dest="clinics",
            metavar="KEY",
            help="a clinic that it may use, on a site with several; repeat it for more",
        )
        parser.add_argument(
            "--days", type=int, default=DEFAULT_LIFETIME_DAYS, help="days until it expires"
        )

    def handle(
        self, *args: Any, name: str, role: str, days: int, clinics: list[str], **_: Any
    ) -> str:
        operator = User.objects.get_command_line_user()
        return issue_token(user=operator, name=name, role=role, days=days, clinics=clinics)
