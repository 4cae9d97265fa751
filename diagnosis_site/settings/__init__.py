"""Settings. SQLite and an embedded broker by default; `DATABASE_URL` and `REDIS_URL` scale up."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import environ
from django.conf import global_settings
from django.core.exceptions import ImproperlyConfigured

from diagnosis_site.paths import get_home_directory, get_or_create_secret_key
from diagnosis_site.settings.api import *  # noqa: F403
from diagnosis_site.settings.database import get_tls_options
from diagnosis_site.settings.environment import get_machine_time_zone, read_number, read_string
from diagnosis_site.settings.oidc import *  # noqa: F403
from diagnosis_site.settings.security import *  # noqa: F403

HOME = get_home_directory()
_environment_key = read_string("PRETEST_SECRET_KEY")
if 0 < len(_environment_key) < 50:  # the first admin's link and every password link come from it
    raise ImproperlyConfigured("PRETEST_SECRET_KEY must be 50 random characters or more")
SECRET_KEY, IS_SECRET_KEY_CONFIGURED = (
    _environment_key or get_or_create_secret_key(HOME),
    bool(_environment_key),
)
DEBUG = False

# The wheel carries templates/ and static/ inside this package; a checkout has them beside it.
PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent
ASSET_DIRECTORY = (
    PACKAGE_DIRECTORY if (PACKAGE_DIRECTORY / "templates").is_dir() else PACKAGE_DIRECTORY.parent
)

INSTALLED_APPS = [
    "assessments",
    "assessments.screening",
    "models_registry",
    "patients",
    "diagnosis_site",
    "diagnosis_site.accounts",
    "diagnosis_site.audit",
    "diagnosis_site.clinics",
    "diagnosis_site.jobs",
    "diagnosis_site.launcher",
    "diagnosis_site.operations",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    *API_APPS,  # noqa: F405
    *SECURITY_APPS,  # noqa: F405
]
MIDDLEWARE = ["diagnosis_site.operations.middleware.record_request_metrics", *MIDDLEWARE]  # noqa: F405
ROOT_URLCONF = "diagnosis_site.urls"
APPEND_SLASH = False
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSET_DIRECTORY / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.i18n",
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "diagnosis_site.clinics.context_processors.get_clinic_context",
            ],
            "builtins": [
                "diagnosis_site.templatetags.pages",
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.i18n",
                "django.templatetags.l10n",
            ],
        },
    }
]
FORM_RENDERER = "diagnosis_site.forms.FormRenderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSET_DIRECTORY / "static"]
WHITENOISE_USE_FINDERS = True

LANGUAGE_CODE = "en-gb"
# Each name is in its own language, so that a reader finds it on a page in any other.
LANGUAGES = [
    (LANGUAGE_CODE, "English"),
    ("fr", "Français"),
    ("es", "Español"),
    ("pt", "Português"),
    ("hi", "हिन्दी"),
]
LOCALE_PATHS = [ASSET_DIRECTORY / "locale"]
TIME_ZONE = read_string("PRETEST_TIME_ZONE") or get_machine_time_zone()

DATABASES: dict[str, dict[str, Any]]
if _database_url := read_string("DATABASE_URL"):
    if not _database_url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must start with postgres://")
    DATABASES = {"default": environ.Env.db_url_config(_database_url) | {"CONN_HEALTH_CHECKS": True}}
    DATABASES["default"]["OPTIONS"] = {
        "application_name": "pretest",
        "connect_timeout": 5,
        "tcp_user_timeout": 30_000,  # or a server that vanished would hold a request for minutes
        **get_tls_options(DATABASES["default"]),
    } | DATABASES["default"].get("OPTIONS", {})
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": HOME / "pretest.sqlite3",
            "OPTIONS": {
                # A deferred transaction that later writes fails at once instead of waiting.
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
                "PRAGMA secure_delete=ON",
            },
        }
    }
DATABASES["default"]["CONN_MAX_AGE"] = None

MEDIA_ROOT = HOME / "files"
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
# In the home directory, because a killed process leaves its partial upload behind.
FILE_UPLOAD_TEMP_DIR = HOME / "incoming"
FILE_UPLOAD_TEMP_DIR.mkdir(mode=0o700, exist_ok=True)
if bucket := read_string("PRETEST_S3_BUCKET"):
    if not find_spec("storages"):
        raise ImproperlyConfigured("PRETEST_S3_BUCKET needs Pretest installed with its s3 extra")
    # boto3 takes the credentials, region and endpoint from its own AWS_ variables.
    STORAGES = global_settings.STORAGES | {
        "default": {
            "BACKEND": "storages.backends.s3.S3Storage",
            "OPTIONS": {"bucket_name": bucket, "location": "pretest", "file_overwrite": False},
        }
    }

CPU_COUNT = os.process_cpu_count() or 2
WEB_PROCESSES = read_number("PRETEST_WEB_PROCESSES", min(max(CPU_COUNT, 2), 4), minimum=1)
WEB_CONCURRENCY = 4  # requests that each web process runs at a time
WORKER_PROCESSES = read_number("PRETEST_WORKER_PROCESSES", min(max(CPU_COUNT, 2), 4), minimum=1)
METRICS_TOKEN = read_string("PRETEST_METRICS_TOKEN")

REDIS_URL = read_string("REDIS_URL")
if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://", "redis+socket://")):
    raise ImproperlyConfigured("REDIS_URL must start with redis:// or rediss://")
BROKER_URL = REDIS_URL or f"sqla+sqlite:///{HOME / 'broker.sqlite3'}"
JOB_STALE_SECONDS = read_number("PRETEST_JOB_STALE_SECONDS", 20.0, minimum=2)
JOB_HEARTBEAT_SECONDS = min(JOB_STALE_SECONDS / 10, 2)
JOB_ATTEMPTS = 3

# Functions of higher layers, which this package cannot import.
AUDIT_PATIENT_SCOPE = "patients.audit_scope.get_audit_scope"
REPEAT_ERASURES = "assessments.clinic.services.patients.repeat_erasures"
# Models that the audit trail shows by name. Their names must hold no patient data.
AUDIT_NAMED_SUBJECTS = ["accounts.User", "accounts.Token", "standards.CdsClient"]

LOG_LEVEL = read_string("PRETEST_LOG_LEVEL", "WARNING").upper()
if LOG_LEVEL not in ("INFO", "WARNING", "ERROR"):
    raise ImproperlyConfigured("PRETEST_LOG_LEVEL must be info, warning or error")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "diagnosis_site.operations.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "diagnosis_site": {"level": LOG_LEVEL},
        "django": {"level": "WARNING"},
        "django.request": {"level": "ERROR"},
    },
}
