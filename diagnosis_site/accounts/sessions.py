"""Session timeouts, logout and invalidation."""

import time
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry


def record_login_time(request: HttpRequest, **_: Any) -> None:
    """Initialize the session's start and last-activity timestamps. Receives `user_logged_in`."""
    request.session["started"] = request.session["active"] = time.time()


def get_logged_in_user(request: HttpRequest) -> User | None:
    """Return the user of `request`, or None. Ends a session past its idle or absolute timeout."""
    if settings.SESSION_COOKIE_NAME not in request.COOKIES or not request.user.is_authenticated:
        return None
    now = time.time()
    idle_seconds, age_seconds = (now - request.session.get(key, 0) for key in ("active", "started"))
    if idle_seconds > settings.IDLE_SECONDS or age_seconds > settings.SESSION_COOKIE_AGE:
        end_session(request, "user.timed_out")
        messages.info(request, gettext("Your sign-in timed out. Sign in again to carry on."))
        return None
    # Updating the timestamp on every request would make each page view a database write.
    if idle_seconds > settings.IDLE_SECONDS / 30 and _is_user_initiated(request):
        request.session["active"] = now
    return request.user


def end_session(request: HttpRequest, action: str = "user.signed_out") -> None:
    """Log out the user of `request`, and audit it as `action`."""
    if request.user.is_authenticated:
        record_audit_entry(request.user, action, subject=request.user.id)
    logout(request)


def invalidate_sessions(users: QuerySet[User]) -> None:
    """Invalidate every existing session of `users`."""
    users.update(session_epoch=F("session_epoch") + 1)


def _is_user_initiated(request: HttpRequest) -> bool:
    """Return whether `request` counts as user activity. Polling and automatic reloads do not."""
    if request.method == "POST":
        return True
    if "HX-Request" in request.headers:
        return False
    return "Sec-Fetch-User" in request.headers or "Sec-Fetch-Mode" not in request.headers
