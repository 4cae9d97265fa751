"""Accounts of external identities: creation, synchronization with claims, and linking."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from diagnosis_site.accounts.models import (
    PROVISIONED_ACTION,
    USERNAME_PATTERN,
    ExternalIdentity,
    LoginPolicy,
    Role,
    User,
)
from diagnosis_site.accounts.selectors import (
    get_clinic_ids_by_key,
    is_last_admin,
    select_identities,
)
from diagnosis_site.accounts.services.users import (
    reject_last_admin,
    set_user_clinics,
    set_user_role,
)
from diagnosis_site.accounts.sessions import invalidate_sessions
from diagnosis_site.accounts.sso.claims import IdentityClaims
from diagnosis_site.accounts.sso.exceptions import LoginRejectedError
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ConflictError, ServiceError

MAX_ANONYMOUS_ENTRIES_PER_MINUTE = 20


def authenticate_identity(claims: IdentityClaims) -> User:
    """Return the account of the verified `claims`, after creating or synchronizing it.

    Raises `LoginRejectedError` if it has no access. The synchronization is committed even then.
    """
    with transaction.atomic():
        LoginPolicy.lock_row()
        identities = select_identities().select_related("user")
        identity = identities.filter(subject=claims.subject).first() or _create_identity(claims)
        rejection_code = _apply_claims(identity, claims)
        account = User.objects.get(id=identity.user_id)
    if rejection_code:
        raise LoginRejectedError(rejection_code, account)
    return account


def audit_rejection(error: LoginRejectedError) -> None:
    """Audit `error`. Entries without an account are rate-limited, since anyone can cause them."""
    action = f"sign_in.refused_{error.code}"
    if error.account:
        record_audit_entry(error.account, action, subject=error.account.id)
        return
    cutoff = timezone.now() - timedelta(minutes=1)
    recent_count = AuditEntry.objects.filter(action=action, at__gte=cutoff).count()
    if recent_count < MAX_ANONYMOUS_ENTRIES_PER_MINUTE:
        record_audit_entry(_get_provider_account(), action)


@transaction.atomic
def link_identity(*, user: User, account: User, subject: str) -> None:
    """Let the provider's `subject` log in as the existing `account`."""
    LoginPolicy.lock_row()
    if select_identities().filter(user=account).exists():
        raise ConflictError("This account is linked already. Unlink it first.")
    if identity := select_identities().filter(subject=subject).first():
        detail = f"This subject is linked to {identity.user.username}. Unlink that account first."
        raise ServiceError.for_field("subject", "taken", detail)
    ExternalIdentity.objects.create(user=account, issuer=settings.OIDC_ISSUER, subject=subject)
    record_audit_entry(user, "user.linked", subject=account.id)


@transaction.atomic
def unlink_identity(*, user: User, account: User) -> None:
    """Delete the identity of `account`, and invalidate its sessions."""
    LoginPolicy.lock_row()
    account = User.objects.get(id=account.id)
    if not account.is_active:
        raise ConflictError("Unlinking would let this person sign in to a new account.")
    if not account.has_usable_password():
        reject_last_admin(account)
    if select_identities().filter(user=account).delete()[0]:
        invalidate_sessions(User.objects.filter(id=account.id))
        record_audit_entry(user, "user.unlinked", subject=account.id)


def _get_provider_account() -> User:
    """Return the service account to which the audit trail attributes the provider's changes."""
    return User.objects.get_service_account("Single sign-on", "provider")


def _create_identity(claims: IdentityClaims) -> ExternalIdentity:
    """Create an account with no role or password, and its identity."""
    username = User.normalize_username(claims.username)[:140]
    if not USERNAME_PATTERN.fullmatch(username):
        username = f"user-{secrets.token_hex(4)}"
    elif User.objects.filter(username=username).exists():
        username = f"{username}-{secrets.token_hex(4)}"
    account = User.objects.create_user(username=username, name=claims.name, role="", password=None)
    record_audit_entry(_get_provider_account(), PROVISIONED_ACTION, subject=account.id)
    return ExternalIdentity.objects.create(
        user=account, issuer=settings.OIDC_ISSUER, subject=claims.subject
    )


def _apply_claims(identity: ExternalIdentity, claims: IdentityClaims) -> str | None:
    """Update the account of `identity` from `claims`. Return a rejection code, or None.

    Providers omit an empty claim, so the absence of one that the previous login had is a removal.
    Any other absent claim leaves what an admin granted.
    """
    account, provider_account = identity.user, _get_provider_account()
    if not account.is_active:
        return "switched_off"
    is_role_claimed = claims.role is not None or identity.has_role_claim
    role = (claims.role or "") if is_role_claimed else account.role
    if role != Role.ADMIN and is_last_admin(account):
        invalidate_sessions(User.objects.filter(id=account.id))
        return "last_admin"
    set_user_role(user=provider_account, account=account, role=role)
    clinic_ids_by_key, clinic_keys = get_clinic_ids_by_key(), set(claims.clinic_keys or ())
    if claims.clinic_keys is not None or identity.has_clinics_claim:
        clinic_ids = {clinic_ids_by_key[key] for key in clinic_keys & clinic_ids_by_key.keys()}
        set_user_clinics(user=provider_account, account=account, clinic_ids=clinic_ids)
    identity.has_role_claim = claims.role is not None
    identity.has_clinics_claim = claims.clinic_keys is not None
    identity.save()
    if clinic_keys - clinic_ids_by_key.keys():
        return "unknown_clinic"
    if not role:
        return "no_role"
    needs_membership = role != Role.ADMIN and len(clinic_ids_by_key) > 1
    return "no_clinic" if needs_membership and not account.clinics.exists() else None
