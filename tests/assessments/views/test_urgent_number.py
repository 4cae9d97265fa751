"""No summary shows a probability beside a red flag, and every full result qualifies it."""

import pytest
from django.urls import reverse

from assessments.integrations.fhir.risk_assessment import build_risk_assessment
from assessments.models import Assessment
from assessments.presenters.result import ResultPresenter
from diseases import get_disease
from diseases.red_flags import URGENT_ESTIMATE_CAVEAT
from tests.assessments.views.support import extract_text
from tests.support.screening import build_screening_data

pytestmark = pytest.mark.slow


def test_urgent_probability_is_only_shown_with_its_caveat(doctor_client):
    data = build_screening_data(danger_signs=True)
    overview = doctor_client.post("/screen", data, follow=True).text
    assessment = Assessment.objects.get(disease="tb")
    presenter = ResultPresenter(assessment.result, assessment.revision.answers)
    numbers = (f" {presenter.probability}", assessment.result["frequency"])
    summaries = [
        overview[overview.index("results-overview") : overview.index("screening-part")],
        doctor_client.post(reverse("screen-preview"), data).text,
        doctor_client.post(reverse("preview", args=[get_disease("tb")]), data).text,
        doctor_client.get(reverse("patient", args=[assessment.visit.patient_id])).text,
        doctor_client.get(reverse("record-add-test", args=[assessment.visit_id])).text,
    ]
    for index, markup in enumerate(summaries):
        assert not any(number in extract_text(markup) for number in numbers), index

    page = extract_text(doctor_client.get(assessment.get_absolute_url()).text)
    assert all(number in page for number in numbers)
    assert page.count(URGENT_ESTIMATE_CAVEAT) == 2  # the summary and the chart note
    assert build_risk_assessment(assessment, "")["note"][0]["text"] == URGENT_ESTIMATE_CAVEAT


@pytest.mark.parametrize(("age", "is_for_carer"), [(15, True), (16, False)])
def test_handout_of_child_addresses_carer(doctor_client, make_assessment, age, is_for_carer):
    response = doctor_client.get(reverse("handout", args=[make_assessment(age=age).id]))
    assert ('data-code="for_carer"' in response.text) == is_for_carer
