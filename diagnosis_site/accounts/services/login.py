"""The login steps. Only `complete_login` creates an authenticated session."""

import time

from django.contrib.auth import authenticate, login
from django.http import HttpRequest
from django.utils.translation import gettext

from diagnosis_site.accounts.form_recovery import storage
from diagnosis_site.accounts.lockout import get_locked_usernames
from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.selectors import has_second_factor, is_second_factor_required
from diagnosis_site.accounts.sessions import end_session
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ServiceError

TWO_FACTOR_TIMEOUT_SECONDS = 600
PENDING_LOGIN_SESSION_KEY = "halfway"  # stored in existing sessions


def authenticate_credentials(request: HttpRequest, username: str, password: str) -> User:
    """Return the user with `username` and `password`, or raise `ServiceError`.

    Failures count towards the lockout, whose middleware then replaces the response.
    """
    username = User.normalize_username(username)
    if user := authenticate(request, username=username, password=password):
        return user
    # Attempts during a lockout are neither counted nor audited, which bounds the audit entries.
    was_counted = getattr(request, "axes_failures_since_start", None)
    if was_counted and (
        user := User.objects.exclude_service_accounts().filter(username=username).first()
    ):
        is_locked = username in get_locked_usernames()
        record_audit_entry(
            user, "user.locked_out" if is_locked else "user.sign_in_failed", subject=user.id
        )
    raise ServiceError(
        gettext("The username or password is wrong, or the account is switched off.")
    )


def confirm_password(request: HttpRequest, user: User, password: str) -> None:
    """Raise a field error unless `password` is the current password of `user`."""
    try:
        authenticate_credentials(request, user.username, password)
    except ServiceError:
        raise ServiceError.for_field(
            "password", "wrong", gettext("That is not your current password.")
        ) from None


def start_login(request: HttpRequest, user: User) -> bool:
    """Log in `user`, whose first factor is verified, or store them as pending a second factor.

    Returns whether the login is complete.
    """
    end_session(request)
    if not (has_second_factor(user) or is_second_factor_required()):
        complete_login(request, user)
        return True
    expires_at = time.time() + TWO_FACTOR_TIMEOUT_SECONDS
    request.session[PENDING_LOGIN_SESSION_KEY] = [
        str(user.id),
        user.get_session_auth_hash(),
        expires_at,
    ]
    return False


def get_pending_two_factor_user(request: HttpRequest) -> User | None:
    """Return the user that `start_login` stored, unless it timed out or the account changed."""
    user_id, auth_hash, expires_at = request.session.get(PENDING_LOGIN_SESSION_KEY, (None, "", 0))
    user = (
        User.objects.filter(id=user_id, is_active=True).first()
        if time.time() < expires_at
        else None
    )
    return user if user and user.get_session_auth_hash() == auth_hash else None


def complete_login(request: HttpRequest, user: User) -> None:
    """Create and audit the session of `user`. Every authentication method must end here."""
    request.session.pop(PENDING_LOGIN_SESSION_KEY, None)
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    record_audit_entry(user, "user.signed_in", subject=user.id)
    storage.delete_expired_pending_forms()
