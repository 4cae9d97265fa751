"""FHIR and CDS Hooks carry the REST result's band, actions and caveats, for any patient."""

import random

import pytest

from diseases import get_disease, list_disease_keys
from diseases.fields import Choice, Number
from tests.assessments.integrations.builders import (
    build_hook_request,
    build_patient,
    build_response,
)

PATIENT_COUNT = 20


def draw_answer(generator, field):
    if isinstance(field, Choice):
        return generator.choice(field.words)
    if not isinstance(field, Number):
        return generator.random() < 0.3
    low, high = field.unit.low, field.unit.high
    return round(generator.triangular(low, high, low + (high - low) / 10))


@pytest.mark.parametrize("key", list_disease_keys())
@pytest.mark.slow
def test_interfaces_with_random_answers_agree_with_rest(integration_client, key):
    disease, generator, statuses = get_disease(key), random.Random(7), set()
    for _ in range(PATIENT_COUNT):
        fields = [
            f for f in disease.fields if f.name in disease.required or generator.random() < 0.2
        ]
        answers = {field.name: draw_answer(generator, field) for field in fields}
        form, hook = (
            build_response(disease, **answers),
            build_hook_request(build_patient(identifier=[])),
        )
        hook["prefetch"]["form"] = form
        rest = integration_client.post("/api/v1/assessments", {"disease": key, "answers": answers})
        fhir = integration_client.post(f"/fhir/Questionnaire/{key}/$assess", form)
        cards = integration_client.post(f"/cds-services/{key}", hook).json().get("cards", [])
        result = rest.json()
        statuses.add(rest.status_code)
        assert fhir.status_code == rest.status_code, answers
        assert bool(cards) == (result.get("band") not in (None, "low")), answers

        if rest.status_code == 400:
            expected_texts = [result["next_step"]] if cards else []
            fhir_text = fhir.json()["issue"][0]["details"]["text"]
        else:
            expected_texts = [entry["text"] for entry in result["advice"] + result["notes"]]
            assessment = fhir.json()["parameter"][0]["resource"]
            notes = [note["text"] for note in assessment.get("note", [])]
            fhir_text = " ".join([assessment["mitigation"], *notes])
            assert (
                assessment["prediction"][0].get("qualitativeRisk", {}).get("text") == result["band"]
            )
        assert [text for text in expected_texts if text not in fhir_text] == []
        for card in cards:
            assert card["extension"]["pretest"]["band"] == result["band"]
            assert [text for text in expected_texts if text not in card["detail"]] == []
    assert 201 in statuses
