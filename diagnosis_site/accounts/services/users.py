"""Account administration. `user` is the acting admin, and `account` the affected user."""

from collections.abc import Collection

from django.db import transaction

from diagnosis_site.accounts.lockout import clear_login_failures
from diagnosis_site.accounts.models import LoginPolicy, User
from diagnosis_site.accounts.selectors import is_last_admin
from diagnosis_site.accounts.services.clinic_assignment import resolve_clinic_ids
from diagnosis_site.accounts.services.passwords import (
    get_password_reset_path,
)
from diagnosis_site.accounts.sessions import invalidate_sessions
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.exceptions import ConflictError


def add_user(
    *,
    user: User,
    username: str,
    name: str,
    role: str,
    password: str | None,
    clinics: Collection[str] = (),
) -> User:
    """Create an interactive user in the clinics with the keys `clinics`."""
    clinic_ids = resolve_clinic_ids(user=user, role=role, clinic_keys=clinics)
    with transaction.atomic():
        LoginPolicy.lock_row()
        account = User.objects.create_user(
            username=username, name=name, role=role, password=password
        )
        account.clinics.set(clinic_ids)
        record_audit_entry(user, f"user.added_as_{role}", subject=account.id)
    return account


def update_user(
    *, user: User, account: User, name: str, role: str, clinics: Collection[str] = ()
) -> None:
    """Replace the name, role and clinics of `account`. `clinics` holds their keys."""
    clinic_ids = resolve_clinic_ids(user=user, role=role, clinic_keys=clinics)
    with transaction.atomic():
        account = _lock_account(account)
        if name != account.name:
            User.objects.filter(id=account.id).update(name=name)
            record_audit_entry(user, "user.renamed", subject=account.id)
        set_user_role(user=user, account=account, role=role)
        set_user_clinics(user=user, account=account, clinic_ids=clinic_ids)


def set_user_role(*, user: User, account: User, role: str) -> None:
    """Store `role`, or remove all access if it is empty. The caller locks `LoginPolicy`."""
    if role == account.role:
        return
    reject_last_admin(account)
    User.objects.filter(id=account.id).update(role=role)
    if not role:
        invalidate_sessions(User.objects.filter(id=account.id))
    action = f"user.made_{role}" if role else "user.role_removed"
    record_audit_entry(user, action, subject=account.id)


def set_user_clinics(*, user: User, account: User, clinic_ids: set[int]) -> None:
    """Store the memberships of `account`, if the site has several clinics."""
    current_ids = set(account.clinics.values_list("id", flat=True))
    if clinic_ids != current_ids and Clinic.objects.count() > 1:
        account.clinics.set(clinic_ids)
        record_audit_entry(user, "user.clinics_changed", subject=account.id)


@transaction.atomic
def deactivate_user(*, user: User, account: User) -> None:
    """Deactivate `account`, and permanently invalidate its sessions and reset links."""
    account = _lock_account(account)
    if not account.is_active:
        return
    reject_last_admin(account)
    account.is_active = False
    if not account.has_usable_password():
        account.set_unusable_password()
    account.save(update_fields=["is_active", "password"])
    invalidate_sessions(User.objects.filter(id=account.id))
    record_audit_entry(user, "user.switched_off", subject=account.id)


@transaction.atomic
def activate_user(*, user: User, account: User) -> None:
    if User.objects.filter(id=account.id, is_active=False).update(is_active=True):
        record_audit_entry(user, "user.switched_on", subject=account.id)


@transaction.atomic
def unlock_user(*, user: User, account: User) -> None:
    clear_login_failures(account)
    record_audit_entry(user, "user.unlocked", subject=account.id)


@transaction.atomic
def reset_password(*, user: User, account: User) -> str:
    """Invalidate the password, sessions and links of `account`, and return a new link's path."""
    account = _lock_account(account)
    if account == user:
        raise ConflictError("Change your own password on your account page.")
    if not account.is_active:
        raise ConflictError("This account is switched off. An admin must switch it on first.")
    account.set_unusable_password()
    account.save(update_fields=["password"])
    clear_login_failures(account)
    record_audit_entry(user, "password.reset", subject=account.id)
    return get_password_reset_path(account)


def _lock_account(account: User) -> User:
    """Lock the login policy and then `account`, and return its current row."""
    LoginPolicy.lock_row()
    return User.objects.select_for_update(no_key=True).get(id=account.id)


def reject_last_admin(account: User) -> None:
    """Raise `ConflictError` if `account` is the only admin who can log in."""
    if is_last_admin(account):
        raise ConflictError("This is the last admin who can sign in. Make another admin first.")
