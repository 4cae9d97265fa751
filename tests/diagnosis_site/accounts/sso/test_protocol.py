import runpy
import socket
import subprocess
import sys
from base64 import urlsafe_b64encode
from contextlib import closing
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.sessions.models import Session
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from diagnosis_site.accounts.models import ExternalIdentity
from diagnosis_site.accounts.sso import provider as provider_module
from diagnosis_site.accounts.sso.services import MAX_ANONYMOUS_ENTRIES_PER_MINUTE
from tests.support.browser import assert_accessible
from tests.support.login import is_logged_in, list_audit_actions, post_login
from tests.support.oidc import OidcProvider, ignore_provider_deprecations
from tests.support.site import ROOT

pytestmark = [pytest.mark.slow, ignore_provider_deprecations]
INVALID_ACTION = "sign_in.refused_invalid_response"


def sign_with_changes(**changes):
    return lambda claims, key: jwt.encode({"alg": "RS256", "kid": key.kid}, claims | changes, key)


def sign_with_other_key(claims, key):
    return jwt.encode({"alg": "RS256", "kid": key.kid}, claims, RSAKey.generate_key(2048))


def sign_with_shared_secret(claims, key):
    return jwt.encode({"alg": "HS256", "kid": key.kid}, claims, OctKey.generate_key(256))


def remove_signature(claims, key):
    payload = sign_with_changes()(claims, key).split(".")[1]
    return f"{urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip('=')}.{payload}."


INVALID_TOKENS = {
    "other key": sign_with_other_key,
    "symmetric algorithm": sign_with_shared_secret,
    "unsigned": remove_signature,
    "issuer": sign_with_changes(iss="https://other.example"),
    "audience": sign_with_changes(aud="other-client"),
    "expired": sign_with_changes(exp=1_000_000_000),
    "nonce": sign_with_changes(nonce="other"),
    "subject": sign_with_changes(sub="a\0b"),
    "malformed": lambda *_: "a.b.c",
    "missing": lambda *_: None,
}


def test_sso_valid_response_logs_in_with_pkce(provider):
    provider.rewrite_id_token = sign_with_changes(pretest_role="doctor")
    client = Client()
    url = client.get("/sign-in/sso?next=/patients")["Location"]
    response = provider.http.post(url, {"sub": "s-pkce"}, allow_redirects=False)
    assert client.get(response.headers["Location"])["Location"] == "/patients"
    assert is_logged_in(client)
    query = dict(parse_qsl(urlsplit(url).query))
    digest = sha256(provider.token_request["code_verifier"].encode()).digest()
    assert query["code_challenge"] == urlsafe_b64encode(digest).decode().rstrip("=")
    assert (query["code_challenge_method"], query["prompt"]) == ("S256", "login")
    assert list_audit_actions() == ["user.added_by_provider", "user.made_doctor", "user.signed_in"]


@pytest.mark.parametrize("fault", INVALID_TOKENS)
def test_sso_invalid_id_token_is_rejected_and_audited(provider, fault):
    provider.rewrite_id_token = INVALID_TOKENS[fault]
    response = provider.log_in(pretest_role="admin")
    assert response.status_code == 400
    assert not is_logged_in(response.client)
    assert not ExternalIdentity.objects.exists()
    assert list_audit_actions() == [INVALID_ACTION]


def test_sso_replayed_response_is_rejected_and_audited(provider):
    client, other_client = Client(), Client()
    provider.set_claims("s-1", pretest_role="doctor")
    callback_url = provider.authorize(client, {"sub": "s-1"})
    assert other_client.get(callback_url).status_code == 400
    assert client.get(callback_url).status_code == 302
    assert client.get(callback_url).status_code == 400
    assert is_logged_in(client)
    assert not is_logged_in(other_client)
    assert list_audit_actions().count(INVALID_ACTION) == 2


def test_sso_code_of_another_login_is_rejected(provider):
    client = Client()
    provider.set_claims("s-1", pretest_role="doctor")
    own_query, other_query = (
        dict(parse_qsl(urlsplit(provider.authorize(browser, {"sub": "s-1"})).query))
        for browser in (client, Client())
    )
    response = client.get("/sign-in/sso/callback", own_query | {"code": other_query["code"]})
    assert response.status_code == 400


