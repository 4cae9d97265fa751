"""Account lockout after failed logins, using django-axes. Limits: settings/security.py."""

from ipaddress import ip_address
from typing import Any

from axes.attempts import get_cool_off_threshold
from axes.handlers.database import AxesDatabaseHandler
from axes.helpers import get_client_username
from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import Sum
from django.http import HttpRequest

from diagnosis_site.accounts.models import User


class LockoutHandler(AxesDatabaseHandler):
    """Locks an account per client address, and globally at `ACCOUNT_FAILURE_LIMIT` failures."""

    def get_failures(self, request: HttpRequest, credentials: Any = None) -> int:
        attempts = _get_recent_attempts().filter(username=get_client_username(request, credentials))
        total_failures = attempts.aggregate(total=Sum("failures_since_start", default=0))["total"]
        return max(
            super().get_failures(request, credentials), _scale_to_address_limit(total_failures)
        )


def get_locked_usernames() -> set[str]:
    """Return the usernames that are locked at one client address or globally."""

    def sum_failures(*group_fields: str) -> Any:
        return (
            _get_recent_attempts().values(*group_fields).annotate(total=Sum("failures_since_start"))
        )

    counts = [(row["username"], row["total"]) for row in sum_failures("username", "ip_address")]
    counts += [
        (row["username"], _scale_to_address_limit(row["total"])) for row in sum_failures("username")
    ]
    return {username for username, count in counts if count >= settings.AXES_FAILURE_LIMIT}


def clear_login_failures(user: User) -> None:
    AccessAttempt.objects.filter(username=user.username).delete()


def get_client_address(request: HttpRequest) -> str | None:
    """Return the client's IP address, trusting the last `PROXY_COUNT` `X-Forwarded-For` entries.

    Each proxy appends its peer's address. Earlier entries are supplied by the client.
    """
    forwarded_addresses = request.headers.get("X-Forwarded-For", "").split(",")
    if 0 < settings.PROXY_COUNT <= len(forwarded_addresses):
        address = forwarded_addresses[-settings.PROXY_COUNT].strip()
        host = address.rpartition(":")[0] if address.count(":") == 1 or "]:" in address else address
        try:
            return str(ip_address(host.strip("[]").partition("%")[0]))
        except ValueError:
            pass
    return request.META.get("REMOTE_ADDR") or None


def describe_client(username: str, address: str, *_: Any) -> str:
    """Return only `address` for django-axes log messages.

    `username` can contain a mistyped password, and the request path a one-time secret.
    """
    return str(address)


def _get_recent_attempts() -> Any:
    return AccessAttempt.objects.filter(attempt_time__gte=get_cool_off_threshold()).order_by()


def _scale_to_address_limit(failure_count: int) -> int:
    """Rescale a global `failure_count` so that it is comparable with `AXES_FAILURE_LIMIT`."""
    return failure_count * settings.AXES_FAILURE_LIMIT // settings.ACCOUNT_FAILURE_LIMIT
