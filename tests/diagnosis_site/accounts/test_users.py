import time
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from threading import Barrier

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client

from diagnosis_site.accounts.models import Token, User
from diagnosis_site.accounts.services.tokens import authenticate_token
from diagnosis_site.accounts.services.users import deactivate_user
from diagnosis_site.exceptions import ConflictError
from tests.support.login import (
    add_totp_device,
    extract_secret,
    is_logged_in,
    list_audit_actions,
    post_login,
)
from tests.support.users import create_logged_in_client, create_user

NEW_PASSWORD_DATA = {"password1": "a new long phrase", "password2": "a new long phrase"}


def test_add_user_with_password_can_log_in(logged_in_admin):
    logged_in_admin.post(
        "/users", {"username": "Bo", "name": "<b>O'Neil</b>", "role": "doctor", **NEW_PASSWORD_DATA}
    )
    assert "&lt;b&gt;O&#x27;Neil" in logged_in_admin.get("/users").text
    assert is_logged_in(post_login("bo", NEW_PASSWORD_DATA["password1"]).client)
    duplicate_response = logged_in_admin.post("/users", {"username": "BO", "role": "admin"})
    assert list(duplicate_response.context["form"].errors) == ["username"]


def test_password_link_is_single_use_and_expires(logged_in_admin, client):
    link = extract_secret(logged_in_admin.post("/users", {"username": "bo", "role": "doctor"}))
    with time_machine.travel(time.time() + 73 * 3600):
        assert client.get(link).status_code == 404
    client.post(link, NEW_PASSWORD_DATA)
    assert is_logged_in(client)
    assert Client().post(link, NEW_PASSWORD_DATA).status_code == 404
    assert list_audit_actions() == ["user.added_as_doctor", "password.changed", "user.signed_in"]


def test_reset_password_invalidates_sessions_and_links_but_keeps_totp(
    doctor_user, logged_in_admin, client
):
    add_totp_device(doctor_user)
    session = create_logged_in_client(doctor_user)
    first, second = (
        extract_secret(logged_in_admin.post(f"/users/{doctor_user.id}/reset-password"))
        for _ in "12"
    )
    assert not is_logged_in(session)
    assert post_login("dev").context["form"].errors
    assert client.get(first).status_code == 404
    assert client.post(second, NEW_PASSWORD_DATA).url.startswith("/sign-in/code")
    assert not is_logged_in(client)


def test_password_command_unlocks_admin_and_prints_link(admin_user, client):
    add_totp_device(admin_user)
    for _ in range(5):
        post_login("ada", "wrong")
    call_command("password", "ADA", "--second-factor", stdout=(stdout := StringIO()))
    client.post(stdout.getvalue().strip().removeprefix("http://127.0.0.1:8000"), NEW_PASSWORD_DATA)
    assert is_logged_in(client)
    with pytest.raises(CommandError, match="Nobody"):
        call_command("password", User.objects.get_command_line_user().username)


def test_update_user_role_applies_to_next_request(doctor_user, logged_in_admin):
    client = create_logged_in_client(doctor_user)
    for role, expected_status in (("admin", 200), ("doctor", 403)):
        logged_in_admin.post(f"/users/{doctor_user.id}", {"name": "", "role": role})
        assert client.get("/users").status_code == expected_status
    assert list_audit_actions() == ["user.made_admin", "user.made_doctor"]


def test_activate_user_restores_no_session_or_link(doctor_user, logged_in_admin):
    client = create_logged_in_client(doctor_user)
    link = extract_secret(logged_in_admin.post("/users", {"username": "bo", "role": "doctor"}))
    for action, expected_logged_in in (("switch-off", False), ("switch-on", True)):
        for account in User.objects.filter(role="doctor"):
            logged_in_admin.post(f"/users/{account.id}/{action}")
        assert is_logged_in(post_login("dev").client) == expected_logged_in
    assert not is_logged_in(client)
    assert Client().get(link).status_code == 404


def test_last_admin_cannot_be_demoted_or_deactivated(admin_user, logged_in_admin):
    User.objects.get_command_line_user()
    logged_in_admin.post("/users", {"username": "invited", "role": "admin"})
    assert "last admin" in logged_in_admin.post(f"/users/{admin_user.id}", {"role": "doctor"}).text
    assert (
        "last admin" in logged_in_admin.post(f"/users/{admin_user.id}/switch-off", follow=True).text
    )
    assert (
        "account page"
        in logged_in_admin.post(f"/users/{admin_user.id}/reset-password", follow=True).text
    )
    create_user("bo", "admin")
    assert logged_in_admin.post(f"/users/{admin_user.id}", {"role": "doctor"}).url == "/"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_deactivate_user_concurrent_admins_keep_one_active(admin_user):
    other_admin, barrier = create_user("bo", "admin"), Barrier(2)

    def try_deactivate_user(user, other):
        barrier.wait()
        try:
            deactivate_user(user=user, account=other)
        except ConflictError:
            return "conflict"
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert (
            list(
                pool.map(try_deactivate_user, (admin_user, other_admin), (other_admin, admin_user))
            ).count("conflict")
            == 1
        )
    assert User.objects.filter_active_admins().count() == 1


def test_token_is_shown_once_and_valid_until_expired_or_revoked(logged_in_admin):
    secret = extract_secret(
        logged_in_admin.post("/tokens", {"name": "EHR", "role": "integration", "days": 30})
    )
    assert "Never" in logged_in_admin.get("/tokens").text
    token = authenticate_token(secret)
    assert token.user.role == "integration"
    page = logged_in_admin.get("/tokens").text
    assert "Never" not in page
    assert secret not in page + str(list(Token.objects.values()))
    with time_machine.travel(time.time() + 31 * 86400):
        assert authenticate_token(secret) is None
    logged_in_admin.post(f"/tokens/{token.id}/revoke")
    assert authenticate_token(secret) is None
    assert list_audit_actions() == ["token.issued", "token.revoked"]
