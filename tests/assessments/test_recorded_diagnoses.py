"""Answers that omit a lasting diagnosis of the patient's record, on every way of assessing."""

import datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from assessments.clinic.services.visits import create_visit, record_outcome
from assessments.forms import build_form_data
from assessments.history import load_recorded_diagnoses
from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.replay import replay_assessment
from assessments.screening.models import QueueEntry
from assessments.services import create_assessments
from diagnosis_site.accounts.models import User
from diseases import get_disease
from patients.models import Patient, Revision, Visit
from patients.services.visits import OutcomeInput
from tests.assessments.integrations import builders
from tests.assessments.views.support import HIV_TERMS, extract_handout
from tests.support.patients import BASELINE_ANSWERS
from tests.support.screening import TYPICAL_ANSWERS, build_screening_data
from tests.support.site import parse_hidden_fields
from tests.support.users import create_logged_in_client, create_user

pytestmark = pytest.mark.slow

API = "/api/v1"
NUMBER = "00731"  # that of `builders.build_patient`
LOW_TB = BASELINE_ANSWERS["tb"]
TB = get_disease("tb")


@pytest.fixture
def hiv_assessment(make_assessment):
    return make_assessment(NUMBER, hiv=True)


def list_counted_fields(result):
    notes = result["notes"]
    return [note["parameters"]["field"] for note in notes if note["code"] == "recorded_diagnosis"]


def load_diagnoses():
    patient_id = Patient.objects.get().id
    return load_recorded_diagnoses(User.objects.get_command_line_user(), [patient_id])[patient_id]


def test_api_counts_omitted_diagnosis_until_it_is_confirmed(
    create_api_client, doctor_client, hiv_assessment
):
    client = create_api_client("doctor")
    body = {"disease": "tb", "patient": NUMBER, "answers": LOW_TB}
    for answer in (False, None):
        result = client.post(f"{API}/assessments", body | {"answers": LOW_TB | {"hiv": answer}})
        assert (result.status_code, result.json()["band"]) == (201, "high")
        assert list_counted_fields(result.json()) == ["hiv"]
    assessment = Assessment.objects.latest("id")
    assert replay_assessment(assessment)["result"] == "same"
    handout = extract_handout(doctor_client.get(reverse("handout", args=[assessment.id])))
    assert not HIV_TERMS.search(handout)
    assert "earlier visit" not in handout

    assert client.post(f"{API}/assessments", body | {"confirm_history": 1}).status_code == 400
    for confirmation in ({"confirm_history": True}, {}):
        result = client.post(f"{API}/assessments", body | confirmation).json()
        assert (result["band"], list_counted_fields(result)) == ("low", [])


def test_integration_is_not_told_diagnoses_that_others_recorded(create_api_client, hiv_assessment):
    client, patient = create_api_client("integration"), builders.build_patient(60, "female")
    body = {"patient": NUMBER, "answers": LOW_TB}
    request = builders.build_hook_request(patient, builders.build_diagnosis("49727002"))  # cough
    cards = client.post("/cds-services/tb", request).json()["cards"]
    assert "high" not in [card["extension"]["pretest"]["band"] for card in cards]
    result = client.post(f"{API}/assessments", body | {"disease": "tb"}).json()
    assert (result["band"], list_counted_fields(result)) == ("low", [])
    screening = client.post(f"{API}/screenings", body).json()
    assert list_counted_fields(screening["results"]["tb"]) == []
    assert load_diagnoses() == {"hiv"}


def test_integration_counts_and_retracts_its_own_diagnosis(create_api_client):
    client, other = (create_api_client("integration", name) for name in ("first", "second"))
    url, body = f"{API}/assessments", {"disease": "tb", "patient": NUMBER, "answers": LOW_TB}
    client.post(url, body | {"answers": LOW_TB | {"hiv": True}})
    assert list_counted_fields(other.post(url, body).json()) == []
    assert list_counted_fields(client.post(url, body).json()) == ["hiv"]
    assert load_diagnoses() == {"hiv"}
    client.post(url, body | {"confirm_history": True})
    assert load_diagnoses() == set()


def test_integration_yes_ends_with_clinicians_no(create_api_client):
    client, doctor = create_api_client("integration"), create_api_client("doctor")
    url, body = f"{API}/assessments", {"disease": "tb", "patient": NUMBER, "answers": LOW_TB}
    client.post(url, body | {"answers": LOW_TB | {"hiv": True}})
    doctor.post(url, body | {"confirm_history": True})
    assert list_counted_fields(client.post(url, body).json()) == []
    assert load_diagnoses() == set()


def test_integration_outcome_keeps_clinicians_diagnosis(create_api_client):
    client, doctor = create_api_client("integration"), create_api_client("doctor")
    body = {"disease": "diabetes", "patient": NUMBER, "answers": {"age": 50, "sex": "male"}}
    url = f"{API}/assessments/{client.post(f'{API}/assessments', body).json()['id']}/outcome"
    assert doctor.post(url, {"outcome": True}).status_code == 201
    assert client.post(url, {"outcome": False}).status_code == 201
    assert "known_diabetes" in load_diagnoses()
    assert doctor.post(url, {"outcome": False, "test": "HbA1c"}).status_code == 201
    assert load_diagnoses() == set()


