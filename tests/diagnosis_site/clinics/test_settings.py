"""Adding and editing clinics, their time zones and units, and the set-up list."""

import re
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from assessments.clinic_settings.setup import list_pending_setup
from assessments.models import Assessment
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.clinics.models import Clinic
from tests.diagnosis_site.clinics.support import ANSWERS, add_patient, get_error, post_assessment
from tests.support.users import create_user

UNIT_FORM_DATA = {
    "height_unit": "cm",
    "weight_unit": "lb",
    "crp_unit": "mg/L",
    "waist_unit": "cm",
    "fasting_glucose_unit": "mmol/L",
    "hba1c_unit": "%",
    "cholesterol_unit": "mg/dL",
}
# 25 hours apart, so their dates always differ.
EARLY_ZONE, LATE_ZONE = "Pacific/Pago_Pago", "Pacific/Kiritimati"


def get_selected_unit(page, name):
    options = re.search(rf'name="{name}_unit".*?</select>', page.text, re.DOTALL)[0]
    return re.search(r'value="([^"]+)"[^>]* selected', options)[1]


def get_pending_steps(admin):
    return {clinic.key: [step.key for step in steps] for clinic, steps in list_pending_setup(admin)}


def test_clinic_api_create_and_patch_stores_and_audits(create_api_client):
    api = create_api_client("admin")
    response = api.post("/api/v1/clinics", {"key": "east", "name": " East "})
    assert (response.status_code, response.json()["name"]) == (201, "East")
    changes = {
        "time_zone": "Asia/Kolkata",
        "language": "hi",
        "default_units": {"weight": "lb"},
        "shares_numbering_with": "main",
    }
    assert api.patch(response["Location"], changes).json().items() >= changes.items()
    assert api.get(response["Location"]).json().items() >= changes.items()
    separated = api.patch(response["Location"], {"shares_numbering_with": None}).json()
    assert (separated["shares_numbering_with"], separated["language"]) == (None, "hi")
    assert [row["key"] for row in api.get("/api/v1/clinics").json()["results"]] == ["east", "main"]
    actions = set(AuditEntry.objects.values_list("action", flat=True))
    assert actions >= {"clinic.created", "clinic.changed"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"key": "main"}, (409, "key", "duplicate")),
        ({"name": "MAIN CLINIC"}, (409, "name", "duplicate")),
        ({"key": "East side"}, (400, "key", "invalid")),
        ({"name": "x" * 101}, (400, "name", "invalid")),
        ({"time_zone": "Africa"}, (400, "time_zone", "invalid_choice")),
        ({"language": "xx"}, (400, "language", "invalid_choice")),
        ({"default_units": {"weight": "cm"}}, (400, "default_units", "invalid_choice")),
        ({"default_units": {"age": "years"}}, (400, "default_units", "unknown_field")),
        ({"shares_numbering_with": "west"}, (400, "shares_numbering_with", "unknown_clinic")),
    ],
)
def test_create_clinic_invalid_value_stores_nothing(create_api_client, changes, expected):
    body = {"key": "east", "name": "East"} | changes
    assert get_error(create_api_client("admin").post("/api/v1/clinics", body)) == expected
    assert Clinic.objects.count() == 1


def test_clinic_api_for_member_hides_other_clinics(create_clinic_api):
    api = create_clinic_api("doctor", "north")
    assert [row["key"] for row in api.get("/api/v1/clinics").json()["results"]] == ["north"]
    assert api.get("/api/v1/clinics/main").status_code == 404
    assert api.patch("/api/v1/clinics/north", {"name": "Mine"}).status_code == 403


def test_update_clinic_rejected_numbering_keeps_other_settings(create_clinic_api):
    api = create_clinic_api("admin")
    for key in ("main", "north"):
        add_patient(api, clinic=key)
    response = api.patch("/api/v1/clinics/north", {"name": "N", "shares_numbering_with": "main"})
    assert get_error(response) == (409, "shares_numbering_with", "number_collision")
    assert Clinic.objects.get(key="north").name == "North clinic"


def test_audit_page_with_one_clinic_omits_the_word_clinic(admin_client):
    assert admin_client.post("/settings", UNIT_FORM_DATA).status_code == 302
    response = admin_client.get("/audit")
    assert "clinic.changed" in [row.entry.action for row in response.context["rows"]]
    assert not re.search(r"\bclinics?\b", re.sub(r"<[^>]*>", " ", response.text), re.IGNORECASE)


def test_settings_page_with_one_clinic_mentions_only_adding_a_second(admin_client):
    text = re.sub(r"<[^>]*>", " ", admin_client.get("/settings").text)
    assert re.findall(r"\w+ clinics?\b", text, re.IGNORECASE) == ["second clinic"]
    body = UNIT_FORM_DATA | {"first_clinic_name": "Town", "name": "East", "key": "east"}
    assert admin_client.post("/clinics/new", body | {"key": "main"}).status_code == 200
    assert Clinic.objects.get().name == "Main clinic"
    assert admin_client.post("/clinics/new", body).status_code == 302
    assert [clinic.name for clinic in Clinic.objects.order_by("id")] == ["Town", "East"]
    admin_client.post("/settings?clinic=east", UNIT_FORM_DATA | {"name": "East", "language": "fr"})
    assert [clinic.language for clinic in Clinic.objects.order_by("id")] == ["", "fr"]
    assert admin_client.get("/settings?clinic=west").status_code == 404


