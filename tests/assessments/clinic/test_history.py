"""Content and ordering of a visit's history."""

import re

import pytest
import time_machine

from assessments.clinic.services.patients import erase_patient
from assessments.clinic.services.visits import correct_visit, create_opinion
from assessments.inputs import AssessmentInput
from diseases import get_disease
from diseases.fields import Choice
from patients.selectors import find_case_variants, search_patients
from tests.support.patients import BASELINE_ANSWERS

NOON, TWO_MINUTES_FAST = "2026-03-01 12:00 +0000", "2026-03-01 12:02 +0000"


def test_correction_with_clock_skew_is_latest_result(
    make_assessment, doctor, doctor_client, create_api_client
):
    with time_machine.travel(TWO_MINUTES_FAST):
        first = make_assessment("A1", "heart")
    with time_machine.travel(NOON):
        assessment_input = AssessmentInput(BASELINE_ANSWERS["heart"] | {"acute_chest_pain": True})
        second = correct_visit(
            user=doctor, visit_id=first.visit_id, assessment_input=assessment_input, revises=1
        )

    [history] = doctor_client.get(f"/patients/{first.visit.patient_id}").context["histories"]
    assert history.assessment.result["band"] == "urgent"
    listed = create_api_client("doctor").get("/api/v1/assessments").json()["results"]
    assert [row["id"] for row in listed] == [str(second.id), str(first.id)]


def test_visit_and_opinion_with_clock_skew_are_latest(make_assessment, doctor, doctor_client):
    with time_machine.travel(TWO_MINUTES_FAST):
        first = make_assessment("A1")
        create_opinion(user=doctor, assessment_id=first.id, agrees=True, reason="")
    with time_machine.travel(NOON):
        second = make_assessment("A1")
        opinion = create_opinion(user=doctor, assessment_id=first.id, agrees=False, reason="Unwell")

    histories = doctor_client.get(f"/patients/{first.visit.patient_id}").context["histories"]
    assert [history.assessment for history in histories] == [second, first]
    assert histories[1].disagreements == [opinion]


def test_disagreement_after_correction_stays_visible(make_assessment, doctor, doctor_client):
    first = make_assessment("A1")
    create_opinion(user=doctor, assessment_id=first.id, agrees=False, reason="Looks <b>unwell")
    assessment_input = AssessmentInput(BASELINE_ANSWERS["tb"] | {"hiv": True})
    correct_visit(
        user=doctor, visit_id=first.visit_id, assessment_input=assessment_input, revises=1
    )
    for url in (f"/records/{first.visit_id}", f"/patients/{first.visit.patient_id}"):
        assert "Looks &lt;b&gt;unwell" in doctor_client.get(url).text


def test_visit_move_is_listed_on_visit_and_previous_patient_pages(
    make_assessment, admin, doctor_client
):
    visit = make_assessment("WRONG-1").visit
    record_url = f"/records/{visit.id}"
    correct_visit(
        user=admin,
        visit_id=visit.id,
        assessment_input=AssessmentInput(BASELINE_ANSWERS["tb"], "RIGHT-1"),
        revises=1,
    )

    record_page = doctor_client.get(record_url)
    [move] = record_page.context["moves"]
    assert (move.source, move.target.record_number) == (visit.patient, "RIGHT-1")
    assert "WRONG-1" in record_page.text
    assert record_url in doctor_client.get(f"/patients/{visit.patient_id}").text

    erase_patient(user=admin, patient_id=visit.patient_id)
    record_page = doctor_client.get(record_url)
    assert len(record_page.context["moves"]) == 1
    assert "WRONG-1" not in record_page.text


def test_record_number_case_variant_is_suggested_first(make_assessment):
    patient = make_assessment("D-58").visit.patient
    make_assessment("D-580")
    assert find_case_variants("d-58") == search_patients("d-58", 1) == [patient]
    assert find_case_variants("D-58") == []


@pytest.mark.parametrize("key", BASELINE_ANSWERS)
def test_clinic_pages_show_no_internal_names_or_raw_probabilities(
    make_assessment, doctor, doctor_client, key
):
    visit = make_assessment("A1", key).visit
    assessment_input = AssessmentInput(BASELINE_ANSWERS[key] | {"age": 75})
    correct_visit(user=doctor, visit_id=visit.id, assessment_input=assessment_input, revises=1)
    fields = get_disease(key).fields
    names = [*fields.names, *(word for f in fields if isinstance(f, Choice) for word in f.words)]
    forbidden = "|".join([r"\d\.\d{5}", *(name for name in names if "_" in name)])
    record_url = f"/records/{visit.id}"
    urls = ["/worklist", f"/patients/{visit.patient_id}", record_url, f"{record_url}/outcome"]
    for url in urls:
        visible_text = re.sub("<[^>]*>", " ", doctor_client.get(url).text)
        assert re.findall(forbidden, visible_text) == [], url
