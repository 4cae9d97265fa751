"""The OpenID Connect authorization code flow with PKCE, through Authlib."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client.errors import MismatchingIssuerError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest
from joserfc.errors import JoseError

from diagnosis_site.accounts.models import MAX_SUBJECT_LENGTH
from diagnosis_site.accounts.sso.exceptions import LoginRejectedError
from diagnosis_site.settings.oidc import is_secure_url

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 4
RETRY_INTERVAL_SECONDS = 15
LOGIN_TIMEOUT_SECONDS = 600
CLOCK_SKEW_SECONDS = 60
REQUIRED_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")

# After a timeout, no request is sent until this monotonic time. Otherwise logins that wait for an
# unresponsive provider would occupy every request slot of this process.
_retry_at = 0.0


def start_authorization(request: HttpRequest, redirect_uri: str, next_url: str) -> str:
    """Return the provider's login URL, and store its state, nonce and verifier in the session."""
    client = _create_client()
    _load_metadata(client)
    # On a shared computer, the provider's session may be the previous user's.
    options = {} if settings.OIDC_REUSE_SESSION else {"prompt": "login"}
    authorization = client.create_authorization_url(redirect_uri, **options)
    url = authorization.pop("url")
    client.save_authorize_data(
        request, redirect_uri=redirect_uri, next_url=next_url, **authorization
    )
    return url


def finish_authorization(request: HttpRequest) -> tuple[Mapping[str, Any], str]:
    """Redeem the code in `request`. Return the verified ID token's claims, and the next URL.

    Raises `LoginRejectedError` unless `state` is an unused one of this session, and the token has
    a valid signature, issuer, audience, expiry and nonce.
    """
    client, state = _create_client(), request.GET.get("state", "")
    state_data = client.framework.get_state_data(request.session, state)
    try:
        if not state_data or request.GET.get("iss", settings.OIDC_ISSUER) != settings.OIDC_ISSUER:
            raise LoginRejectedError("invalid_response")
        if "error" in request.GET:
            raise LoginRejectedError("provider_denied")
        return _fetch_claims(client, request), state_data["next_url"]
    finally:
        client.framework.clear_state_data(request.session, state)


def _create_client() -> Any:
    """Return a client with no cached metadata, so that key rotations and outages show at once."""
    client = OAuth().register(
        "oidc",
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET,
        issuer=settings.OIDC_ISSUER,
        server_metadata_url=f"{settings.OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.OIDC_SCOPES,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
    client.framework.expires_in = LOGIN_TIMEOUT_SECONDS
    return client


def _load_metadata(client: Any) -> None:
    """Fetch the discovery document. Raise `LoginRejectedError` if it is missing or unusable."""
    try:
        with _catch_network_errors():
            metadata = client.load_server_metadata()
    except MismatchingIssuerError:
        logger.error("PRETEST_OIDC_ISSUER differs from the issuer in the discovery document")
        raise LoginRejectedError("provider_unavailable") from None
    for name in REQUIRED_ENDPOINTS:
        if not is_secure_url(str(metadata.get(name))):
            logger.error("The discovery document's %s is not an https URL", name)
            raise LoginRejectedError("provider_unavailable")


def _fetch_claims(client: Any, request: HttpRequest) -> Mapping[str, Any]:
    _load_metadata(client)
    try:
        with _catch_network_errors():
            token = client.authorize_access_token(request, leeway=CLOCK_SKEW_SECONDS)
    except (AuthlibBaseError, JoseError, ValueError) as error:
        error_code = str(getattr(error, "error", type(error).__name__))[:50]
        logger.warning("The OpenID Connect token exchange failed with %s", error_code)
        raise LoginRejectedError("invalid_response") from None
    # Authlib sets `userinfo` to the ID token's verified claims only if there is an ID token.
    claims = token["userinfo"] if "id_token" in token else {}
    subject = claims.get("sub")
    if not (
        isinstance(subject, str)
        and 0 < len(subject) <= MAX_SUBJECT_LENGTH
        and subject.isprintable()
    ):
        raise LoginRejectedError("invalid_response")
    return claims


@contextmanager
def _catch_network_errors() -> Iterator[None]:
    global _retry_at
    if time.monotonic() < _retry_at:
        raise LoginRejectedError("provider_unavailable")
    try:
        yield
    except requests.RequestException as error:
        if isinstance(error, requests.Timeout):
            _retry_at = time.monotonic() + RETRY_INTERVAL_SECONDS
        logger.warning("A request to the OpenID provider failed with %s", type(error).__name__)
        raise LoginRejectedError("provider_unavailable") from None
