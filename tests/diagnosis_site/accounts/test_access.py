"""Access control of every URL for every role. A URL not listed here must be admin-only."""

import re
from uuid import UUID

import pytest
from django.test import Client
from django.urls import get_resolver
from rest_framework.test import APIClient

from tests.support.users import create_logged_in_client, create_user

SAMPLE_PARAMETERS = {"uuid": str(UUID(int=1)), "int": "1"}
PUBLIC_PAGES = (
    r"/(sign-in|sign-in/.*|sign-out|first-admin/.*|set-password/.*"
    r"|language|api/schema|api/docs|healthz|readyz|metrics)"
)
ACCOUNT_PAGES = r"/(account.*|held-forms/.*)"
NURSE_PAGES = r"/(|screen(/.*)?|queue.*|worklist|.*/recall|patients(/new|/[\d-]+|/[\d-]+/edit)?)"
REFERENCE_PAGES = r"/(models/.*/label|records/tb/(template|dictionary).csv)"
DOCTOR_PAGES = r"/(screenings/.*|assess/.*|assessments/.*|records/[\d-]+.*|worklist|score.*)"
ANALYST_PAGES = (
    r"/(|imports(/synthetic|/[\d-]+(/(mapping|problems.csv|commit|abandon|withdraw|changes/.*))?)?"
    r"|training(/new|/[\d-]+.*|/tb/(recalibrate|update|validate))?|validations.*"
    r"|models(/tb/history|/[\d-]+(/(export|refit|publication|publication/export))?)?)"
)
PUBLIC_ENDPOINTS = r"GET /(cds-services|fhir/metadata|fhir/OperationDefinition/assess)"
REFERENCE_ENDPOINTS = r"GET /api/v1/(clinics.*|methods|models/.*/label|diseases.*)"
INTEGRATION_ENDPOINTS = r"(GET|POST) /(api/v1/(assessments|screenings).*|fhir/.*|cds-services/.*)"
NURSE_ENDPOINTS = r"(GET|POST|PATCH) /api/v1/(patients(/search|/[\d-]+)?|worklist|.*/recall)"
DOCTOR_ENDPOINTS = r"(GET|POST|PATCH) /api/v1/(records.*|outcomes)"
ANALYST_ENDPOINTS = (
    r"\w+ /api/v1/imports(/[\d-]+(/(commit|withdraw|changes|problems))?)?"
    r"|\w+ /api/v1/(training-runs.*|validations.*|recalibrations|models/.*/(refit|publication))"
    r"|GET /api/v1/(models(/[\d-]+(/(report|export|publication/bundle))?)?"
    r"|activations|policies/.*|schedules/.*)"
)


def iter_routes(patterns=None, prefix="/"):
    """Yield the path, with sample parameters, and the view of each route in `patterns`."""
    for pattern in patterns or get_resolver().url_patterns:
        route = prefix + str(pattern.pattern)
        if hasattr(pattern, "url_patterns"):
            yield from iter_routes(pattern.url_patterns, route) if pattern.url_patterns else ()
        elif "^" not in route:  # a catch-all, which always returns 404
            yield (
                re.sub(r"<(\w+):\w+>", lambda m: SAMPLE_PARAMETERS.get(m[1], "tb"), route),
                pattern.callback,
            )


def matches_any_pattern(text, patterns):
    return any(re.fullmatch(pattern, text) for pattern in patterns)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        (None, []),
        ("token", []),
        ("integration", [ACCOUNT_PAGES]),
        ("", []),
        ("nurse", [ACCOUNT_PAGES, NURSE_PAGES]),
        ("analyst", [ACCOUNT_PAGES, REFERENCE_PAGES, ANALYST_PAGES]),
        ("doctor", [ACCOUNT_PAGES, REFERENCE_PAGES, NURSE_PAGES, DOCTOR_PAGES]),
        ("admin", [".*"]),
    ],
)
def test_pages_each_role_matches_access_list(create_api_client, role, allowed):
    unauthenticated_clients = {None: Client(), "token": create_api_client("admin")}
    client = unauthenticated_clients.get(role) or create_logged_in_client(
        create_user("someone", role)
    )
    pages = [path for path, view in iter_routes() if not hasattr(view, "cls")]
    protected_paths = [path for path in pages if not re.fullmatch(PUBLIC_PAGES, path)]
    assert len(protected_paths) > 30
    for path in protected_paths:
        is_allowed = matches_any_pattern(path, allowed)
        for send_request in [client.get] if is_allowed else [client.get, client.post]:
            response = send_request(path)
            redirects_to_login = response.get("Location", "").startswith("/sign-in")
            assert redirects_to_login == (role in unauthenticated_clients), path
            assert (redirects_to_login or response.status_code == 403) != is_allowed, path
            assert "no-store" in response["Cache-Control"], path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        (None, []),
        ("session", []),
        ("integration", [INTEGRATION_ENDPOINTS]),
        ("nurse", [NURSE_ENDPOINTS]),
        ("analyst", [ANALYST_ENDPOINTS]),
        ("doctor", [INTEGRATION_ENDPOINTS, NURSE_ENDPOINTS, DOCTOR_ENDPOINTS]),
        ("admin", [".*"]),
    ],
)
def test_api_endpoints_each_role_matches_access_list(
    create_api_client, admin_client, role, allowed
):
    unauthenticated_clients = {None: APIClient(), "session": admin_client}
    client = unauthenticated_clients.get(role) or create_api_client(role)
    endpoints = [
        (method, path)
        for path, view in iter_routes()
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        if hasattr(getattr(view, "cls", None), method.lower())
    ]
    assert len(endpoints) > 20
    if role not in unauthenticated_clients:
        allowed = [REFERENCE_ENDPOINTS, *allowed]
    for method, path in endpoints:
        status = client.generic(method, path, "{}", "application/json").status_code
        if matches_any_pattern(f"{method} {path}", [PUBLIC_ENDPOINTS, *allowed]):
            assert status not in (401, 403), (method, path)
        else:
            assert status == (401 if role in unauthenticated_clients else 403), (method, path)
