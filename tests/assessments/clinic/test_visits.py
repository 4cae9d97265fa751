import datetime
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import time_machine
from django.db import connection

from assessments.clinic.selectors.previous_answers import get_previous_answers
from assessments.clinic.services.visits import correct_visit, record_outcome
from assessments.forms import build_form_data
from assessments.inputs import AssessmentInput
from assessments.models import Assessment, Opinion
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.exceptions import ConflictError, ServiceError
from diseases import get_disease
from patients.models import Outcome, Patient, Revision, Visit
from patients.services.patients import add_patient, edit_patient
from patients.services.visits import OutcomeInput
from tests.support.patients import BASELINE_ANSWERS


def build_tb_form_data(**changes):
    return build_form_data(BASELINE_ANSWERS["tb"] | changes)


def test_correct_visit_keeps_original_and_links_to_new_result(make_assessment, doctor_client):
    first = make_assessment("A1")
    for _ in range(2):  # a double click
        response = doctor_client.post(
            f"/records/{first.visit_id}/correct", build_tb_form_data(hiv=True, revises=1)
        )
    original, newer = Assessment.objects.order_by("id")
    assert (original.result, original.revision.answers) == (first.result, BASELINE_ANSWERS["tb"])
    assert (newer.revision.number, newer.result["band"]) == (2, "high")
    assert response.url == newer.get_absolute_url()
    assert response.url in doctor_client.get(original.get_absolute_url()).text
    assert "since been corrected" in doctor_client.get(f"/assessments/{first.id}/handout").text
    assert "since been corrected" not in doctor_client.get(response.url).text


def test_correct_visit_with_stale_revision_renders_merged_form(
    make_assessment, doctor_client, admin_client
):
    url = f"/records/{make_assessment('A1').visit_id}/correct"
    admin_client.post(url, build_tb_form_data(fever=True, revises=1))
    page = doctor_client.post(url, build_tb_form_data(age=61, hiv=None, revises=1))
    assert page.context["conflict"]["saved_changes"]
    assert Revision.objects.count() == 2
    form = page.context["form"]
    assert [form[name].value() for name in ("fever", "age", "hiv")] == ["yes", "61", None]
    assert page.context["revises"] == 2


@pytest.mark.slow
def test_correct_visit_concurrently_stores_one_revision(transactional_db, make_assessment, doctor):
    visit = make_assessment("A1").visit_id

    def correct_age(age):
        try:
            assessment_input = AssessmentInput(BASELINE_ANSWERS["tb"] | {"age": age})
            return correct_visit(
                user=doctor, visit_id=visit, assessment_input=assessment_input, revises=1
            )
        except ConflictError:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        [stored] = filter(None, pool.map(correct_age, range(30, 34)))
    assert Revision.objects.current().get() == stored.revision


def test_correct_visit_after_withdrawn_import_skips_its_revision_numbers(
    make_assessment, doctor, make_import
):
    visit, origin = make_assessment("A1").visit, make_import("withdrawn")
    Revision.objects.create(visit=visit, number=2, answers={}, origin=origin, created_by=doctor)
    newer = correct_visit(
        user=doctor, visit_id=visit.id, assessment_input=AssessmentInput({"age": 5}), revises=1
    )
    assert newer.revision.number == 3


def test_correct_visit_with_other_record_number_moves_visit(make_assessment, doctor, doctor_client):
    wrong_patient = add_patient(
        user=doctor, record_number="A1", birth_date=datetime.date(2001, 1, 1)
    )
    first = make_assessment("A1", confirm_patient=True)
    assert "Is this the right patient?" in doctor_client.get(first.get_absolute_url()).text
    doctor_client.post(
        f"/records/{first.visit_id}/correct", build_tb_form_data(patient="A2", revises=1)
    )
    assert Visit.objects.get().patient.record_number == "A2"
    assert AuditEntry.objects.get(action="record.moved_away").patient == wrong_patient.id


def test_what_if_matches_real_assessment_and_stores_nothing(make_assessment, doctor_client):
    url = f"/assessments/{make_assessment('A1').id}/what-if"
    page = doctor_client.post(url, build_tb_form_data(weight_loss=True))
    assert "not stored" in page.text
    assert Assessment.objects.count() == Revision.objects.count() == 1
    assert page.context["after"].result == make_assessment(weight_loss=True).result
    rejected = doctor_client.post(url, build_tb_form_data(age=400, danger_signs=True)).text
    assert "not plausible" in rejected
    assert "Urgent" in rejected


def test_create_opinion_disagreeing_without_reason_is_rejected(make_assessment, doctor_client):
    url = make_assessment("A1").get_absolute_url()
    assert list(
        doctor_client.post(url, {"agrees": "no", "reason": " "}).context["form"].errors
    ) == ["reason"]
    assert not Opinion.objects.exists()
    doctor_client.post(url, {"agrees": "no", "reason": "Looks unwell"})
    assert "Looks unwell" in doctor_client.get(url).text


@time_machine.travel("2026-03-01 20:00 +0000")
def test_record_outcome_with_future_date_in_site_time_zone_is_rejected(
    make_assessment, doctor, settings
):
    visit, finding = (
        make_assessment().visit_id,
        OutcomeInput(result=True, date=datetime.date(2026, 3, 2)),
    )
    with pytest.raises(ServiceError) as rejected:
        record_outcome(user=doctor, visit_id=visit, finding=finding)
    assert [error[:2] for error in rejected.value.errors] == [("date", "future_date")]
    settings.TIME_ZONE = "Asia/Kolkata"
    assert record_outcome(user=doctor, visit_id=visit, finding=finding).date == finding.date


