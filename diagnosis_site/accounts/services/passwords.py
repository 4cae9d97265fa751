"""Password changes, and one-time reset links, which need no email."""

from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.urls import reverse
from django.utils.translation import gettext

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ConflictError


@transaction.atomic
def change_password(*, user: User, password: str) -> None:
    user.set_validated_password(password)
    user.save(update_fields=["password"])
    record_audit_entry(user, "password.changed", subject=user.id)


def get_password_reset_path(account: User) -> str:
    """Return a reset link's path, valid until it expires or the password of `account` changes."""
    return reverse("set-password", args=[account.id, default_token_generator.make_token(account)])


def is_password_reset_secret(account: User, secret: str) -> bool:
    return account.is_active and default_token_generator.check_token(account, secret)


@transaction.atomic
def set_password_by_link(*, account: User, secret: str, password: str) -> User:
    """Set the password of `account` if `secret` is still valid, and return the updated user."""
    account = User.objects.select_for_update(no_key=True).get(id=account.id)
    if not is_password_reset_secret(account, secret):
        raise ConflictError(gettext("This link has been used."))
    change_password(user=account, password=password)
    return account