def test_sso_denied_at_provider_is_rejected(provider, client):
    response = client.get(provider.authorize(client, {"action": "deny"}))
    assert response.context["error"].code == "provider_denied"


def test_sso_repeated_invalid_responses_write_bounded_entries(provider, client):
    for _ in range(MAX_ANONYMOUS_ENTRIES_PER_MINUTE + 1):
        assert client.get("/sign-in/sso/callback?state=x&code=y").status_code == 400
    assert list_audit_actions() == [INVALID_ACTION] * MAX_ANONYMOUS_ENTRIES_PER_MINUTE


@pytest.mark.parametrize("next_url", ["https://other.example/", "//other.example", "/\\other"])
def test_sso_external_next_redirects_home(provider, next_url):
    assert provider.log_in(next_url=next_url, pretest_role="nurse")["Location"] == "/"


def test_sso_other_issuer_in_discovery_is_unavailable(provider, settings, client):
    settings.OIDC_ISSUER += "/"
    assert client.get("/sign-in/sso").status_code == 503


def test_sso_unresponsive_provider_fails_fast_and_keeps_passwords(
    doctor_user, settings, client, monkeypatch
):
    monkeypatch.setattr(provider_module, "TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(provider_module, "_retry_at", 0.0)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings.OIDC_ISSUER = f"http://127.0.0.1:{listener.getsockname()[1]}"
        for _ in range(2):
            assert client.get("/sign-in/sso").context["error"].code == "provider_unavailable"
        assert is_logged_in(post_login("dev").client)
        listener.setblocking(False)
        listener.accept()[0].close()
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_sso_not_configured_is_hidden(logged_in_admin, admin_user, client):
    assert "/sso" not in client.get("/sign-in").text
    assert "sign-on" not in logged_in_admin.get(f"/users/{admin_user.id}").text
    for path in ("/sign-in/sso", "/sign-in/sso/callback", f"/users/{admin_user.id}/link"):
        assert logged_in_admin.get(path).status_code == 404


def test_url_configuration_does_not_import_authlib():
    code = (
        "import sys, tests.settings, diagnosis_site.wsgi, diagnosis_site.urls;"
        "assert not {'authlib', 'joserfc'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("issuer", "secret"),
    [
        ("http://login.example", "secret"),
        ("http://127.0.0.1.example", "secret"),
        ("http://localhost@login.example", "secret"),
        ("https://login.example", ""),
    ],
)
def test_settings_insecure_or_incomplete_provider_raises(monkeypatch, issuer, secret):
    for name, value in {"ISSUER": issuer, "CLIENT_ID": "id", "CLIENT_SECRET": secret}.items():
        monkeypatch.setenv(f"PRETEST_OIDC_{name}", value)
    with pytest.raises(ImproperlyConfigured, match="PRETEST_OIDC_"):
        runpy.run_path(ROOT / "diagnosis_site/settings/oidc.py")


def test_sso_on_another_site_in_browser_restores_held_form(
    open_page, live_server, settings, starter_models
):
    with closing(OidcProvider([f"{live_server.url}/sign-in/sso/callback"])) as provider:
        provider.configure_site(settings)
        provider.set_claims("s-1", pretest_role="doctor", name="Asha Rao")
        provider.set_claims("s-2", name="Ben Okoro")
        page, origins = open_page(), (f"{live_server.url}/", f"{provider.url}/")
        # The provider's page links to a style sheet on another host.
        page.route(lambda url: not url.startswith(origins), lambda route: route.abort())

        def log_in(subject):
            page.get_by_role("link", name="organisation").click()
            page.fill("#subject-input", subject)
            page.press("#subject-input", "Enter")

        page.goto("/patients/new")
        assert_accessible(page)
        log_in("s-2")
        page.wait_for_selector("[data-code=no_role]")
        assert_accessible(page)
        page.goto("/patients/new")
        log_in("s-1")
        page.fill("[name=record_number]", "MRN-7")
        Session.objects.all().delete()
        page.press("[name=record_number]", "Enter")
        log_in("s-1")
        assert page.input_value("[name=record_number]") == "MRN-7"
