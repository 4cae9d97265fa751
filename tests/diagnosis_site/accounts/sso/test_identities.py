import pytest

from diagnosis_site.accounts.models import ExternalIdentity, LoginPolicy, User
from diagnosis_site.accounts.services.first_admin import get_first_admin_path
from diagnosis_site.accounts.services.users import deactivate_user
from diagnosis_site.accounts.sso.claims import parse_claims
from tests.support.login import (
    add_totp_device,
    compute_totp_from_page,
    is_logged_in,
    list_audit_actions,
    post_login,
)
from tests.support.oidc import ignore_provider_deprecations

pytestmark = [pytest.mark.slow, ignore_provider_deprecations]


def get_linked_user(subject="s-1"):
    return User.objects.get(identities__subject=subject)


def list_clinic_keys():
    return sorted(get_linked_user().clinics.values_list("key", flat=True))


def assert_rejected(response, code):
    assert (response.status_code, response.context["error"].code) == (403, code)
    assert not is_logged_in(response.client)
    assert list_audit_actions()[-1] == f"sign_in.refused_{code}"


@pytest.mark.parametrize(
    ("claim_name", "claims", "expected_role"),
    [
        ("role", {"role": "Doctor"}, "doctor"),
        ("role", {"role": "nurse, admin"}, "admin"),
        ("role", {"role": ["offline_access", "analyst", "nurse"]}, "nurse"),
        ("role", {"role": ["Ward admin", "integration", {"admin": True}]}, ""),
        ("role", {"roles": ["admin"]}, None),
        ("access.roles", {"access": {"roles": ["nurse"]}}, "nurse"),
        ("access.roles", {"access": "admin"}, None),
        ("https://a.example/role", {"https://a.example/role": "nurse"}, "nurse"),
    ],
)
def test_parse_claims_each_shape_gives_role(settings, claim_name, claims, expected_role):
    settings.OIDC_ROLE_CLAIM = claim_name
    assert parse_claims({"sub": "s"} | claims).role == expected_role


def test_sso_matching_username_creates_separate_account(provider, admin_user):
    provider.log_in(preferred_username="ADA", email="ada", pretest_role="nurse")
    admin_user.refresh_from_db()
    assert get_linked_user() != admin_user
    assert admin_user.is_admin
    assert not get_linked_user().has_usable_password()


def test_sso_subject_of_other_issuer_creates_separate_account(provider, admin_user):
    ExternalIdentity.objects.create(user=admin_user, issuer="https://old.example", subject="s-1")
    assert_rejected(provider.log_in(), "no_role")


def test_sso_claims_are_refreshed_at_each_login(provider, second_clinic):
    provider.log_in(pretest_role="doctor", pretest_clinics=["main", "north"])
    assert list_clinic_keys() == ["main", "north"]
    assert is_logged_in(provider.log_in(pretest_role="nurse", pretest_clinics="north").client)
    assert (get_linked_user().role, list_clinic_keys()) == ("nurse", ["north"])
    assert_rejected(provider.log_in(pretest_role="nurse"), "no_clinic")


@pytest.mark.parametrize("claims", [{}, {"pretest_role": []}, {"pretest_role": "porter"}])
def test_sso_removed_role_ends_every_session(provider, claims):
    earlier_client = provider.log_in(pretest_role="doctor").client
    assert_rejected(provider.log_in(**claims), "no_role")
    assert earlier_client.get("/account").status_code == 302
    assert_rejected(provider.log_in(**claims), "no_role")


def test_sso_without_claims_uses_role_that_admin_granted(provider, logged_in_admin):
    assert_rejected(provider.log_in(), "no_role")
    logged_in_admin.post(f"/users/{get_linked_user().id}", {"role": "nurse"})
    assert is_logged_in(provider.log_in().client)


def test_sso_unknown_clinic_is_rejected(provider):
    response = provider.log_in(pretest_role="doctor", pretest_clinics=["main", "nowhere"])
    assert_rejected(response, "unknown_clinic")


def test_sso_deactivated_user_stays_out(provider, admin_user, logged_in_admin):
    provider.log_in(pretest_role="doctor")
    deactivate_user(user=admin_user, account=get_linked_user())
    logged_in_admin.post(f"/users/{get_linked_user().id}/unlink")
    assert_rejected(provider.log_in(pretest_role="admin"), "switched_off")
    assert get_linked_user().role == "doctor"


def test_sso_last_admin_keeps_role_until_another_exists(provider):
    client = provider.log_in(pretest_role="admin").client
    client.post(f"/users/{get_linked_user().id}/unlink")
    assert_rejected(provider.log_in(pretest_role="doctor"), "last_admin")
    assert get_linked_user().is_admin
    assert not is_logged_in(client)
    provider.log_in("s-2", pretest_role="admin")
    provider.log_in(pretest_role="doctor")
    assert get_linked_user().role == "doctor"


def test_sso_new_account_keeps_first_admin_link_valid(provider):
    path = get_first_admin_path()
    provider.log_in()
    assert get_first_admin_path() == path


def test_link_user_logs_in_existing_account(provider, logged_in_admin, admin_user, doctor_user):
    logged_in_admin.post(f"/users/{doctor_user.id}/link", {"subject": "s-1"})
    client = provider.log_in().client
    assert client.get("/account").context["user"] == doctor_user
    assert is_logged_in(post_login("dev").client)
    response = logged_in_admin.post(f"/users/{admin_user.id}/link", {"subject": "s-1"})
    assert response.context["form"].has_error("subject")
    assert "s-1" in logged_in_admin.get(f"/users/{doctor_user.id}").text
    logged_in_admin.post(f"/users/{doctor_user.id}/unlink")
    assert not is_logged_in(client)
    assert {"user.linked", "user.unlinked"} <= set(list_audit_actions())


def test_password_login_after_role_removal_is_rejected(provider, logged_in_admin, doctor_user):
    logged_in_admin.post(f"/users/{doctor_user.id}/link", {"subject": "s-1"})
    provider.log_in(pretest_role=[])
    assert_rejected(post_login("dev"), "no_role")


@pytest.mark.parametrize("is_enrolled", [True, False])
def test_sso_second_factor_applies(provider, is_enrolled):
    provider.log_in(pretest_role="nurse")
    get_code = add_totp_device(get_linked_user()) if is_enrolled else None
    LoginPolicy.objects.update(requires_second_factor=not is_enrolled)
    response = provider.log_in(next_url="/patients", pretest_role="nurse")
    client, code_url = response.client, response["Location"]
    assert not is_logged_in(client)
    code = get_code() if is_enrolled else compute_totp_from_page(client.get(code_url))
    assert client.post(code_url, {"code": code})["Location"] == "/patients"
