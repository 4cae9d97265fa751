"""Queries of user accounts, API tokens and the login policy."""

from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404
from django_otp.plugins.otp_totp.models import TOTPDevice

from diagnosis_site.accounts.models import ExternalIdentity, LoginPolicy, Token, User
from diagnosis_site.clinics.models import Clinic


def list_accounts(*, user: User) -> QuerySet[User]:
    """Return the interactive accounts that `user` manages, with `is_enrolled` and `is_linked`."""
    accounts = User.objects.exclude_service_accounts() if user.is_admin else User.objects.none()
    accounts = accounts.annotate(
        is_enrolled=Q(id__in=list_enrolled_users()),
        is_linked=Q(id__in=select_identities().values("user")),
    )
    return accounts.prefetch_related("clinics").order_by("-is_active", "username")


def get_account(*, user: User, account_id: UUID) -> User:
    """Return the account `account_id`, or raise `Http404` if `user` does not manage it."""
    return get_object_or_404(list_accounts(user=user), id=account_id)


def list_tokens(*, user: User) -> QuerySet[Token]:
    """Return the API tokens that `user` manages, newest first."""
    tokens = Token.objects.all() if user.is_admin else Token.objects.none()
    return tokens.select_related("user").prefetch_related("user__clinics").order_by("-id")


def get_token(*, user: User, token_id: UUID) -> Token:
    """Return the token `token_id`, or raise `Http404` if `user` does not manage it."""
    return get_object_or_404(list_tokens(user=user), id=token_id)


def is_second_factor_required() -> bool:
    return LoginPolicy.objects.filter(requires_second_factor=True).exists()


def list_enrolled_users() -> QuerySet[User]:
    return User.objects.filter(id__in=TOTPDevice.objects.values("user"))


def has_second_factor(user: User) -> bool:
    return TOTPDevice.objects.filter(user=user).exists()


def select_identities() -> QuerySet[ExternalIdentity]:
    """Select the identities of the configured provider. Those of any other issuer are inert."""
    return ExternalIdentity.objects.filter(issuer=settings.OIDC_ISSUER)


def is_last_admin(account: User) -> bool:
    """Return whether `account` is an admin, and no other has a password or an identity."""
    other_admins = User.objects.filter_active_admins().exclude(id=account.id)
    return account.is_admin and not (
        any(admin.has_usable_password() for admin in other_admins)
        or select_identities().filter(user__in=other_admins).exists()
    )


def get_clinic_ids_by_key() -> dict[str, int]:
    return dict(Clinic.objects.values_list("key", "id"))
