"""REST API settings: JSON bodies, token authentication, and admin-only access by default."""

from diagnosis_site.settings.environment import read_number, read_string

API_APPS = [
    "assessments.integrations",
    "diagnosis_site.api",
    "drf_spectacular_sidecar",
    "rest_framework",
]
API_RATE_LIMIT = read_number("PRETEST_RATE_LIMIT", 300_000, minimum=1)  # per token per minute
# The `system` of the FHIR identifiers that are this site's record numbers.
RECORD_NUMBER_SYSTEM = read_string("PRETEST_RECORD_NUMBER_SYSTEM")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "diagnosis_site.api.authentication.BearerTokenAuthentication"
    ],
    "DEFAULT_PERMISSION_CLASSES": ["diagnosis_site.api.permissions.RolePermission"],
    "DEFAULT_THROTTLE_CLASSES": ["diagnosis_site.api.throttling.TokenRateThrottle"],
    "DEFAULT_PARSER_CLASSES": ["diagnosis_site.api.parsers.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["diagnosis_site.api.renderers.JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "diagnosis_site.api.renderers.FirstRendererNegotiation",
    "DEFAULT_PAGINATION_CLASS": "diagnosis_site.api.pagination.IdCursorPagination",
    "DEFAULT_SCHEMA_CLASS": "diagnosis_site.api.openapi.ApiAutoSchema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "diagnosis_site.api.exception_handlers.handle_api_exception",
    "UNAUTHENTICATED_USER": None,
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Pretest API",
    "VERSION": "1",
    "DESCRIPTION": (
        "Explained probabilities of disease, and the patients, imports and models behind them.\n\n"
        "Send `Authorization: Bearer TOKEN`, with a token from an admin. Addresses end without a "
        "slash. An answer that is null or absent is unknown, which is never the same as no."
    ),
    "SCHEMA_PATH_PREFIX": "(/api/v1)?",
    "COMPONENT_SPLIT_REQUEST": True,
    "PREPROCESSING_HOOKS": ["diagnosis_site.api.openapi.restore_dollar_signs"],
    # Choices stay beside their field. Shared components would be named after fields, and clash.
    "POSTPROCESSING_HOOKS": [],
    "ENABLE_DJANGO_DEPLOY_CHECK": False,
}
