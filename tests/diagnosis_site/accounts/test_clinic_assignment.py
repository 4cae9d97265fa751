from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from diagnosis_site.accounts.models import Token, User
from diagnosis_site.accounts.services.tokens import authenticate_token
from diagnosis_site.clinics.models import Clinic
from tests.support.login import extract_secret, list_audit_actions
from tests.support.users import create_logged_in_client


def issue_token_by_command(*clinic_keys, role="doctor"):
    options = [f"--clinic={key}" for key in clinic_keys]
    return call_command("token", "lab", f"--role={role}", *options, stdout=StringIO())


def list_token_clinics(secret):
    return [clinic.key for clinic in authenticate_token(secret).user.clinic_scope.permitted_clinics]


def test_token_command_same_name_keeps_clinics_apart(db):
    earlier_secret = issue_token_by_command()
    Clinic.objects.create(key="north", name="North")
    key_sets = [["north"], ["main", "north"], ["main"], ["north"]]
    secrets = [issue_token_by_command(*keys) for keys in key_sets]
    assert list(map(list_token_clinics, [earlier_secret, *secrets])) == [["main"], *key_sets]
    assert Token.objects.values("user").distinct().count() == 3


@pytest.mark.parametrize(
    ("role", "keys", "expected_actions"),
    [("doctor", ["north", "x"], ["clinic.refused"]), ("doctor", [], []), ("admin", ["north"], [])],
)
def test_token_command_invalid_clinics_issues_nothing(second_clinic, role, keys, expected_actions):
    with pytest.raises(CommandError):
        issue_token_by_command(*keys, role=role)
    assert not Token.objects.exists()
    assert list_audit_actions() == expected_actions


def test_token_page_assigns_clinics(logged_in_admin, second_clinic):
    data = {"name": "lab", "role": "analyst", "days": 1, "clinics": "north"}
    assert list_token_clinics(extract_secret(logged_in_admin.post("/tokens", data))) == ["north"]


def test_account_pages_with_one_clinic_show_none(logged_in_admin):
    logged_in_admin.post("/users", {"username": "nia", "role": "nurse"})
    nurse = User.objects.get(username="nia")
    assert nurse.clinics.count() == 1
    for path in ("/users", f"/users/{nurse.id}", "/tokens"):
        main = logged_in_admin.get(path).text.partition("<main")[2].partition("</main>")[0]
        assert "clinic" not in main.lower()


def test_edit_user_changes_apply_at_once(logged_in_admin, doctor_user, second_clinic):
    client = create_logged_in_client(doctor_user)
    logged_in_admin.post(f"/users/{doctor_user.id}", {"role": "nurse", "clinics": "north"})
    assert list_audit_actions() == ["user.made_nurse", "user.clinics_changed"]
    assert client.get("/patients").context["current_clinic"] == second_clinic
    assert client.get("/assess/tb").status_code == 403


def test_add_user_unknown_clinic_is_rejected_and_audited(logged_in_admin, second_clinic):
    data = {"username": "nia", "role": "nurse", "clinics": ["north", "nowhere"]}
    assert logged_in_admin.post("/users", data).context["form"].has_error("clinics")
    assert not User.objects.filter(username="nia").exists()
    assert list_audit_actions() == ["clinic.refused"]
