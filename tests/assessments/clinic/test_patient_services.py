"""Merging, exporting and erasing patients."""

import pytest
from django.core.files.base import ContentFile
from django.utils import timezone

from assessments.clinic.services.patients import erase_patient
from assessments.integrations.models import Prefill
from assessments.models import Assessment
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.exceptions import ConflictError
from diagnosis_site.jobs.runner import run_jobs_inline
from diseases import get_disease
from models_registry.models import Dataset
from models_registry.selectors import get_active_version
from models_registry.services.activation import activate_version
from models_registry.services.training import start_training
from models_registry.training.settings import TrainingSettings
from patients.imports.services import start_import
from patients.models import Patient, Visit
from patients.selectors import search_patients
from patients.services.patients import add_patient, merge_patients
from tests.assessments.monitoring.simulation import simulate_clinic

API = "/api/v1"
NAME, NUMBER, DUPLICATE, REASON = "Zofia Wrzesniewska", "KQ-90417", "KQ-90471", "Lives at Mill Lane"


@pytest.fixture
def patient(create_api_client, admin, admin_client, make_assessment):
    """A patient with rows in every data store. An unrelated patient is created too."""
    client, key = create_api_client("doctor"), {"Idempotency-Key": "one"}
    created = client.post(f"{API}/patients", {"record_number": NUMBER, "name": NAME}, headers=key)
    patient_id, first = created.json()["id"], make_assessment(DUPLICATE)
    make_assessment("unrelated")
    admin_client.post(first.get_absolute_url(), {"agrees": "no", "reason": REASON})
    client.post(f"{API}/records/{first.visit_id}/revisions", {"answers": {"age": 9}, "revises": 1})
    client.post(f"{API}/assessments/{first.id}/outcome", {"outcome": True})
    client.post(f"{API}/patients/search", {"text": NAME}, headers={"Idempotency-Key": "two"})
    merge_data = {"duplicate": DUPLICATE, "confirmed": first.visit.patient_id}
    admin_client.post(f"/patients/{patient_id}/merge", merge_data)
    admin_client.post(f"/patients/{patient_id}/edit", {"record_number": NUMBER, "name": NAME})
    Prefill.objects.create(record_number=NUMBER, answers={}, notes=[], expires_at=timezone.now())
    rows = f"patient,date,age,sex,cough,fever\n{NUMBER},{timezone.localdate()},10,male,yes,no\n"
    with run_jobs_inline():
        start_import(
            user=admin, disease=get_disease("tb"), file=ContentFile(rows.encode(), "a.csv")
        )
    return Patient.objects.get(id=patient_id)


def test_merge_patients_in_chain_resolves_duplicates_to_target(
    admin, make_assessment, doctor_client
):
    first, second, third = (make_assessment(number).visit.patient for number in ("A", "B", "C"))
    named = add_patient(user=admin, record_number="D", name="Ada")
    for target, duplicate in [(third, named), (second, third), (first, second)]:
        merge_patients(user=admin, keep_id=target.id, duplicate_id=duplicate.id)
    make_assessment("C")
    assert [visit.patient for visit in Visit.objects.all()] == [first] * 4
    assert [(match.id, match.name) for match in search_patients("d", 5)] == [(first.id, "Ada")]
    assert doctor_client.get(f"/patients/{third.id}").url == f"/patients/{first.id}"
    with pytest.raises(ConflictError):
        merge_patients(user=admin, keep_id=second.id, duplicate_id=first.id)


def test_export_patient_contains_all_own_rows_and_no_others(
    patient, admin_client, create_api_client
):
    response = admin_client.post(f"/patients/{patient.id}/export")
    export = response.json()
    sizes = {"patients": 2, "records": 1, "revisions": 2, "assessments": 2, "outcomes": 1}
    assert {table: len(export[table]) for table in sizes} == sizes
    assert export["opinions"][0]["reason"] == REASON
    assert export["audit_trail"][-1]["action"] == "patient.exported"
    assert "unrelated" not in response.text
    assert (
        create_api_client("admin").get(f"{API}/patients/{patient.id}/export").json().keys()
        == export.keys()
    )


def test_erase_page_confirmed_reports_counts(transactional_db, patient, admin_client):
    url = f"/patients/{patient.id}/erase"
    admin_client.post(url, {"record_number": "unrelated"})
    assert Patient.objects.filter(id=patient.id).exists()

    with run_jobs_inline():
        summary = admin_client.post(url, {"record_number": NUMBER}).context["summary"]
    assert (summary.duplicates, summary.records, summary.assessments, summary.outcomes) == (
        1,
        1,
        2,
        1,
    )
    assert Assessment.objects.get().visit.patient.record_number == "unrelated"
    assert AuditEntry.objects.filter(action="patient.erased", patient=patient.id).exists()


@pytest.mark.slow
def test_hidden_patient_is_readable_by_admin_only(
    make_assessment, make_import, create_api_client, admin_client, doctor_client
):
    visit, origin = make_assessment(NUMBER).visit, make_import("withdrawn")
    Patient.objects.update(origin=origin)
    Visit.objects.update(origin=origin)
    page_url, search = f"/patients/{visit.patient_id}", {"text": NUMBER}
    assert doctor_client.get(page_url).status_code == 404
    assert not doctor_client.post("/patients", search).context["matches"]
    assert (
        create_api_client("doctor").post(f"{API}/patients/search", search).json()["results"] == []
    )

    assert page_url in admin_client.post("/patients", search).text
    assert admin_client.get(page_url).context["is_hidden"]
    matches = create_api_client("admin").post(f"{API}/patients/search", search).json()
    assert matches["hidden"] == [match["id"] for match in matches["results"]] != []
    assert len(admin_client.post(f"{page_url}/export").json()["records"]) == 1
    admin_client.post(f"{page_url}/erase", {"record_number": NUMBER})
    assert Patient.objects.count() == Visit.objects.count() == 0


@pytest.mark.slow
def test_erase_patient_in_active_model_destroys_model(transactional_db, admin):
    simulate_clinic(admin, "tb", 200, seed=1)
    starter, settings = (
        get_active_version("tb"),
        TrainingSettings(methods=["knn"], folds=2, repeats=1),
    )
    with run_jobs_inline():
        run = start_training(user=admin, disease=get_disease("tb"), settings=settings)
    version = run.versions.get()
    activate_version(user=admin, version=version, reason="To be erased", override=True)
    with run_jobs_inline():
        summary = erase_patient(user=admin, patient_id=Patient.objects.first().id)
    assert summary.destroyed_models == [str(version)]
    assert get_active_version("tb") == starter
    assert Dataset.objects.get().reduced_at


def test_merge_export_and_erase_as_doctor_return_403(
    create_api_client, make_assessment, doctor_client
):
    patient_id, client = make_assessment("A1").visit.patient_id, create_api_client("doctor")
    responses = [
        doctor_client.post(f"/patients/{patient_id}/{verb}")
        for verb in ("merge", "export", "erase")
    ]
    url = f"{API}/patients/{patient_id}"
    responses += [client.post(f"{url}/merge"), client.get(f"{url}/export"), client.delete(url)]
    assert {response.status_code for response in responses} == {403}
    assert create_api_client("admin").delete(url).json()["records"] == 1
    assert client.get(url).status_code == 404
