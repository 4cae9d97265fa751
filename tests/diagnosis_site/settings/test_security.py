import os
import runpy
import subprocess

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test.utils import CaptureQueriesContext

from diagnosis_site.settings import security
from tests.support.site import PRETEST_COMMAND, ROOT
from tests.support.users import create_logged_in_client

URL = "https://pretest.example.org"


def load_security_settings(url, monkeypatch):
    monkeypatch.setenv("PRETEST_URL", url)
    return {
        name: value for name, value in runpy.run_path(security.__file__).items() if name.isupper()
    }


@pytest.mark.slow
def test_deployment_check_behind_tls_reports_no_issue(tmp_path):
    env = os.environ | {"PRETEST_URL": URL, "PRETEST_HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    process = subprocess.run(
        [*PRETEST_COMMAND, "check", "--deploy"], env=env, capture_output=True, text=True
    )
    assert "no issues (0 silenced)" in process.stdout, process.stderr


@pytest.mark.parametrize(
    ("url", "origin", "is_tls"),
    [
        ("", "", False),
        ("HTTPS://Pretest.example.org:443/", URL, True),
        ("http://[::1]:8000", "http://[::1]:8000", False),
    ],
)
def test_site_url_is_normalized_to_browser_origin(monkeypatch, url, origin, is_tls):
    loaded_settings = load_security_settings(url, monkeypatch)
    assert (loaded_settings["SITE_URL"], loaded_settings["BEHIND_TLS"]) == (origin, is_tls)


@pytest.mark.parametrize("url", ["pretest.example.org", f"{URL}/pretest", "ftp://example.org"])
def test_site_url_invalid_raises(monkeypatch, url):
    with pytest.raises(ImproperlyConfigured, match="PRETEST_URL"):
        load_security_settings(url, monkeypatch)


def test_plain_http_behind_tls_redirects_except_probes(monkeypatch, settings, client, db):
    for name, value in load_security_settings(URL, monkeypatch).items():
        if name.startswith(("SECURE_", "CSRF_", "ALLOWED_")):
            setattr(settings, name, value)
    assert client.get("/sign-in", headers={"Host": "localhost"}).url == f"{URL}/sign-in"
    for path in ("/healthz", "/readyz", "/metrics"):
        assert client.get(path, headers={"Host": "localhost"}).status_code != 301
    proxied = {"Host": "pretest.example.org", "X-Forwarded-Proto": "https"}
    response = client.get("/sign-in", headers=proxied)
    assert "max-age=31536000" in response["Strict-Transport-Security"]
    assert response.cookies["csrftoken"]["secure"]


def test_page_response_has_no_store_and_strict_csp(doctor_client):
    response = doctor_client.get("/assess/tb")
    assert response["Cache-Control"] == "no-store"
    assert "script-src 'self'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]


def test_api_request_does_not_use_session(create_api_client, doctor):
    client = create_api_client("doctor")
    client.cookies = create_logged_in_client(doctor).cookies
    with CaptureQueriesContext(connection) as queries:
        response = client.get("/api/v1/diseases")
    assert response.status_code == 200
    assert not response.cookies
    assert not [query for query in queries if "django_session" in query["sql"]]


def test_api_response_has_security_headers_and_validates_host(create_api_client):
    client = create_api_client("doctor")
    response = client.get("/api/v1/diseases")
    assert response["Cache-Control"] == "no-store"
    assert response["Content-Security-Policy"] == "default-src 'none'; frame-ancestors 'none'"
    assert int(response["Content-Length"]) == len(response.content)
    assert client.get("/api/v1/diseases", headers={"Host": "other.example"}).status_code == 400
