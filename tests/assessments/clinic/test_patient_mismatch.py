"""Detection of one record number used for two different patients."""

import datetime

import pytest
import time_machine
from django.utils import timezone

from assessments.clinic.services.visits import correct_visit
from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from diagnosis_site.audit.models import AuditEntry
from patients.exceptions import PatientMismatchError
from patients.models import Revision, Visit
from patients.services.patients import add_patient

API = "/api/v1"
WOMAN_25 = {"age": 25, "sex": "female"}
MAN_70 = {"age": 70, "sex": "male"}


def get_error_codes(body):
    return [error["code"] for error in body.get("errors", [])]


def test_api_mismatch_returns_409_with_red_flag_until_confirmed(create_api_client, make_assessment):
    client = create_api_client("integration")
    make_assessment("0001", **WOMAN_25)
    body = {"disease": "heart", "patient": "0001", "answers": MAN_70 | {"acute_chest_pain": True}}

    response = client.post(f"{API}/assessments", body)
    assert (response.status_code, get_error_codes(response.json())) == (409, ["patient_mismatch"])
    assert response.json()["band"] == "urgent"
    assert "female" not in response.text
    assert "female" in create_api_client("doctor").post(f"{API}/assessments", body).text
    assert client.post(f"{API}/assessments", body | {"confirm_patient": "no"}).status_code == 400
    assert Visit.objects.count() == 1

    assert client.post(f"{API}/assessments", body | {"confirm_patient": True}).status_code == 201
    assert client.post(f"{API}/assessments", body).status_code == 201
    assert AuditEntry.objects.filter(action="patient.identity_confirmed").count() == 1


@pytest.mark.parametrize(
    ("years_later", "answers", "is_mismatch"),
    [
        (0, {"age": 28}, False),
        (0, {"age": 29}, True),
        (0, {"age": 21}, True),
        (0, {"sex": "male"}, True),
        (0, {"age": None, "sex": None}, False),
        (10, {"age": 35}, False),
        (10, {"age": 25}, True),
    ],
)
def test_assess_compares_sex_and_age_at_each_visit(
    make_assessment, years_later, answers, is_mismatch
):
    with time_machine.travel(timezone.now() - datetime.timedelta(days=365 * years_later)):
        make_assessment("0001", **WOMAN_25)
        make_assessment("0001", age=None, sex=None)
    if is_mismatch:
        with pytest.raises(PatientMismatchError):
            make_assessment("0001", **WOMAN_25 | answers)
    else:
        make_assessment("0001", **WOMAN_25 | answers)
    assert Visit.objects.count() == (2 if is_mismatch else 3)


def test_assess_age_against_birth_date_raises_mismatch(make_assessment, doctor):
    birth_date = datetime.date(timezone.localdate().year - 25, 1, 1)
    add_patient(user=doctor, record_number="0001", birth_date=birth_date)
    with pytest.raises(PatientMismatchError):
        make_assessment("0001", age=70)
    assert make_assessment("0001", age=25)


def test_batch_mismatch_rejects_only_its_row(create_api_client):
    rows = [
        {"patient": "0001", "answers": WOMAN_25},
        {"patient": "0002", "answers": {"age": -1}},
        {"patient": "0001", "answers": MAN_70},
        {"patient": "0003", "answers": MAN_70 | {"acute_chest_pain": True}},
    ]
    response = create_api_client("doctor").post(
        f"{API}/assessments/batch", {"disease": "heart", "rows": rows}
    )
    results = response.json()["results"]
    assert ["id" in result for result in results] == [True, False, False, True]
    assert get_error_codes(results[2]) == ["patient_mismatch"]
    last = Assessment.objects.get(id=results[3]["id"])
    assert (last.visit.patient.record_number, last.result["band"]) == ("0003", "urgent")


def test_create_or_move_visit_validates_patient_demographics(create_api_client, make_assessment):
    client, visit = create_api_client("doctor"), make_assessment("0002", **MAN_70).visit
    make_assessment("0001", **WOMAN_25)
    requests = {
        f"{API}/records": {"disease": "tb", "answers": MAN_70, "patient": "0001"},
        f"{API}/records/{visit.id}/revisions": {"answers": MAN_70, "patient": "0001", "revises": 1},
    }
    for url, body in requests.items():
        assert get_error_codes(client.post(url, body).json()) == ["patient_mismatch"]
    assert Revision.objects.count() == 2
    for url, body in requests.items():
        assert client.post(url, body | {"confirm_patient": True}).status_code == 201


def test_assess_ignores_replaced_and_withdrawn_answers(make_assessment, doctor, make_import):
    visit = make_assessment("0001", **MAN_70).visit
    correct_visit(
        user=doctor, visit_id=visit.id, assessment_input=AssessmentInput(WOMAN_25), revises=1
    )
    origin = make_import("withdrawn")
    Revision.objects.create(visit=visit, number=3, answers=MAN_70, origin=origin, created_by=doctor)
    with pytest.raises(PatientMismatchError):
        make_assessment("0001", **MAN_70)
    assert make_assessment("0001", **WOMAN_25)


def test_merge_page_with_contradicting_patients_warns(make_assessment, admin_client):
    url = f"/patients/{make_assessment('0001', **WOMAN_25).visit.patient_id}/merge"
    make_assessment("0002", **MAN_70)
    make_assessment("0003", **WOMAN_25)
    page = admin_client.post(url, {"duplicate": "0002"})
    assert page.context["mismatch"] == ("female, about 25 years old", "male, about 70 years old")
    assert admin_client.post(url, {"duplicate": "0003"}).context["mismatch"] is None