def test_record_outcome_with_stale_number_conflicts_until_resubmitted(
    make_assessment, doctor_client, admin_client
):
    url = f"/records/{make_assessment('A1').visit_id}/outcome"
    admin_client.post(url, {"outcome": "yes", "status": "confirmed", "revises": 0})
    form_data = {"outcome": "no", "status": "confirmed", "test": "Culture", "revises": 0}
    page = doctor_client.post(url, form_data)
    assert "Someone else changed" in page.text
    assert Outcome.objects.get().result is True
    doctor_client.post(url, form_data | {"revises": page.context["form"]["revises"].value()})
    assert Outcome.objects.current().get().summary == "Negative, confirmed"


def read_inputs(page):
    """Return the values that a browser would submit from the inputs of `page`."""
    tags = re.findall(r"<input [^>]*>", page.text)
    attributes = [dict(re.findall(r'([\w-]+)="([^"]*)"', tag)) for tag in tags]
    return {tag["name"]: tag.get("value", "") for tag in attributes if "name" in tag}


def test_edit_patient_after_conflict_keeps_both_changes(doctor, doctor_client):
    patient = add_patient(user=doctor, record_number="A1")
    url = f"/patients/{patient.id}/edit"
    initial_data = read_inputs(doctor_client.get(url))
    edit_patient(user=doctor, patient_id=patient.id, changes={"name": "Ada", "record_number": "A2"})

    invalid_page = doctor_client.post(url, initial_data | {"birth_date": "2999-01-01"})
    conflict_page = doctor_client.post(
        url, read_inputs(invalid_page) | {"birth_date": "1970-02-03"}
    )
    assert conflict_page.context["unsaved_changes"] == [("Date of birth", "Blank", "3 Feb 1970")]
    assert Patient.objects.get().birth_date is None

    assert doctor_client.post(url, read_inputs(conflict_page)).status_code == 302
    details = Patient.objects.values_list("record_number", "name", "birth_date").get()
    assert details == ("A2", "Ada", datetime.date(1970, 2, 3))


@pytest.mark.parametrize(
    ("days_before_visit", "status", "expected_codes"),
    [
        (30, "confirmed", []),
        (31, "confirmed", ["outcome_before_visit"]),
        (3650, "confirmed", ["outcome_before_visit"]),
        (0, "lost", ["result_without_diagnosis"]),
        (0, "indeterminate", ["result_without_diagnosis"]),
    ],
)
def test_record_outcome_with_implausible_values_requires_confirmation(
    create_api_client, make_assessment, days_before_visit, status, expected_codes
):
    client, visit = create_api_client("doctor"), make_assessment("A1").visit
    date = visit.date - datetime.timedelta(days_before_visit)
    url, body = f"/api/v1/records/{visit.id}/outcome", {"outcome": True, "date": date}
    response = client.post(url, body | {"status": status})
    assert [error["code"] for error in response.json().get("errors", [])] == expected_codes
    assert response.status_code == (409 if expected_codes else 201)
    assert Outcome.objects.exists() == (not expected_codes)
    assert client.post(url, body | {"status": status, "confirm_outcome": True}).status_code == 201


def test_outcome_form_confirmation_with_changed_values_is_ignored(make_assessment, doctor_client):
    url = f"/records/{make_assessment('A1').visit_id}/outcome"
    form_data = {"outcome": "yes", "status": "confirmed", "date": "2001-01-01", "revises": 0}
    form_data["confirm_outcome"] = read_inputs(doctor_client.post(url, form_data))[
        "confirm_outcome"
    ]
    assert doctor_client.post(url, form_data | {"date": "2002-01-01"}).status_code == 200
    assert not Outcome.objects.exists()
    assert doctor_client.post(url, form_data).status_code == 302


def test_previous_answers_are_latest_per_field_and_not_prefilled(
    make_assessment, doctor, doctor_client
):
    with time_machine.travel("2025-06-01 12:00 +0000"):
        make_assessment("A1", ever_smoked=True, fever=True)
    patient = make_assessment("A1", "heart", confirm_patient=True, diabetes=True).visit.patient
    previous_answers = get_previous_answers(doctor, patient, get_disease("tb"))
    assert (previous_answers["fever"].value, previous_answers["fever"].date) == (
        "yes",
        datetime.date(2025, 6, 1),
    )
    assert (previous_answers["age"].value, previous_answers["diabetes"].value) == ("35", "yes")
    page = doctor_client.get(f"/assess/tb?patient={patient.id}")
    assert "1 Jun 2025" in page.text
    assert [field.name for field in page.context["form"] if field.value()] == ["patient"]


def test_handout_icon_array_matches_frequency(make_assessment, doctor_client):
    assessment = make_assessment(hiv=True, weight_loss=True)
    page = doctor_client.get(f"/assessments/{assessment.id}/handout").text
    assert page.count("<use ") == 100
    assert assessment.result["frequency"] == f"about {page.count('affected')} in 100"
    urgent = doctor_client.get(f"/assessments/{make_assessment(danger_signs=True).id}/handout").text
    assert "<use " not in urgent
    assert "This is urgent" in urgent
