"""The screening form, its results, and their consistency after corrections."""

import json
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from django.urls import reverse

from assessments.clinic.services.patients import erase_patient, export_patient
from assessments.clinic.services.visits import correct_visit
from assessments.forms import build_form_data
from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.screening.models import QueueEntry, Screening, ScreeningVisit
from assessments.screening.scoring import SCREENING_NOTE_CODES
from assessments.screening.services import screenings
from patients.models import Patient, Revision, Visit
from patients.services.patients import add_patient, merge_patients
from tests.assessments.views.support import HIV_TERMS, extract_handout, extract_text
from tests.support.screening import build_screening_data
from tests.support.site import parse_hidden_fields

pytestmark = pytest.mark.slow


@pytest.fixture
def screening_url(doctor_client):
    return doctor_client.post("/screen", build_screening_data()).url


def correct_record(user, disease_key, patient="", **changes):
    revision = Revision.objects.current().get(visit__disease=disease_key)
    correct_visit(
        user=user,
        visit_id=revision.visit_id,
        assessment_input=AssessmentInput(revision.answers | changes, patient),
        revises=revision.number,
    )


def get_state(client, url):
    return client.get(url).context["state"]


def test_form_asks_each_question_once(doctor_client):
    page = doctor_client.get("/screen").text
    for name in ("age", "ever_smoked", "weight_loss", "known_diabetes", "hba1c", "cd4"):
        assert page.count(f'data-field="{name}"') == 1
    assert 'data-field="diabetes"' not in page


def test_repeated_post_stores_one_screening_and_the_phone(doctor_client):
    data = build_screening_data() | {"nonce": "n", "phone": "0772 123456"}
    assert len({doctor_client.post("/screen", data).url for _ in range(2)}) == 1
    assert Assessment.objects.count() == 3
    assert Patient.objects.get().phone == "0772 123456"


def test_amending_post_revises_the_same_screening(doctor_client, screening_url):
    data = build_screening_data(fever=True) | {"amends": screening_url}
    assert doctor_client.post("/screen", data).url == screening_url
    assert Revision.objects.current().get(visit__disease="tb").answers["fever"] is True
    assert (Visit.objects.count(), Revision.objects.count()) == (3, 4)


def test_handout_and_note_cover_every_result(doctor_client):
    url = doctor_client.post("/screen", build_screening_data(hiv=True, cd4=90)).url
    presenter = doctor_client.get(url).context["screening"]
    handout = extract_handout(doctor_client.get(f"{url}/handout"))
    assert not HIV_TERMS.search(handout)
    for part in presenter.parts:
        assert part.presenter.next_step.text in presenter.chart_note
        assert all(advice in handout for advice in part.handout.advice)
    assert presenter.chart_note.count("Age: 54") == handout.count("Age: 54") == 1


def test_handout_does_not_list_unconfirmed_diabetes_as_an_answer(doctor_client):
    url = doctor_client.post("/screen", build_screening_data(hba1c=7)).url
    answers = doctor_client.get(f"{url}/handout").context["screening"].handout_answers
    assert ("Known diabetes", "No") in answers
    assert ("Known diabetes", "Yes") not in answers


@pytest.mark.parametrize("changes", [{"age": "5x"}, {"phone": "call me"}, {"chest_pain": False}])
def test_invalid_form_shows_red_flag(doctor_client, changes):
    response = doctor_client.post("/screen", build_screening_data(danger_signs=True, **changes))
    assert response.context["form"].errors
    assert 'red-flag" role="alert"' in response.text
    assert not Screening.objects.exists()


def test_outage_shows_red_flag_and_keeps_answers(doctor_client, monkeypatch):
    monkeypatch.setattr(screenings, "identify_patients", Mock(side_effect=OperationalError))
    doctor_client.raise_request_exception = False
    data = parse_hidden_fields(doctor_client.get("/screen").text)
    response = doctor_client.post("/screen", data | build_screening_data(random_glucose=450))
    assert response.status_code == 503
    assert 'red-flag" role="alert"' in response.text
    assert 'value="450"' in response.text


def test_correction_form_offers_no_stable_answers(doctor_client, screening_url):
    assert doctor_client.post("/screen/look-up", {"patient": "00123"}).context["stable_answers"]
    assert not doctor_client.get(f"{screening_url}/correct").context["stable_answers"]


def test_accept_previous_fills_only_stable_blank_answers(nurse_client, screening_url):
    data = {"patient": "00123", "hypertension": "no", "accept_previous": ""}
    form = nurse_client.post("/screen", data).context["form"]
    assert build_form_data(form.get_input().answers) == {
        **{"age": "54.0", "age_unit": "years", "sex": "male"},
        **{"height": "168.0", "height_unit": "cm", "hypertension": "no", "ever_smoked": "yes"},
        **{"family_history": "no", "family_history_cad": "no"},
    }


