"""Authenticate a CDS client by its JWT, with its registered keys and never a `jku` header."""

import hashlib
import logging
import time
from datetime import UTC, datetime
from typing import Any

import jwt
from django.db import IntegrityError, transaction
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from assessments.integrations.cds_hooks.public_keys import load_public_key
from assessments.integrations.models import CdsClient, UsedJwt
from diagnosis_site.accounts.models import User
from diagnosis_site.api.requests import build_public_url

logger = logging.getLogger(__name__)

MAX_LIFETIME_SECONDS = 3600  # bounds how long a `jti` must be stored
CLOCK_SKEW_SECONDS = 60
REQUIRED_CLAIMS = ["iss", "aud", "exp", "iat", "jti"]


class _UntrustedJwtError(Exception):
    """Raised for a rejected JWT. The message is logged, so it must not quote the JWT."""


class JwtAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, CdsClient] | None:
        scheme, _, token = get_authorization_header(request).partition(b" ")
        if scheme.lower() != b"bearer" or b"." not in token:  # an API token has no dot
            return None
        try:
            client = _verify_jwt(token.strip(), build_public_url(request, request.path))
        except _UntrustedJwtError as error:
            reason = str(error)
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            reason = type(error).__name__
        else:
            return client.user, client
        logger.warning("A CDS Hooks JWT was rejected: %s", reason)
        raise AuthenticationFailed("The JWT was not accepted.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def _verify_jwt(token: bytes, endpoint: str) -> CdsClient:
    """Return the active client that signed `token` for the audience `endpoint`."""
    header = jwt.get_unverified_header(token)
    issuer = jwt.decode(token, options={"verify_signature": False}).get("iss")
    clients = CdsClient.objects.select_related("user").filter(is_active=True, user__is_active=True)
    if not (isinstance(issuer, str) and (client := clients.filter(issuer=issuer).first())):
        raise _UntrustedJwtError("iss matches no active client")
    if header.get("kid") not in client.keys:
        raise _UntrustedJwtError(f"kid is not registered for client {client.id}")
    key = load_public_key(client.keys[header["kid"]])
    # `iat` and `nbf` allow for clock skew. `exp` is checked without leeway below.
    options: Any = {"require": REQUIRED_CLAIMS}
    claims = jwt.decode(
        token, key, [key.algorithm_name], options, audience=endpoint, leeway=CLOCK_SKEW_SECONDS
    )
    remaining_seconds = float(claims["exp"]) - time.time()
    if not 0 < remaining_seconds <= MAX_LIFETIME_SECONDS + CLOCK_SKEW_SECONDS:
        raise _UntrustedJwtError(
            f"exp is {remaining_seconds:.0f} s from now, outside 0 to {MAX_LIFETIME_SECONDS} s"
        )
    _consume_jti(client, claims["jti"], float(claims["exp"]))
    return client


def _consume_jti(client: CdsClient, jti: str, expiry: float) -> None:
    """Store `jti` until the Unix time `expiry`. Raise if `client` has already used it."""
    digest = hashlib.sha256(f"{client.id} {jti!a}".encode()).hexdigest()
    expires_at = datetime.fromtimestamp(expiry + CLOCK_SKEW_SECONDS, UTC)
    try:
        with transaction.atomic():
            UsedJwt.objects.create(digest=digest, expires_at=expires_at)
    except IntegrityError:
        raise _UntrustedJwtError(f"client {client.id} reused a jti") from None


class _JwtAuthenticationScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = JwtAuthentication
    name = "cdsClient"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        description = "A JWT signed by a registered CDS client, for this address and used once."
        return {
            "type": "http",
            "scheme": "bearer",
            "bearerFormat": "JWT",
            "description": description,
        }