def test_default_units_preselect_empty_inputs_and_never_convert_a_number(
    admin_client, create_api_client
):
    api, answers = create_api_client("doctor"), ANSWERS | {"fasting_glucose": 110}
    before = post_assessment(api, answers=answers).json()
    assert admin_client.post("/settings", UNIT_FORM_DATA).status_code == 302
    after = post_assessment(api, answers=answers).json()
    assert after | {"id": None} == before | {"id": None}
    for url in ("/assess/diabetes", "/screen"):
        assert get_selected_unit(admin_client.get(url), "weight") == "lb"
    what_if = admin_client.get(f"/assessments/{after['id']}/what-if")
    assert get_selected_unit(what_if, "fasting_glucose") == "mg/dL"
    assert get_selected_unit(what_if, "random_glucose") == "mmol/L"


def test_time_zone_decides_visit_dates_validation_and_page_times(
    create_clinic_api, log_in_member, second_clinic
):
    Clinic.objects.filter(key="main").update(time_zone=EARLY_ZONE)
    Clinic.objects.filter(key="north").update(time_zone=LATE_ZONE)
    api, statuses = create_clinic_api("doctor", "main", "north"), {}
    late_date = timezone.localdate(timezone=ZoneInfo(LATE_ZONE))
    for key, zone in (("main", EARLY_ZONE), ("north", LATE_ZONE)):
        assessment = Assessment.objects.get(id=post_assessment(api, clinic=key).json()["id"])
        local_time = assessment.created_at.astimezone(ZoneInfo(zone))
        assert assessment.visit.date == local_time.date()
        outcome = {"outcome": False, "date": late_date}
        statuses[key] = api.post(
            f"/api/v1/records/{assessment.visit_id}/outcome", outcome
        ).status_code
    assert statuses == {"main": 400, "north": 201}
    page = log_in_member("doctor", second_clinic).get(assessment.get_absolute_url())
    assert f"{local_time:%H:%M}" in page.text


def test_setup_list_after_each_step_is_done_or_confirmed_disappears(admin, admin_client):
    assert get_pending_steps(admin) == {"main": ["prevalence", "units", "tests", "users"]}
    assert 'data-code="setup"' in admin_client.get("/").text
    policy = {"intermediate_from": 5, "high_from": 20, "prevalence": 4, "reason": "Audit"}
    assert admin_client.post("/models/tb/policy?setup", policy).url == "/"
    admin_client.post("/settings", UNIT_FORM_DATA)
    doctor = create_user("doctor", "doctor")
    assert get_pending_steps(admin) == {"main": ["tests"]}
    assert list_pending_setup(doctor) == []
    for step in ("unknown", "tests"):
        admin_client.post("/settings/confirm", {"step": step})
    assert Clinic.objects.get().confirmed_setup == ["tests"]
    assert 'data-code="setup"' not in admin_client.get("/").text


def test_setup_list_with_two_clinics_tracks_each(admin, admin_client, doctor, create_api_client):
    api = create_api_client("admin")
    api.post("/api/v1/clinics", {"key": "east", "name": "East"})
    admin_client.post("/settings/confirm?clinic=east", {"step": "prevalence"})
    assert get_pending_steps(User.objects.get(id=admin.id)) == {
        "main": ["prevalence", "units", "tests"],
        "east": ["units", "tests", "users"],
    }
    assert api.get("/api/v1/policies/tb?clinic=east").json()["is_prevalence_assumed"]


def test_audit_entries_about_a_clinic_name_it(create_clinic_api, admin_client):
    api, doctor_api = create_clinic_api("admin"), create_clinic_api("doctor", "main")
    for partner_key in ("main", None):
        clinic = api.patch("/api/v1/clinics/north", {"shares_numbering_with": partner_key}).json()
    api.patch("/api/v1/policies/tb?clinic=north", {"prevalence": 0.2, "reason": "Audit"})
    for key in ("north", "unknown"):
        doctor_api.get(f"/api/v1/assessments?clinic={key}")
    query = f"?subject={clinic['audit_subject']}"
    assert [entry["action"] for entry in api.get(f"/api/v1/audit{query}").json()["results"]] == [
        *("clinic.refused", "policy.set", "clinic.changed", "clinic.numbering_separated"),
        *("clinic.changed", "clinic.numbering_shared"),
    ]
    rows = admin_client.get("/audit?action=clinic.refused").context["rows"]
    assert [row.subject_name for row in rows] == ["", "North clinic"]


def test_page_for_another_clinic_keeps_the_working_clinic_in_the_switcher(log_in_member):
    client = log_in_member("admin")
    for path in ("/settings", "/models/tb/policy", "/monitoring/tb"):
        response = client.get(f"{path}?clinic=north")
        assert response.context["current_clinic"].key == "north"
        assert "<strong>Main clinic</strong></summary>" in response.text


def test_account_page_with_one_clinic_does_not_mention_clinics(doctor_client):
    assert "the clinic" not in doctor_client.get("/account").text
