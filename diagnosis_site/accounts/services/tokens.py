"""Issuing, revoking and authenticating API tokens."""

import hashlib
import secrets
from collections.abc import Collection
from datetime import timedelta
from functools import lru_cache

from django.db import transaction
from django.utils import timezone

from diagnosis_site.accounts.models import LoginPolicy, Role, Token, User
from diagnosis_site.accounts.services.clinic_assignment import resolve_clinic_ids
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.db.tuned_queries import fetch_token_state
from diagnosis_site.exceptions import ServiceError

DEFAULT_LIFETIME_DAYS = 365
MAX_LIFETIME_DAYS = 3650
LAST_USED_PRECISION = timedelta(minutes=1)  # avoids a write on every request


def _hash_secret(secret: str) -> str:
    """Return the SHA-256 digest of `secret`, whose 256 random bits make a slow hash unnecessary."""
    return hashlib.sha256(secret.encode()).hexdigest()


def issue_token(
    *,
    user: User,
    name: str,
    role: str,
    days: int = DEFAULT_LIFETIME_DAYS,
    clinics: Collection[str] = (),
) -> str:
    """Create a token for `name` and `role` that expires in `days`, and return its secret.

    `clinics` holds the keys of its clinics. Only the secret's hash is stored.
    """
    name = name.strip()
    if not (0 < len(name) <= 100 and name.isprintable()):
        raise ServiceError.for_field("name", "invalid", "Give a name of up to 100 characters.")
    if not 0 < days <= MAX_LIFETIME_DAYS:
        raise ServiceError.for_field(
            "days", "invalid", f"A token can last from 1 to {MAX_LIFETIME_DAYS} days."
        )
    clinic_ids = resolve_clinic_ids(user=user, role=role, clinic_keys=clinics)
    if role == Role.ADMIN and clinics:
        detail = "An admin token reaches every clinic. Choose another role, or no clinic."
        raise ServiceError.for_field("clinics", "not_allowed", detail)
    secret = f"pretest_{secrets.token_urlsafe(32)}"
    with transaction.atomic():
        LoginPolicy.lock_row()
        token = Token.objects.create(
            user=_get_token_account(name, role, clinic_ids),
            digest=_hash_secret(secret),
            expires_at=timezone.now() + timedelta(days=days),
        )
        record_audit_entry(user, "token.issued", subject=token.id)
    return secret


def _get_token_account(name: str, role: str, clinic_ids: set[int]) -> User:
    """Get or create the service account with `name`, `role` and exactly `clinic_ids`.

    An existing account's clinics never change, because that would change its other tokens.
    """
    if role == Role.ADMIN or Clinic.objects.count() == 1:
        return User.objects.get_service_account(name, role)
    prefix, number = role, 1
    while account := User.objects.filter(username=f"{prefix}:{name}").first():
        if set(account.clinics.values_list("id", flat=True)) == clinic_ids:
            return account
        number += 1
        prefix = f"{role}.{number}"
    account = User.objects.create(
        username=f"{prefix}:{name}", name=name, role=role, is_service=True, password="!"
    )
    account.clinics.set(clinic_ids)
    return account


@transaction.atomic
def revoke_token(*, user: User, token: Token) -> None:
    if Token.objects.filter(id=token.id, revoked_at=None).update(revoked_at=timezone.now()):
        record_audit_entry(user, "token.revoked", subject=token.id)


def authenticate_token(secret: str) -> Token | None:
    """Return the usable token for `secret`, or None, and update its `last_used_at`.

    Its state is read on every request, so that a revocation applies immediately.
    """
    digest = _hash_secret(secret)
    state = fetch_token_state(digest)
    if not (state and (token := _load_token(digest, state)).is_usable):
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USED_PRECISION:
        Token.objects.filter(id=token.id).update(last_used_at=now)
    return token


@lru_cache(maxsize=1024)
def _load_token(digest: str, state: tuple[object, ...]) -> Token:
    """Load the token with `digest`. `state` is only a cache key, which invalidates stale rows."""
    return Token.objects.select_related("user").get(digest=digest)