def test_added_test_marks_other_results_until_they_are_updated(
    doctor, doctor_client, screening_url
):
    correct_record(doctor, "diabetes", hba1c=8)
    response = doctor_client.get(screening_url)
    assert set(response.context["state"].outdated_keys) == {"tb", "heart"}
    assert response.text.count('data-code="outdated"') == 2
    assert 'id="note"' not in response.text
    for assessment in Assessment.objects.filter(is_closed=False):
        for url in (assessment.get_absolute_url(), reverse("handout", args=[assessment.id])):
            assert 'data-code="inconsistent"' in doctor_client.get(url).text
    assert doctor_client.get(f"{screening_url}/handout").url == screening_url

    context = doctor_client.get(f"{screening_url}/correct").context
    data = context["form"].initial | {"revises": context["version"]}
    assert doctor_client.post(f"{screening_url}/correct", data).url == screening_url
    assert get_state(doctor_client, screening_url).is_consistent
    assert Revision.objects.current().get(visit__disease="tb").answers["diabetes"] is True

    correct_record(doctor, "diabetes", hba1c=5)
    assert set(get_state(doctor_client, screening_url).outdated_keys) == {"tb", "heart"}


@pytest.mark.parametrize(
    ("changes", "expected_keys"),
    [
        ({"xray_abnormal": True}, set()),
        ({"age": 55}, {"diabetes", "heart"}),
        ({"ever_smoked": None}, {"heart"}),
        ({"diabetes": True}, {"diabetes", "heart"}),
        ({"chest_pain": False}, {"tb", "diabetes", "heart"}),
        ({"patient": "other"}, {"tb", "diabetes", "heart"}),
    ],
)
def test_corrected_record_outdates_results(
    doctor, doctor_client, screening_url, changes, expected_keys
):
    correct_record(doctor, "tb", **changes)
    assert set(get_state(doctor_client, screening_url).outdated_keys) == expected_keys


def test_correction_of_a_changed_screening_is_rejected(doctor, doctor_client, screening_url):
    data = build_screening_data(fever=True) | {"revises": 3}
    correct_record(doctor, "tb", xray_abnormal=True)
    assert doctor_client.post(f"{screening_url}/correct", data).context["form"].non_field_errors()
    assert Revision.objects.count() == 4


def test_correction_moves_every_visit(doctor_client, screening_url):
    doctor_client.post(f"{screening_url}/correct", build_screening_data("9") | {"revises": 3})
    assert get_state(doctor_client, screening_url).patient.record_number == "9"


def test_merge_export_and_erasure_include_screening_and_queue(
    admin, doctor_client, nurse_client, screening_url
):
    nurse_client.post("/screen", build_screening_data())
    duplicate, kept = Patient.objects.get(), add_patient(user=admin, record_number="KEPT")
    merge_patients(user=admin, keep_id=kept.id, duplicate_id=duplicate.id)
    assert get_state(doctor_client, screening_url).patient == kept
    assert "KEPT" in extract_text(doctor_client.get(reverse("queue")).text)
    export = json.loads(export_patient(user=admin, patient_id=kept.id))
    assert len(export["screenings"]) == len(export["queue_entries"]) == 1
    erase_patient(user=admin, patient_id=kept.id)
    assert not any(model.objects.exists() for model in (Screening, ScreeningVisit, QueueEntry))


@pytest.mark.parametrize(
    ("changes", "expected_names"),
    [
        ({"hiv": False}, {"hiv"}),
        ({"hiv": "", "known_diabetes": ""}, {"hiv", "known_diabetes"}),
        ({"known_diabetes": False, "hypertension": False}, {"known_diabetes", "hypertension"}),
    ],
)
def test_screening_that_omits_recorded_diagnosis_needs_confirmation(
    doctor_client, changes, expected_names
):
    data = build_screening_data(hiv=True, known_diabetes=True)
    doctor_client.post("/screen", data)
    data = build_screening_data(**{"hiv": True, "known_diabetes": True} | changes)
    response = doctor_client.post("/screen", data | {"confirm_history": "another number"})
    assert set(response.context["form"].errors) == expected_names
    assert 'name="confirm_history" value="00123"' in response.text
    assert Screening.objects.count() == 1
    doctor_client.post("/screen", data | {"confirm_history": "00123"})
    assert Screening.objects.count() == 2


def test_correction_of_diagnosis_needs_no_confirmation(doctor_client, screening_url):
    data = build_screening_data(hypertension=False) | {"revises": 3}
    assert doctor_client.post(f"{screening_url}/correct", data).url == screening_url


