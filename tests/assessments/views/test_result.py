"""The text of a result on its page, in the chart note and in the handout."""

import re

import pytest

from assessments.models import Assessment
from diseases.formatting import format_frequency, format_interval, format_probability
from patients.models import Patient, Revision
from tests.assessments.views.support import extract_text

SEVERE = {
    **{"age": 70, "sex": "male", "bmi": 45, "waist": 140, "systolic_bp": 155, "ancestry": "asian"},
    **{"family_history": True, "hypertension": True, "prediabetes_history": True},
    **{"fasting_glucose": 125, "ogtt_glucose": 199, "random_glucose": 199},
}


def get_page_text(client, url):
    return extract_text(client.get(url).text)


def test_format_probability_rounds_to_integer_and_matches_frequency():
    extremes = [format_probability(p) for p in (0, 0.0004, 0.0099, 0.01, 0.99, 0.9901, 1)]
    assert extremes == ["<1%", "<1%", "<1%", "1%", "99%", ">99%", ">99%"]
    for thousandths in range(10, 991):
        probability = thousandths / 1000
        assert (
            format_frequency(probability)
            == f"about {format_probability(probability).removesuffix('%')} in 100"
        )


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (0.001, 0.004, "under 1%"),
        (0.004, 0.024, "<1% to 2%"),
        (0.028, 0.033, "close to 3%"),
        (0.96, 0.999, "96% to >99%"),
        (0.992, 0.999, "over 99%"),
    ],
)
def test_format_interval_rounds_to_integer_percentages(low, high, text):
    assert format_interval(low, high) == text


@pytest.mark.parametrize(
    ("disease", "changes", "expected"),
    [("diabetes", {"fasting_glucose": 80}, "<1%"), ("diabetes", SEVERE, ">99%")],
)
@pytest.mark.slow
def test_pages_with_extreme_probability_show_no_decimals(
    make_assessment, doctor_client, disease, changes, expected
):
    assessment = make_assessment("A1", disease, **changes)
    url = assessment.get_absolute_url()
    assert f"Probability of {assessment.result['outcome']}: {expected} (" in get_page_text(
        doctor_client, url
    )
    for page in (url, f"{url}/handout", f"{url}/what-if", f"/patients/{Patient.objects.get().id}"):
        assert not re.findall(r"\b(?:0\.\d+|99\.\d+)%", get_page_text(doctor_client, page))


def test_result_page_with_guidelines_lists_them_in_summary_and_note(make_assessment, doctor_client):
    page = doctor_client.get(make_assessment(haemoptysis=True, hiv=None).get_absolute_url())
    summary = page.text.partition('class="result-summary ')[2].partition("</section>")[0]
    for text in (summary, page.context["note"]):
        assert "coughing blood" in text
        assert "Offer an HIV test" in text
        assert "not counting haemoptysis" in text


def test_result_page_without_probability_links_to_missing_answers(make_assessment, doctor_client):
    incomplete_text = get_page_text(doctor_client, make_assessment(fever=None).get_absolute_url())
    assert "Add the missing answers" in incomplete_text
    emergency = make_assessment("", "heart", acute_chest_pain=True, chest_pain_type=None)
    urgent = get_page_text(doctor_client, emergency.get_absolute_url())
    assert "The CAD Consortium score does not apply" in urgent
    assert "Add the missing answers" not in urgent


def test_intake_without_answers_only_looks_up_patient(make_assessment, doctor_client):
    make_assessment("A1")
    page = doctor_client.post("/assess/tb", {"patient": "A1", "age": "", "cough": ""})
    assert "Earlier answers are shown" in page.text
    assert not page.context["form"].errors
    assert "Answer at least one question" in doctor_client.post("/assess/tb", {"age": " "}).text
    assert Assessment.objects.count() == 1


def test_risk_chart_with_later_unscored_visit_is_marked_superseded(
    make_assessment, doctor, doctor_client
):
    first = make_assessment("A1", "diabetes")
    url = f"/patients/{first.visit.patient_id}"
    assert "A later record" not in get_page_text(doctor_client, url)
    make_assessment("A1", "diabetes", hba1c=9)
    assert "A later record is urgent or has no probability" in get_page_text(doctor_client, url)
    Revision.objects.create(visit=first.visit, number=2, answers={"bmi": 50}, created_by=doctor)
    assert doctor_client.get(url).context["charts"] == []
