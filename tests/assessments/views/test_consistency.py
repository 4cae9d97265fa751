"""The page, the chart note, the hand-out and REST carry the same band, actions and caveats."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from assessments.presenters.handout import BAND_HEADINGS, FIELD_LABELS, NOTE_TEXTS
from diseases import get_disease, list_disease_keys, list_diseases
from diseases.advice import FURTHER_CARE
from diseases.fields import lowercase_label
from diseases.formatting import format_probability
from tests.assessments.views.support import HIV_TERMS, extract_handout, extract_text
from tests.support.patients import (
    BASELINE_ANSWERS,
    are_answers_valid,
    build_answer_strategy,
    build_patient_strategy,
)


def generate_patient(disease_key):
    """Return a Hypothesis strategy for valid answers to disease `disease_key`.

    Most draws modify the baseline patient, because arbitrary answers are mostly urgent or unscored.
    """
    changes = st.sampled_from(list(get_disease(disease_key).fields)).flatmap(
        lambda field: st.tuples(st.just(field.name), build_answer_strategy(field))
    )
    varied = st.lists(changes, min_size=2, max_size=7).map(
        lambda c: BASELINE_ANSWERS[disease_key] | dict(c)
    )
    return st.one_of(varied, build_patient_strategy(disease_key)).filter(
        lambda a: a and are_answers_valid(disease_key, a)
    )


def assert_clinician_text_matches(text, result, disease):
    expected = [advice["text"] for advice in result["advice"]]
    expected += [guideline["finding"] for guideline in result["guidelines"]]
    expected += [note["text"] for note in result["notes"] if note["code"] != "not_counted"]
    expected.append(result["reason"] or format_probability(result["probability"]))
    assert [part for part in expected if part not in text] == []
    beside_number = text.partition("not counting ")[2]
    assert bool(beside_number) == bool(result["not_counted"])
    assert all(
        lowercase_label(disease.fields[n].label) in beside_number for n in result["not_counted"]
    )


def assert_handout_matches(text, result, disease):
    assert [band for band, heading in BAND_HEADINGS.items() if heading in text] == [result["band"]]
    for advice in result["advice"]:
        assert disease.format_patient_advice(advice["code"], advice["parameters"]) in text
    assert not HIV_TERMS.search(text)
    assert text.count(FURTHER_CARE) == (disease.key == "tb")
    if result["band"] == "urgent":
        assert "in 100" not in text  # the handout has no number, and so no caveats about one
        return
    assert (result["frequency"] or "no number").lower() in text.lower()
    for field in (disease.fields[name] for name in result["not_counted"]):
        label = lowercase_label(FIELD_LABELS.get(field.name, field.label))
        assert field.confidential or label in text.partition("not counting")[2]
    for note in result["notes"]:
        if note["code"] == "beyond_training_range":
            assert "less certain" in text
        elif note["code"] != "not_counted":
            assert NOTE_TEXTS.get(note["code"], note["text"]) in text


@pytest.mark.slow
@pytest.mark.parametrize("key", list_disease_keys())
def test_result_is_consistent_across_output_formats(create_api_client, doctor_client, key):
    rest_client, disease = create_api_client("doctor"), get_disease(key)

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(generate_patient(key))
    def check_outputs(answers):
        body = {"disease": key, "answers": answers}
        result = rest_client.post("/api/v1/assessments", body).json()
        page = doctor_client.get(f"/assessments/{result['id']}")
        band, note = result["band"] or "none", page.context["note"]
        assert re.findall(r'class="result-summary (\w+)', page.text) == [band]
        assert f"\nBand: {band}." in note
        summary = page.text.partition('<div class="answer">')[2].partition('class="actions"')[0]
        assert_clinician_text_matches(extract_text(summary), result, disease)
        assert_clinician_text_matches(note, result, disease)
        handout = doctor_client.get(f"/assessments/{result['id']}/handout")
        assert_handout_matches(extract_handout(handout), result, disease)

    check_outputs()


def test_handout_with_several_urgent_findings_has_all_their_advice(make_assessment, doctor_client):
    assessment = make_assessment(
        "", "diabetes", random_glucose=420, systolic_bp=205, diastolic_bp=125
    )
    assert [advice["band"] for advice in assessment.result["advice"]].count("urgent") == 2
    text = extract_handout(doctor_client.get(f"/assessments/{assessment.id}/handout"))
    assert_handout_matches(text, assessment.result, get_disease("diabetes"))


@pytest.mark.parametrize("findings", [{"haemoptysis": True}, {"sputum_test_positive": True}])
def test_handout_for_each_hiv_status_differs_only_in_its_numbers(
    make_assessment, doctor_client, findings
):
    statuses = [
        {"hiv": False},
        {"hiv": None},
        {"hiv": True},
        {"hiv": True, "cd4": 80, "on_art": False, "urine_lam_positive": False},
    ]
    texts = set()
    for status in statuses:
        response = doctor_client.get(
            f"/assessments/{make_assessment(**findings, **status).id}/handout"
        )
        texts.add(re.sub(r"(About|Under|Over) \d+|range is [^.]+", "", extract_handout(response)))
    assert len(texts) == 1


def test_handout_labels_name_existing_fields():
    names = {name for disease in list_diseases() for name in disease.fields.names}
    assert FIELD_LABELS.keys() <= names
