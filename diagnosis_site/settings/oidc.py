"""Single sign-on with OpenID Connect, which is enabled if `OIDC_ISSUER` is not empty."""

import re

from django.core.exceptions import ImproperlyConfigured

from diagnosis_site.settings.environment import read_string

_SECURE_URL = re.compile(
    r"(https://[^\s/?#@]+|http://(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?)([/?]\S*)?"
)
_REQUIRED_NAMES = ("PRETEST_OIDC_ISSUER", "PRETEST_OIDC_CLIENT_ID", "PRETEST_OIDC_CLIENT_SECRET")


def is_secure_url(url: str) -> bool:
    """Return whether `url` uses https, or http on loopback."""
    return _SECURE_URL.fullmatch(url) is not None


OIDC_ISSUER, OIDC_CLIENT_ID, OIDC_CLIENT_SECRET = map(read_string, _REQUIRED_NAMES)
OIDC_ROLE_CLAIM = read_string("PRETEST_OIDC_ROLE_CLAIM", "pretest_role")
OIDC_CLINICS_CLAIM = read_string("PRETEST_OIDC_CLINICS_CLAIM", "pretest_clinics")
_scopes = read_string("PRETEST_OIDC_SCOPES", "profile email").replace(",", " ").split()
OIDC_SCOPES = " ".join(dict.fromkeys(["openid", *_scopes]))
_reuse_session = read_string("PRETEST_OIDC_REUSE_SESSION", "no").lower()
OIDC_REUSE_SESSION = _reuse_session == "yes"

_missing_names = [name for name in _REQUIRED_NAMES if not read_string(name)]
if 0 < len(_missing_names) < len(_REQUIRED_NAMES):
    raise ImproperlyConfigured(f"single sign-on also needs {' and '.join(_missing_names)}")
if OIDC_ISSUER and not is_secure_url(OIDC_ISSUER):
    raise ImproperlyConfigured("PRETEST_OIDC_ISSUER must start with https://, unless on loopback")
if _reuse_session not in ("yes", "no"):
    raise ImproperlyConfigured("PRETEST_OIDC_REUSE_SESSION must be yes or no")
