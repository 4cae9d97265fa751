"""TOTP second factors, using django-otp. A user has at most one device."""

import math

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext, gettext_noop
from django_otp.plugins.otp_totp.models import TOTPDevice

from diagnosis_site.accounts.models import LoginPolicy, User
from diagnosis_site.accounts.selectors import (
    has_second_factor,
    list_enrolled_users,
)
from diagnosis_site.accounts.sessions import invalidate_sessions
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ConflictError, ServiceError

INVALID_CODE_MESSAGE = gettext_noop(
    "That code is wrong or has been used. Enter the next one that the app shows."
)


def verify_totp_code(*, user: User, code: str) -> None:
    """Raise `ServiceError` unless `code` is an unused, current TOTP code of `user`."""
    # The row lock makes a code single-use. The error is raised after the failure count commits.
    with transaction.atomic():
        device = TOTPDevice.objects.select_for_update().filter(user=user).first()
        if device is None:
            raise ConflictError(gettext("Your second factor has been reset. Sign in again."))
        is_allowed, throttle_info = device.verify_is_allowed()
        if not is_allowed:
            wait_seconds = math.ceil(
                (throttle_info["locked_until"] - timezone.now()).total_seconds()
            )
            raise ServiceError.for_field(
                "code",
                "throttled",
                gettext("Too many wrong codes. Try again in %(seconds)s s.")
                % {"seconds": wait_seconds},
            )
        if device.verify_token(code.replace(" ", "")):
            return
        record_audit_entry(user, "second_factor.failed", subject=user.id)
    raise ServiceError.for_field("code", "invalid", gettext(INVALID_CODE_MESSAGE))


@transaction.atomic
def enrol_totp_device(*, user: User, totp_key: str, code: str) -> None:
    """Store the TOTP `totp_key` if `code` matches it, and invalidate the sessions of `user`."""
    LoginPolicy.lock_row()
    if has_second_factor(user):
        raise ConflictError(gettext("A second factor has already been set up for this account."))
    device = TOTPDevice.objects.create(user=user, key=totp_key, name="app")
    if not device.verify_token(code.replace(" ", "")):
        raise ServiceError.for_field("code", "invalid", gettext(INVALID_CODE_MESSAGE))
    invalidate_sessions(User.objects.filter(id=user.id))
    user.refresh_from_db()
    record_audit_entry(user, "second_factor.set_up", subject=user.id)


@transaction.atomic
def remove_own_second_factor(*, user: User) -> None:
    if LoginPolicy.lock_row().requires_second_factor:
        raise ConflictError(
            gettext("This site requires a second factor. An admin can reset yours.")
        )
    TOTPDevice.objects.filter(user=user).delete()
    record_audit_entry(user, "second_factor.removed", subject=user.id)


@transaction.atomic
def reset_second_factor(*, user: User, account: User) -> None:
    TOTPDevice.objects.filter(user=account).delete()
    invalidate_sessions(User.objects.filter(id=account.id))
    record_audit_entry(user, "second_factor.reset", subject=account.id)


@transaction.atomic
def require_second_factor(*, user: User, required: bool) -> None:
    """Set whether a second factor is `required`. If so, log out the users who have none."""
    policy = LoginPolicy.lock_row()
    if policy.requires_second_factor == required:
        return
    policy.requires_second_factor = required
    policy.save()
    if required:
        invalidate_sessions(
            User.objects.exclude_service_accounts().exclude(id__in=list_enrolled_users())
        )
    record_audit_entry(
        user, "second_factor.required" if required else "second_factor.made_optional"
    )