def test_integration_screening_omits_clinicians_correction(create_api_client):
    client, doctor = create_api_client("integration"), create_api_client("doctor")
    screening = client.post(f"{API}/screenings", {"patient": NUMBER, "answers": LOW_TB}).json()
    visit_id = Assessment.objects.get(disease="tb").visit_id
    correction = {"answers": LOW_TB | {"hiv": True}, "revises": 1}
    assert doctor.post(f"{API}/records/{visit_id}/revisions", correction).status_code == 201
    url = f"{API}/screenings/{screening['id']}"
    assert client.get(url).json() == screening | {"outdated": ["tb"]}
    assert doctor.get(url).json()["results"]["tb"]["band"] == "high"


def test_history_takes_antiretroviral_treatment_as_hiv(make_assessment):
    make_assessment(NUMBER, hiv=None, on_art=True)
    assert load_diagnoses() == {"hiv"}


def test_history_keeps_diagnosis_after_imported_no(doctor, make_import, hiv_assessment):
    later_input = AssessmentInput({"hiv": False}, NUMBER)
    date = hiv_assessment.visit.date
    create_visit(user=doctor, disease=TB, assessment_input=later_input, date=date, site="")
    assert load_diagnoses() == set()
    Revision.objects.exclude(visit=hiv_assessment.visit_id).update(origin=make_import("committed"))
    assert load_diagnoses() == {"hiv"}


def test_batch_counts_diagnoses_of_record_and_of_earlier_rows(create_api_client, hiv_assessment):
    rows = [
        {"patient": NUMBER, "answers": {"age": "invalid"}},
        {"patient": NUMBER, "answers": LOW_TB | {"sex": "male"}},
        {"patient": "new", "answers": LOW_TB},
        {"patient": NUMBER, "answers": LOW_TB},
        {"patient": "new", "answers": LOW_TB | {"hiv": True}},
        {"answers": LOW_TB},
        {"patient": "new", "answers": LOW_TB},
    ]
    client = create_api_client("doctor")
    response = client.post(f"{API}/assessments/batch", {"disease": "tb", "rows": rows})
    results = response.json()["results"]
    assert ["errors" in result for result in results] == [True, True] + [False] * 5
    assert [(result["band"], list_counted_fields(result)) for result in results[2:]] == [
        ("low", []),
        ("high", ["hiv"]),
        ("high", []),
        ("low", []),
        ("high", ["hiv"]),
    ]


@pytest.mark.parametrize(
    ("record_numbers", "expected_count"),
    [([""], 0), (["new"], 0), ([NUMBER], 1), ([NUMBER, "other", "new", NUMBER], 1)],
)
def test_create_assessments_reads_history_once_and_only_for_known_patients(
    doctor, make_assessment, hiv_assessment, record_numbers, expected_count
):
    make_assessment("other", hiv=True)
    inputs = [AssessmentInput(LOW_TB, number) for number in record_numbers]
    with CaptureQueriesContext(connection) as queries:
        create_assessments(user=doctor, disease=TB, inputs=inputs)
    assert sum("screening" in query["sql"] for query in queries) == expected_count


def test_api_screening_counts_diabetes_for_every_disease(create_api_client, make_assessment):
    make_assessment(NUMBER, "heart", age=54, sex="male", diabetes=True)
    answers = TYPICAL_ANSWERS | {"diabetes": False, "vomiting_or_drowsy": True}
    body = {"patient": NUMBER, "answers": answers}
    screening = create_api_client("doctor").post(f"{API}/screenings", body).json()
    assert screening["band"] == "urgent"
    assert {key: list_counted_fields(result) for key, result in screening["results"].items()} == {
        "diabetes": ["known_diabetes"],
        "heart": ["diabetes"],
        "tb": ["diabetes"],
    }


def test_fhir_and_cds_hooks_count_omitted_diagnosis(create_api_client, hiv_assessment):
    client, patient = create_api_client("doctor"), builders.build_patient(60, "female")
    bundle = builders.build_bundle(patient, builders.build_response(TB, **LOW_TB))
    parameters = builders.post_assess_operation(client, "tb", bundle)
    assert builders.get_band(parameters) == "high"
    assert list_counted_fields(Assessment.objects.latest("id").result) == ["hiv"]

    request = builders.build_hook_request(patient, builders.build_diagnosis("49727002"))  # cough
    [card] = client.post("/cds-services/tb", request).json()["cards"]
    assert card["extension"]["pretest"]["band"] == "high"

    client.post("/fhir/Questionnaire/tb/$assess?confirm_history=true", bundle)
    assert Assessment.objects.latest("id").result["band"] == "low"


