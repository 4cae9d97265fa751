import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import time_machine
from django.db import connection

from tests.support.login import (
    add_totp_device,
    compute_totp_from_page,
    is_logged_in,
    list_audit_actions,
    post_login,
)
from tests.support.users import PASSWORD, create_logged_in_client

CODE_URL = "/sign-in/code"


def test_enrolment_valid_code_logs_out_other_sessions(doctor_user):
    current_client, other_client = (
        create_logged_in_client(doctor_user),
        create_logged_in_client(doctor_user),
    )
    page = current_client.get("/account/second-factor")
    assert current_client.post("/account/second-factor", {"code": "no"}).context["form"].errors
    assert is_logged_in(post_login("dev").client)
    current_client.post("/account/second-factor", {"code": compute_totp_from_page(page)})
    assert (is_logged_in(current_client), is_logged_in(other_client)) == (True, False)
    assert not is_logged_in(post_login("dev").client)


def test_totp_code_reused_is_rejected(doctor_user):
    code = add_totp_device(doctor_user)()
    first_client, second_client = post_login("dev").client, post_login("dev").client
    first_client.post(CODE_URL, {"code": f"{code[:3]} {code[3:]}"})
    second_client.post(CODE_URL, {"code": code})
    assert (is_logged_in(first_client), is_logged_in(second_client)) == (True, False)


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_totp_code_concurrent_posts_log_in_once(doctor_user):
    code = add_totp_device(doctor_user)()

    def post_code(client):
        status = client.post(CODE_URL, {"code": code}).status_code
        connection.close()
        return status

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(post_code, [post_login("dev").client for _ in range(3)])) == [
            200,
            200,
            302,
        ]


def test_totp_invalid_codes_double_delay_across_sessions(doctor_user):
    get_totp_code = add_totp_device(doctor_user)
    with time_machine.travel(time.time(), tick=False) as clock:
        for delay_seconds in (0, 1, 2, 4):
            clock.shift(delay_seconds)
            post_login("dev").client.post(CODE_URL, {"code": "no"})
        client = post_login("dev").client
        assert "Try again in 8 s" in client.post(CODE_URL, {"code": get_totp_code()}).text
        clock.shift(8)
        assert client.post(CODE_URL, {"code": get_totp_code()}).url == "/"
    assert list_audit_actions().count("second_factor.failed") == 4


def test_pending_login_after_timeout_or_reset_is_invalid(doctor_user, logged_in_admin):
    get_totp_code, client = add_totp_device(doctor_user), post_login("dev").client
    with time_machine.travel(time.time() + 601):
        assert client.post(CODE_URL, {"code": get_totp_code()}).url.startswith("/sign-in?")
    logged_in_admin.post(f"/users/{doctor_user.id}/reset-password")
    assert client.post(CODE_URL, {"code": get_totp_code()}).url.startswith("/sign-in?")


def test_second_factor_required_forces_enrolment(doctor_user, admin_user, logged_in_admin):
    add_totp_device(admin_user)
    client = create_logged_in_client(doctor_user)
    logged_in_admin.post("/users/second-factor", {"required": "yes"})
    assert (is_logged_in(logged_in_admin), is_logged_in(client)) == (True, False)
    page = post_login("dev", client=client, follow=True)
    assert not is_logged_in(client)
    client.post(CODE_URL, {"code": compute_totp_from_page(page)})
    assert is_logged_in(client)
    assert "requires" in client.post("/account/second-factor/remove", {"password": PASSWORD}).text


def test_remove_second_factor_requires_password(doctor_user):
    add_totp_device(doctor_user)
    client = create_logged_in_client(doctor_user)
    client.post("/account/second-factor/remove", {"password": "wrong"})
    assert not is_logged_in(post_login("dev").client)
    client.post("/account/second-factor/remove", {"password": PASSWORD})
    assert is_logged_in(post_login("dev").client)


def test_reset_second_factor_removes_device_and_sessions(doctor_user, logged_in_admin):
    add_totp_device(doctor_user)
    existing_client = create_logged_in_client(doctor_user)
    logged_in_admin.post(f"/users/{doctor_user.id}/reset-second-factor")
    assert not is_logged_in(existing_client)
    assert is_logged_in(post_login("dev").client)
