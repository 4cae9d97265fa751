from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.services.second_factor import reset_second_factor
from diagnosis_site.accounts.services.users import reset_password
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.management.base import PretestCommand


class Command(PretestCommand):
    help = "End a person's password, and print a one-time link with which they choose a new one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument(
            "--second-factor", action="store_true", help="also remove their authenticator app"
        )
        parser.add_argument(
            "--port", type=int, default=8000, help="the site's port, if PRETEST_URL is not set"
        )

    def handle(self, *args: Any, username: str, second_factor: bool, port: int, **_: Any) -> str:
        try:
            account = User.objects.get_by_natural_key(username)
        except User.DoesNotExist:
            raise ServiceError(f"Nobody has the username {username!r}.") from None
        operator = User.objects.get_command_line_user()
        path = reset_password(user=operator, account=account)
        if second_factor:
            reset_second_factor(user=operator, account=account)
        return (settings.SITE_URL or f"http://127.0.0.1:{port}") + path