def test_hand_over_that_omits_recorded_diagnosis_is_queued_only_if_urgent(
    doctor_client, nurse_client, screening_url
):
    nurse_client.post("/screen", build_screening_data(hypertension=False))
    assert not QueueEntry.objects.exists()
    nurse_client.post("/screen", build_screening_data(hypertension=False, danger_signs=True))
    url = QueueEntry.objects.get().get_absolute_url()
    response = doctor_client.post(url, doctor_client.get(url).context["form"].data)
    assert set(response.context["form"].errors) == {"hypertension"}
    assert 'red-flag" role="alert"' in response.text


NO_SYMPTOMS = {"cough": False, "night_sweats": False, "chest_pain": False, "chest_pain_type": ""}


def list_recalled_diseases(client):
    return {row.assessment.disease for row in client.get(reverse("worklist")).context["rows"]}


@pytest.mark.parametrize(
    ("changes", "expected_keys"),
    [
        ({}, {"diabetes"}),
        ({"hiv": ""}, {"diabetes"}),
        ({"age": 3, "height": 95, "weight": 14, "systolic_bp": "", "diastolic_bp": ""}, set()),
        ({"tb_contact": True}, {"tb", "diabetes"}),
        ({"hiv": True}, {"tb", "diabetes"}),
        ({"cough": ""}, {"tb", "diabetes"}),
        ({"chest_pain": True}, {"heart", "diabetes"}),
    ],
)
def test_screening_recalls_only_diseases_with_finding_or_missing_answer(
    doctor_client, changes, expected_keys
):
    data = build_screening_data(**NO_SYMPTOMS | {"symptom_days": ""} | changes)
    assert doctor_client.post("/screen", data).status_code == 302
    assert list_recalled_diseases(doctor_client) == expected_keys


def test_corrected_record_is_recalled_only_with_finding(doctor, doctor_client):
    doctor_client.post("/screen", build_screening_data(**NO_SYMPTOMS, symptom_days=""))
    correct_record(doctor, "tb", weight=82)
    assert "tb" not in list_recalled_diseases(doctor_client)
    correct_record(doctor, "tb", haemoptysis=True)
    assert "tb" in list_recalled_diseases(doctor_client)


def test_recall_list_and_timeline_mark_outdated_results(
    doctor, doctor_client, nurse_client, screening_url
):
    def count_tags():
        patient_url = reverse("patient", args=[Patient.objects.get().id])
        responses = [client.get(reverse("worklist")) for client in (doctor_client, nurse_client)]
        responses.append(doctor_client.get(patient_url))
        return [response.text.count('data-code="outdated"') for response in responses]

    correct_record(doctor, "tb", xray_abnormal=True)
    assert count_tags() == [0, 0, 0]
    correct_record(doctor, "diabetes", hba1c=8)
    assert count_tags() == [2, 2, 2]


def test_corrected_record_keeps_notes_that_still_apply(doctor, doctor_client):
    def list_screening_notes():
        notes = Assessment.objects.filter(disease="tb").latest("id").result["notes"]
        return [note["code"] for note in notes if note["code"] in SCREENING_NOTE_CODES]

    doctor_client.post("/screen", build_screening_data(hba1c=8, acute_chest_pain=True))
    correct_record(doctor, "tb", xray_abnormal=True)
    assert list_screening_notes() == ["screening_red_flag", "derived_answer"]
    correct_record(doctor, "tb", diabetes=False)
    assert list_screening_notes() == ["screening_red_flag"]


@pytest.mark.parametrize(
    ("changes", "expected_label"),
    [
        ({}, "type of chest pain"),
        ({"chest_pain": False, "breathlessness": True}, "dyspnoea on exertion"),
        ({"chest_pain": ""}, "chest pain"),
    ],
)
def test_missing_heart_answer_is_named_as_on_the_form(doctor_client, changes, expected_label):
    data = build_screening_data(chest_pain_type="", **changes)
    for url in ("/screen/preview", "/screen"):
        page = doctor_client.post(url, data, follow=True).text
        assert f"needs an answer for {expected_label}." in page


def test_handout_lists_known_diabetes_once(doctor_client, screening_url):
    answers = doctor_client.get(f"{screening_url}/handout").context["screening"].handout_answers
    assert answers.count(("Known diabetes", "No")) == 1
    assert ("Diabetes", "No") not in answers


def test_handout_without_chest_symptom_claims_no_test_result(doctor_client):
    url = doctor_client.post("/screen", build_screening_data(**NO_SYMPTOMS, symptom_days="")).url
    parts = doctor_client.get(f"{url}/handout").context["screening"].parts
    handouts = {part.presenter.disease.key: part.handout for part in parts}
    assert handouts["heart"].reason == handouts["tb"].reason


def test_recall_list_omits_probability_of_urgent_result(doctor_client):
    doctor_client.post("/screen", build_screening_data(systolic_bp=200))
    response = doctor_client.get(reverse("worklist"), {"disease": "diabetes"})
    [row] = response.context["rows"]
    assert row.presenter.has_probability
    assert row.presenter.probability not in extract_text(response.text)
