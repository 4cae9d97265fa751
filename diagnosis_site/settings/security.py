"""Allowed hosts, TLS, middleware, authentication and browser security policies."""

import re
from datetime import timedelta

from django.core.exceptions import ImproperlyConfigured
from django.utils.csp import CSP

from diagnosis_site.settings.environment import read_number, read_string


def _parse_site_url(url: str) -> tuple[str, str]:
    """Return the origin of `url`, normalized as browsers send it, and its host."""
    if not url:
        return "", ""
    if not (parts := re.fullmatch(r"(https?)://([\w.-]+|\[[\da-f:.]+\])(:\d+)?/?", url.lower())):
        raise ImproperlyConfigured(
            "PRETEST_URL must be an address with no path, like https://pretest.example.org"
        )
    scheme, host, port = parts.groups("")
    is_default_port = port == {"http": ":80", "https": ":443"}[scheme]
    return f"{scheme}://{host}{'' if is_default_port else port}", host


SITE_URL, _host = _parse_site_url(read_string("PRETEST_URL"))
ALLOWED_HOSTS = [
    "127.0.0.1",
    "localhost",
    "[::1]",
    *read_string("PRETEST_HOSTS").replace(",", " ").split(),
]
ALLOWED_HOSTS += [_host] if SITE_URL else []
CSRF_TRUSTED_ORIGINS = [SITE_URL] if SITE_URL else []

BEHIND_TLS = SITE_URL.startswith("https:")
PROXY_COUNT = read_number("PRETEST_PROXIES", 1 if BEHIND_TLS else 0, minimum=0)
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = BEHIND_TLS
if BEHIND_TLS:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = SITE_URL.removeprefix("https://")
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]  # probes come from behind the proxy
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

SECURITY_APPS = ["axes", "django_otp", "django_otp.plugins.otp_totp"]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "diagnosis_site.middleware.add_api_headers",
    "diagnosis_site.languages.middleware.select_language",
    "diagnosis_site.clinics.middleware.scope_request",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "patients.custom_field_loading.load_custom_fields",
    "diagnosis_site.middleware.PageCspMiddleware",
    "diagnosis_site.accounts.middleware.SubmitOnceMiddleware",
    "diagnosis_site.middleware.PageSessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "diagnosis_site.middleware.PageAuthenticationMiddleware",
    "diagnosis_site.middleware.PageMessageMiddleware",
    "diagnosis_site.middleware.PageHtmxMiddleware",
    "diagnosis_site.accounts.middleware.AccessMiddleware",
    "diagnosis_site.languages.middleware.ViewLanguageMiddleware",
    "axes.middleware.AxesMiddleware",
]
SECURE_CSP = {
    "default-src": [CSP.SELF],
    "script-src": [CSP.SELF],
    "style-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = "sign-in"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
_DJANGO_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_DJANGO_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {
        "NAME": "diagnosis_site.accounts.password_validators.NameSimilarityValidator",
        "OPTIONS": {"user_attributes": ["username", "name"]},
    },
    {"NAME": f"{_DJANGO_VALIDATORS}.CommonPasswordValidator"},
    {"NAME": f"{_DJANGO_VALIDATORS}.NumericPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 72 * 3600
OTP_TOTP_ISSUER = "Pretest"

IDLE_SECONDS = 60 * read_number("PRETEST_IDLE_MINUTES", 30.0, minimum=0.01)
SESSION_COOKIE_AGE = 12 * 3600  # also the maximum duration of a login, regardless of activity
SESSION_EXPIRE_AT_BROWSER_CLOSE = True
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "diagnosis_site.views.handle_csrf_failure"

# Never by address alone: a whole clinic may share one.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
ACCOUNT_FAILURE_LIMIT = 25  # from all addresses together
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True  # the audit trail records logins
AXES_SENSITIVE_PARAMETERS = ["username", "password1", "password2", "next"]
AXES_HANDLER = "diagnosis_site.accounts.lockout.LockoutHandler"
AXES_CLIENT_IP_CALLABLE = "diagnosis_site.accounts.lockout.get_client_address"
AXES_CLIENT_STR_CALLABLE = "diagnosis_site.accounts.lockout.describe_client"
AXES_LOCKOUT_CALLABLE = "diagnosis_site.views.handle_lockout"
AXES_VERBOSE = False
