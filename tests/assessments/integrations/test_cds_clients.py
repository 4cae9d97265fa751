import json
import time
from uuid import uuid4

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from django.test import Client

from assessments.integrations.models import CdsClient
from diagnosis_site.audit.models import AuditEntry
from tests.assessments.integrations.builders import build_hook_request, build_patient
from tests.support.browser import assert_accessible

ISSUER = "https://records.example.org"
KEYS = {
    "ES384": ec.generate_private_key(ec.SECP384R1()),
    "RS384": rsa.generate_private_key(65537, 2048),
}


def build_jwk(private_key, algorithm="ES384"):
    return jwt.get_algorithm_by_name(algorithm).to_jwk(private_key, as_dict=True) | {
        "kid": algorithm
    }


def build_form_data(*keys, **elements):
    keys = keys or [build_jwk(key.public_key(), algorithm) for algorithm, key in KEYS.items()]
    return {
        "name": "Ward records",
        "issuer": ISSUER,
        "key_set": json.dumps({"keys": keys}),
        **elements,
    }


def sign_jwt(algorithm="ES384", key=None, kid=None, expires_in=300, issued_in=0, **changes):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": "http://testserver/cds-services/tb", "jti": str(uuid4())}
    claims |= {"iat": now + issued_in, "exp": now + expires_in, **changes}
    claims = {name: value for name, value in claims.items() if value is not None}
    key = None if algorithm == "none" else jwt.Key.load(key or KEYS[algorithm], algorithm)
    return jwt.encode(claims, key, algorithm, {"kid": kid or algorithm})


def post_hook(token, path="/cds-services/tb"):
    headers = {"Authorization": f"Bearer {token}"}
    return Client().post(
        path, build_hook_request(build_patient()), "application/json", headers=headers
    )


@pytest.fixture
def cds_client(admin_client):
    assert admin_client.post("/cds-clients", build_form_data()).status_code == 302
    return CdsClient.objects.get()


@pytest.mark.parametrize("algorithm", KEYS)
def test_jwt_when_replayed_or_sent_to_rest_api_returns_401(cds_client, algorithm):
    token = sign_jwt(algorithm, issued_in=20)
    assert [post_hook(token).status_code, post_hook(token).status_code] == [200, 401]
    assert str(AuditEntry.objects.get(action="cds.checked").user) == "Ward records"
    rest = "/api/v1/assessments"
    assert post_hook(sign_jwt(aud=f"http://testserver{rest}"), rest).status_code == 401


@pytest.mark.parametrize(
    "options",
    [
        {"key": ec.generate_private_key(ec.SECP384R1())},
        {"algorithm": "none", "kid": "ES384"},
        {"algorithm": "HS384", "kid": "RS384", "key": "s" * 64},
        {"algorithm": "RS256", "kid": "RS384", "key": KEYS["RS384"]},
        {"kid": "another"},
        {"expires_in": -2},
        {"expires_in": 86_400},
        {"issued_in": 200},
        {"exp": float("nan")},
        {"exp": [1]},
        {"aud": "http://testserver/cds-services/heart"},
        {"aud": "https://elsewhere.example.org/cds-services/tb"},
        {"iss": "https://elsewhere.example.org"},
        {"iss": "a\x00\ud800"},
        *({claim: None} for claim in ("iss", "aud", "exp", "iat", "jti")),
    ],
    ids=lambda options: "-".join(options),
)
def test_jwt_when_untrusted_returns_401_and_logs_reason(cds_client, caplog, options):
    token = sign_jwt(**options)
    response = post_hook(token)
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    assert response.json()["detail"] == "The JWT was not accepted."
    assert "JWT was rejected" in caplog.text
    assert token.split(".")[1] not in caplog.text


def test_jwt_with_site_url_set_requires_public_audience(cds_client, settings):
    settings.SITE_URL = "https://pretest.example.org"
    assert post_hook(sign_jwt()).status_code == 401
    assert post_hook(sign_jwt(aud=[f"{settings.SITE_URL}/cds-services/tb"])).status_code == 200


def test_jwt_after_key_removal_or_deactivation_returns_401(cds_client, admin_client):
    url, only_rsa = cds_client.get_absolute_url(), build_jwk(KEYS["RS384"].public_key(), "RS384")
    admin_client.post(url, build_form_data(only_rsa, is_active="on"))
    assert [post_hook(sign_jwt(algorithm)).status_code for algorithm in KEYS] == [401, 200]
    admin_client.post(url, build_form_data(only_rsa))
    assert post_hook(sign_jwt("RS384")).status_code == 401


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        (build_form_data(build_jwk(KEYS["ES384"])), "private key"),
        (
            build_form_data(
                build_jwk(ec.generate_private_key(ec.SECP256R1()).public_key(), "ES256")
            ),
            "P-384",
        ),
        (
            build_form_data(build_jwk(rsa.generate_private_key(65537, 1024).public_key(), "RS384")),
            "2048 bits",
        ),
        (build_form_data({"kid": "a", "kty": "EC", "crv": "P-384", "x": 1, "y": []}), "P-384"),
        (build_form_data({"kty": "EC"}), "needs a kid"),
        (build_form_data(key_set="[1]"), "Key Set"),
        (build_form_data(name="Another"), "has this issuer"),
    ],
    ids=range(7),
)
def test_client_registration_with_invalid_input_shows_error(
    cds_client, admin_client, body, expected_message
):
    assert expected_message in admin_client.post("/cds-clients", body).text
    assert CdsClient.objects.count() == 1


def test_client_registration_in_browser_succeeds_only_for_admin(open_page, admin, doctor_client):
    assert doctor_client.post("/cds-clients", build_form_data()).status_code == 403
    page = open_page(admin)
    page.goto("/cds-clients")
    for label, value in zip(
        ("Name", "Issuer", "Public keys"), build_form_data().values(), strict=True
    ):
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Register").click()
    page.get_by_text("Saved Ward records").wait_for()
    assert_accessible(page)
    page.get_by_role("link", name="Ward records").click()
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Saved Ward records").wait_for()
    assert post_hook(sign_jwt()).status_code == 200


def test_client_form_when_unbound_has_an_empty_key_set(admin_client):
    assert admin_client.get("/cds-clients").context["form"]["key_set"].value() == ""
