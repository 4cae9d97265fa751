"""The one-time link that creates a site's first admin, instead of a default password."""

from django.db import transaction
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext

from diagnosis_site.accounts.models import PROVISIONED_ACTION, LoginPolicy, Role, User
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ConflictError


def get_first_admin_path() -> str | None:
    """Return the link's path, or None if an active admin exists. It is equal in every process."""
    secret = _compute_secret()
    return reverse("first-admin", args=[secret]) if secret else None


def is_first_admin_secret(secret: str) -> bool:
    expected = _compute_secret()
    return expected is not None and constant_time_compare(secret, expected)


@transaction.atomic
def create_first_admin(*, secret: str, username: str, password: str) -> User:
    """Create an admin with `username` and `password`, if `secret` is still valid."""
    LoginPolicy.lock_row()
    if not is_first_admin_secret(secret):
        raise ConflictError(gettext("This link has been used."))
    admin = User.objects.create_user(username=username, name="", role=Role.ADMIN, password=password)
    record_audit_entry(admin, "user.added_as_first_admin", subject=admin.id)
    return admin


def _compute_secret() -> str | None:
    if User.objects.filter_active_admins().exists():
        return None
    # Users are never deleted, so a used secret stays invalid even if every admin is deactivated.
    # Accounts from single sign-on are not counted, or any login would invalidate the printed link.
    user_count = User.objects.exclude_service_accounts().count()
    user_count -= AuditEntry.objects.filter(action=PROVISIONED_ACTION).count()
    return salted_hmac("first admin", str(user_count), algorithm="sha256").hexdigest()[:40]
