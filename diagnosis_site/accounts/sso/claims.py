"""Conversion of a verified ID token's claims to a role, clinic keys and names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from diagnosis_site.accounts.models import INTERACTIVE_ROLES, Role

# A claim with several roles gives the first of these that it lists.
ROLE_PRECEDENCE = (Role.ADMIN, *INTERACTIVE_ROLES)


@dataclass(frozen=True)
class IdentityClaims:
    """What the provider asserts about `subject`.

    `role` and `clinic_keys` are None if their claim is absent, and empty if it grants nothing.
    `username` and `name` only label a new account: they never select an existing one.
    """

    subject: str
    username: str
    name: str
    role: str | None
    clinic_keys: list[str] | None


def parse_claims(claims: Mapping[str, Any]) -> IdentityClaims:
    role = None
    if (role_names := _read_values(claims, settings.OIDC_ROLE_CLAIM)) is not None:
        role = next((known.value for known in ROLE_PRECEDENCE if known in role_names), "")
    return IdentityClaims(
        subject=claims["sub"],
        username=_read_label(claims, "preferred_username") or _read_label(claims, "email"),
        name=_read_label(claims, "name"),
        role=role,
        clinic_keys=_read_values(claims, settings.OIDC_CLINICS_CLAIM),
    )


def _read_values(claims: Mapping[str, Any], name: str) -> list[str] | None:
    """Return the lower-case values of the claim `name`, or None if it is absent.

    `name` is a key or a dotted path. The claim is a list, or a comma-separated string.
    """
    value: Any = claims
    for key in [name] if name in claims else name.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    if value is None:
        return None
    # Not split at spaces, or the role "Ward admin" would grant "admin".
    items = value if isinstance(value, list) else str(value).split(",")
    return [text for item in items if (text := str(item).strip().lower())]


def _read_label(claims: Mapping[str, Any], name: str) -> str:
    value = claims.get(name)
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "", value)[:150] if isinstance(value, str) else ""
