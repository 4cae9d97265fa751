import time

import pytest
import time_machine
from axes.models import AccessAttempt
from django.test import Client

from diagnosis_site.accounts.lockout import get_client_address
from diagnosis_site.accounts.models import User
from tests.support.login import is_logged_in, list_audit_actions, post_login
from tests.support.users import PASSWORD, create_logged_in_client

pytestmark = pytest.mark.django_db
SECONDS_PER_MINUTE = 60


@pytest.fixture
def clock():
    with time_machine.travel(time.time()) as traveller:
        yield traveller


def test_login_page_without_admin_mentions_link_but_hides_secret(client, doctor_user):
    page = client.get("/sign-in").text
    assert "one-time link" in page
    assert "first-admin" not in page
    User.objects.update(role="admin")
    assert "no admin" not in client.get("/sign-in").text


def test_login_non_ascii_username_ignores_case(doctor_user):
    User.objects.update(username=User.normalize_username("Émile"))
    assert is_logged_in(post_login(" ÉMILE ").client)


def test_login_failure_success_and_logout_are_audited(doctor_user):
    post_login("nobody")
    post_login("dev", "wrong")
    client = post_login("dev").client
    client.post("/sign-out")
    assert not is_logged_in(client)
    assert list_audit_actions() == ["user.sign_in_failed", "user.signed_in", "user.signed_out"]


@pytest.mark.parametrize("next_url", ["https://example.org/", "//example.org", "users", "/\n"])
def test_login_unsafe_next_url_redirects_home(doctor_user, next_url):
    assert post_login("dev", query_params={"next": next_url}).url == "/"


def test_lockout_applies_per_account_and_address_then_expires(doctor_user, admin_user, clock):
    statuses = [
        post_login(name, "wrong").status_code for name in ("dev", "Dev", "DEV", "deV", "dEv")
    ]
    assert statuses == [200, 200, 200, 200, 429]
    clock.shift(10 * SECONDS_PER_MINUTE)
    assert post_login("dev").status_code == 429
    assert list_audit_actions() == ["user.sign_in_failed"] * 4 + ["user.locked_out"]
    assert is_logged_in(post_login("ada").client)
    assert is_logged_in(post_login("dev", REMOTE_ADDR="192.0.2.2").client)
    assert post_login("dev").status_code == 429
    clock.shift(6 * SECONDS_PER_MINUTE)
    assert is_logged_in(post_login("dev").client)


@pytest.mark.slow
def test_lockout_many_addresses_locks_globally_until_unlocked(doctor_user, logged_in_admin):
    for n in range(25):
        post_login("dev", "wrong", REMOTE_ADDR=f"192.0.2.{n}")
    assert post_login("dev").status_code == 429
    assert "Locked out" in logged_in_admin.get("/users").text
    logged_in_admin.post(f"/users/{doctor_user.id}/unlock")
    assert is_logged_in(post_login("dev").client)


def test_login_failure_stores_and_logs_no_password(doctor_user, caplog):
    new_password_data = {"password1": "a new long phrase", "password2": "a new long phrase"}
    create_logged_in_client(doctor_user).post(
        "/account", {"password": "nearly right", **new_password_data}
    )
    post_login("dev", "nearly right")
    stored_text = str(list(AccessAttempt.objects.values())) + caplog.text
    assert AccessAttempt.objects.get().failures_since_start == 2
    assert "nearly right" not in stored_text
    assert "long phrase" not in stored_text


@pytest.mark.parametrize(
    ("proxy_count", "forwarded_for", "expected_address"),
    [
        (0, "192.0.2.9", "127.0.0.1"),
        (1, "198.51.100.1, 192.0.2.9", "192.0.2.9"),
        (2, "198.51.100.1, 192.0.2.9, 192.0.2.1", "192.0.2.9"),
        (1, "192.0.2.9:51234", "192.0.2.9"),
        (1, "[2001:db8::1]:51234", "2001:db8::1"),
        (1, "2001:db8::1", "2001:db8::1"),
        (1, "unknown", "127.0.0.1"),
        (2, "192.0.2.9", "127.0.0.1"),
    ],
)
def test_get_client_address_trusts_only_configured_proxies(
    rf, settings, proxy_count, forwarded_for, expected_address
):
    settings.PROXY_COUNT = proxy_count
    assert (
        get_client_address(rf.get("/", headers={"X-Forwarded-For": forwarded_for}))
        == expected_address
    )


@pytest.mark.parametrize(
    ("headers", "expected_logged_in"),
    [
        ({"Sec-Fetch-Mode": "navigate", "Sec-Fetch-User": "?1"}, True),
        ({}, True),
        ({"HX-Request": "true"}, False),
        ({"Sec-Fetch-Mode": "navigate"}, False),
    ],
)
def test_idle_timeout_is_reset_only_by_user_requests(
    doctor_user, clock, headers, expected_logged_in
):
    client = post_login("dev").client
    clock.shift(20 * SECONDS_PER_MINUTE)
    assert client.get("/account", headers=headers).status_code == 200
    clock.shift(20 * SECONDS_PER_MINUTE)
    assert is_logged_in(client) == expected_logged_in
    assert ("user.timed_out" in list_audit_actions()) != expected_logged_in


@pytest.mark.slow
def test_session_active_expires_after_absolute_timeout(doctor_user, clock):
    client, login_states = post_login("dev").client, []
    for _ in range(29):
        clock.shift(25 * SECONDS_PER_MINUTE)
        login_states.append(is_logged_in(client))
    assert login_states == [True] * 28 + [False]


def test_htmx_request_unauthenticated_gets_full_page_redirect(client):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/users?page=2"}
    response = client.get("/audit", headers=headers)
    assert (response.status_code, response.content) == (401, b"")
    assert response["HX-Redirect"] == "/sign-in?next=/users%3Fpage%3D2"


def test_change_password_requires_current_and_logs_out_other_sessions(doctor_user):
    current_client, other_client = (
        create_logged_in_client(doctor_user),
        create_logged_in_client(doctor_user),
    )
    new_password_data = {"password1": "a new long phrase", "password2": "a new long phrase"}
    assert (
        "password"
        in current_client.post("/account", {"password": "wrong", **new_password_data})
        .context["form"]
        .errors
    )
    current_client.post("/account", {"password": PASSWORD, **new_password_data})
    assert (is_logged_in(current_client), is_logged_in(other_client)) == (True, False)
    assert is_logged_in(post_login("dev", "a new long phrase", Client()).client)
