"""Creating assessments through the form and the API."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command
from django.db import connection

from assessments.models import Assessment
from diagnosis_site.audit.models import AuditEntry
from diseases import list_disease_keys
from patients.models import Patient, Visit
from tests.support.patients import BASELINE_ANSWERS
from tests.support.users import create_logged_in_client


def convert_to_form_data(answers):
    return {
        k: {True: "yes", False: "no"}[v] if isinstance(v, bool) else v for k, v in answers.items()
    }


def submit_form(client, key, **changes):
    return client.post(
        f"/assess/{key}", {"nonce": "n", **convert_to_form_data(BASELINE_ANSWERS[key] | changes)}
    )


def post_assessment(client, key, patient=None, **changes):
    body = {"disease": key, "answers": BASELINE_ANSWERS[key] | changes, "patient": patient}
    return client.post("/api/v1/assessments", json.dumps(body), content_type="application/json")


@pytest.mark.parametrize("key", list_disease_keys())
def test_assessment_by_form_api_and_command_is_equal(
    key, doctor_client, create_api_client, tmp_path, capsys
):
    submit_form(doctor_client, key)
    by_form = Assessment.objects.get().result
    by_api = post_assessment(create_api_client("doctor"), key).json()
    assert by_api == {"id": by_api["id"], **by_form}

    answers = convert_to_form_data(BASELINE_ANSWERS[key])
    (tmp_path / "one.csv").write_text(
        f"{','.join(answers)}\n{','.join(map(str, answers.values()))}\n"
    )
    call_command("score", key, str(tmp_path / "one.csv"))
    [row] = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert float(row["probability"]) == pytest.approx(by_form["probability"], abs=1e-6)
    assert (row["band"], row["next_step"]) == (by_form["band"], by_form["next_step"])
    assert Assessment.objects.count() == 2


def test_intake_with_units_stores_answers_as_entered(doctor, doctor_client):
    submit_form(
        doctor_client,
        "diabetes",
        patient=" 007 ",
        fasting_glucose="5,4",
        fasting_glucose_unit="mmol/L",
    )
    stored = Assessment.objects.get()
    assert stored.revision.answers["fasting_glucose"] == {"value": 5.4, "unit": "mmol/L"}
    assert stored.visit.patient.record_number == "007"
    assert (stored.created_by, stored.model_version.is_starter) == (doctor, True)
    assert stored.probability == stored.result["probability"]


def test_assess_with_leading_zeros_in_record_number_keeps_patients_distinct(create_api_client):
    for number in ("00123", "123", "00123", None):
        assert post_assessment(create_api_client("doctor"), "tb", number).status_code == 201
    assert sorted(Patient.objects.values_list("record_number", flat=True)) == ["00123", "123"]
    assert Visit.objects.filter(patient__record_number="00123").count() == 2


def test_intake_and_result_page_write_patient_audit_entries(doctor, doctor_client):
    doctor_client.get(submit_form(doctor_client, "tb", patient="A1").url)
    entries = AuditEntry.objects.filter(patient=Patient.objects.get().id, user=doctor)
    actions = set(entries.values_list("action", flat=True))
    assert actions >= {"patient.created", "assessment.created", "assessment.viewed"}


def test_intake_resubmitted_stores_again_only_if_changed(doctor_client):
    first, second = submit_form(doctor_client, "tb"), submit_form(doctor_client, "tb")
    changed = submit_form(doctor_client, "tb", fever=True)
    assert first.url == second.url != changed.url
    assert Assessment.objects.count() == Visit.objects.count() == 2


@pytest.mark.django_db(transaction=True)
@pytest.mark.slow
def test_intake_submitted_concurrently_stores_one_assessment(doctor):
    def submit_in_thread(client):
        try:
            return submit_form(client, "tb", patient="new").url
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert (
            len(
                set(pool.map(submit_in_thread, [create_logged_in_client(doctor) for _ in range(4)]))
            )
            == 1
        )
    assert Assessment.objects.count() == Visit.objects.count() == Patient.objects.count() == 1


@pytest.mark.parametrize("text", ["abc", "nan", "inf", "1e2", "1 200", "350", "<b>"])
def test_intake_with_invalid_number_keeps_input_and_stores_nothing(doctor_client, text):
    form = submit_form(doctor_client, "tb", age=text, patient="P9").context["form"]
    assert list(form.errors) == ["age"]
    assert (form["age"].value(), form["cough"].value()) == (text, "yes")
    assert not Visit.objects.exists()
    assert not Patient.objects.exists()


@pytest.mark.parametrize(
    "changes", [{"age": float("nan")}, {"age": "old"}, {"wight": 3}, {"fasting_glucose": 7.8}]
)
def test_assess_with_invalid_field_reports_it_and_stores_nothing(create_api_client, changes):
    response = post_assessment(create_api_client("doctor"), "diabetes", "P9", **changes)
    assert (response.status_code, response["Content-Type"]) == (400, "application/problem+json")
    assert [error["field"] for error in response.json()["errors"]] == list(changes)
    assert "band" not in response.json()
    assert not Patient.objects.exists()


def test_assess_with_other_errors_still_reports_red_flag(create_api_client, doctor_client):
    problem = post_assessment(
        create_api_client("doctor"), "heart", "x" * 99, acute_chest_pain=True, age=-3
    ).json()
    assert (problem["status"], problem["band"]) == (400, "urgent")
    assert "ECG within 10 minutes" in problem["next_step"]
    assert (
        "ECG within 10 minutes"
        in submit_form(doctor_client, "heart", acute_chest_pain=True, age="?").text
    )


def test_get_assessment_as_other_integration_returns_404(create_api_client):
    url = post_assessment(create_api_client("integration", "ward"), "tb")["Location"]
    readers = [
        create_api_client("integration", "ward"),
        create_api_client("doctor"),
        create_api_client("integration", "lab"),
    ]
    assert [reader.get(url).status_code for reader in readers] == [200, 200, 404]


@pytest.mark.parametrize("key", list_disease_keys())
def test_replay_after_stored_result_changes_reports_different(create_api_client, key):
    client = create_api_client("admin")
    result = post_assessment(client, key).json()
    url = f"/api/v1/assessments/{result['id']}/replay"
    assert client.get(url).json()["result"] == "same"
    Assessment.objects.update(result=result | {"probability": result["probability"] + 0.001})
    assert client.get(url).json()["result"] == "different"