def test_intake_form_rejects_omitted_diagnosis_until_it_is_confirmed(doctor_client, hiv_assessment):
    url, data = reverse("intake", args=[TB]), build_form_data(LOW_TB) | {"patient": NUMBER}
    response = doctor_client.post(url, data | {"confirm_history": "another number"})
    assert response.context["form"].has_error("hiv", "omitted_diagnosis")
    assert f'name="confirm_history" value="{NUMBER}"' in response.text
    assert Visit.objects.count() == 1
    assert doctor_client.post(url, data | {"confirm_history": NUMBER}).status_code == 302
    assert Assessment.objects.latest("id").result["band"] == "low"


def test_preview_counts_diagnoses_that_the_lookup_found(doctor_client, hiv_assessment):
    data = build_form_data(LOW_TB) | {"patient": NUMBER}
    without_script = doctor_client.post(reverse("intake", args=[TB]), data | {"preview": ""})
    data |= parse_hidden_fields(doctor_client.post(reverse("look-up", args=[TB]), data).text)
    for response in (without_script, doctor_client.post(reverse("preview", args=[TB]), data)):
        result = response.context["preview"].result
        assert (result["band"], list_counted_fields(result)) == ("high", ["hiv"])
    previews = doctor_client.post(reverse("screen-preview"), data).context["previews"]
    assert list_counted_fields(previews[0].result) == ["hiv"]


def test_hand_over_rejects_omitted_diagnosis_unless_urgent(make_assessment):
    make_assessment(NUMBER, age=54, sex="male", hiv=True)
    client = create_logged_in_client(create_user("nurse", "nurse"))
    response = client.post("/screen", build_screening_data(NUMBER))
    assert set(response.context["form"].errors) == {"hiv"}
    assert not QueueEntry.objects.exists()
    client.post("/screen", build_screening_data(NUMBER, danger_signs=True))
    assert QueueEntry.objects.get().is_urgent


def test_correction_is_compared_only_with_earlier_visits(
    doctor_client, make_assessment, hiv_assessment
):
    def post_correction(assessment, revises=1, **changes):
        data = build_form_data(LOW_TB | changes) | {"revises": revises}
        return doctor_client.post(reverse("record-correct", args=[assessment.visit_id]), data)

    second, anonymous = make_assessment(NUMBER, hiv=True), make_assessment()
    for response in (post_correction(second), post_correction(anonymous, patient=NUMBER)):
        assert response.context["form"].has_error("hiv", "omitted_diagnosis")
    assert post_correction(second, confirm_history="(unchanged)").status_code == 302
    assert post_correction(second, revises=2, age=61).status_code == 302  # `hiv` is unchanged
    assert post_correction(hiv_assessment).status_code == 302


def test_api_correction_counts_omitted_diagnosis(
    create_api_client, make_assessment, hiv_assessment
):
    url = f"{API}/records/{make_assessment(NUMBER).visit_id}/revisions"
    client, body = create_api_client("doctor"), {"answers": LOW_TB | {"age": 61}, "revises": 1}
    assert client.post(url, body).status_code == 201
    assert list_counted_fields(Assessment.objects.latest("id").result) == ["hiv"]
    client.post(url, body | {"revises": 2, "confirm_history": True})
    assert Assessment.objects.latest("id").result["band"] == "low"


def test_screening_correction_is_compared_with_earlier_screening(doctor_client):
    for nonce in "12":
        url = doctor_client.post("/screen", build_screening_data(hiv=True) | {"nonce": nonce}).url
    response = doctor_client.post(f"{url}/correct", build_screening_data() | {"revises": 3})
    assert set(response.context["form"].errors) == {"hiv"}


def test_history_takes_one_screening_test_as_no_diagnosis(doctor_client):
    doctor_client.post("/screen", build_screening_data(hba1c=6.8))
    assert load_diagnoses() == {"diabetes", "hypertension"}


@pytest.mark.parametrize(
    ("disease_key", "changes", "expected_names"),
    [
        ("diabetes", {}, {"known_diabetes", "diabetes"}),
        ("diabetes", {"pregnant": True}, set()),
        ("heart", {}, {"known_cad", "cardiovascular_disease"}),
        ("tb", {}, set()),
    ],
)
def test_history_includes_current_positive_outcome(
    doctor, make_assessment, disease_key, changes, expected_names
):
    visit_id = make_assessment(NUMBER, disease_key, **changes).visit_id
    record_outcome(user=doctor, visit_id=visit_id, finding=OutcomeInput(result=True))
    assert load_diagnoses() == expected_names
    record_outcome(user=doctor, visit_id=visit_id, finding=OutcomeInput(result=False))
    assert load_diagnoses() == set()


def test_history_ignores_older_and_withdrawn_visits(doctor, make_import, hiv_assessment):
    older_input, date = AssessmentInput({"hiv": False}, NUMBER), datetime.date(2020, 1, 1)
    create_visit(user=doctor, disease=TB, assessment_input=older_input, date=date, site="")
    assert load_diagnoses() == {"hiv"}
    Visit.objects.filter(id=hiv_assessment.visit_id).update(origin=make_import("withdrawn"))
    assert load_diagnoses() == set()
