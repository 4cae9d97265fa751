"""Results that 0.1.0 stored lack the newer keys, and must still render completely."""

import json

import pytest

from assessments.models import Assessment
from diseases.formatting import format_probability
from patients.models import Revision
from tests.assessments.views.support import HIV_TERMS, extract_handout, extract_text
from tests.support.released_results import read_released_table


@pytest.fixture
def released_assessments(make_assessment):
    """One result of 0.1.0 for each distinct set of guidelines, notes and estimator."""
    answers = {
        row["id"]: json.loads(row["answers"]) for row in read_released_table("patients_revision")
    }
    distinct = {}
    for row in read_released_table("assessments_assessment"):
        result = json.loads(row["result"])
        codes = [g["id"] for g in result["guidelines"]] + [n["code"] for n in result["notes"]]
        distinct[row["disease"], result["estimated_by"], *codes] = result, row["revision_id"]
    for (disease, *_), (result, revision_id) in distinct.items():
        assessment = make_assessment("", disease)
        Assessment.objects.filter(id=assessment.id).update(result=result)
        Revision.objects.filter(id=assessment.revision_id).update(answers=answers[revision_id])
    return list(Assessment.objects.all())


@pytest.mark.slow
def test_released_result_renders_completely_on_every_page(released_assessments, doctor_client):
    assert any("tb_hiv_symptom" in json.dumps(a.result) for a in released_assessments)
    for assessment in released_assessments:
        result, url = assessment.result, assessment.get_absolute_url()
        page = doctor_client.get(url)
        expected = [result["next_step"], *(guideline["text"] for guideline in result["guidelines"])]
        expected += [note["text"] for note in result["notes"] if note["code"] != "prevalence"]
        expected.append(result["reason"] or format_probability(result["probability"]))
        page_text = extract_text(page.text)
        assert all(part in page_text and part in page.context["note"] for part in expected)
        assert all(rule["text"] in page_text for rule in result["rules"])

        handout = extract_handout(doctor_client.get(f"{url}/handout"))
        assert not HIV_TERMS.search(handout)
        assert all(g["text"] in handout for g in result["guidelines"] if "hiv" not in g["id"])
        for path in (f"{url}/what-if", f"{url}/replay", f"/records/{assessment.visit_id}/tests"):
            assert doctor_client.get(path).status_code == 200


def test_replay_with_changed_band_states_old_and_new_values(
    make_assessment, create_api_client, doctor_client
):
    assessment = make_assessment(haemoptysis=True)
    result = assessment.result | {"band": "low", "next_step": "Wait."}
    del result["advice"]
    Assessment.objects.update(result=result)
    replay = create_api_client("doctor").get(f"/api/v1/assessments/{assessment.id}/replay").json()
    assert replay["result"] == "different"
    assert all(part in replay["reason"] for part in ("“low”", "“high”", "“Wait.”"))
    comparison = doctor_client.get(f"/assessments/{assessment.id}/replay").context["comparison"]
    assert [row.label for row in comparison if row.stored != row.replayed] == ["Band", "Next step"]
