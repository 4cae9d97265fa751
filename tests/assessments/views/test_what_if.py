import pytest

from assessments.forms import build_form_data

MEASURED = {"height": 200, "weight": 120, "bmi": 30}


@pytest.mark.parametrize(
    ("recorded", "changes", "expected"),
    [
        (MEASURED, {"weight": 80}, {"weight": 80, "bmi": 20}),
        (MEASURED, {"weight": 116}, {"bmi": 29}),
        (MEASURED, {"weight": {"value": 220.46, "unit": "lb"}}, {"bmi": 25}),
        (MEASURED, {"bmi": 20}, {"weight": 80, "bmi": 20}),
        (MEASURED | {"bmi": 31}, {"age": 50}, {"weight": 120, "bmi": 31}),
        (MEASURED | {"bmi": None}, {"weight": 80}, {"bmi": 20}),
        (MEASURED | {"height": None}, {"weight": 80}, {"bmi": 20}),
    ],
)
def test_what_if_with_changed_body_size_recomputes_dependent_fields(
    make_assessment, doctor_client, recorded, changes, expected
):
    assessment = make_assessment("", "diabetes", **recorded)
    data = build_form_data(assessment.revision.answers | changes)
    response = doctor_client.post(f"/assessments/{assessment.id}/what-if", data)
    assert response.context["after"].effective_answers.items() >= expected.items()


def test_what_if_with_contradictory_weight_and_bmi_shows_the_error(make_assessment, doctor_client):
    assessment = make_assessment("", "diabetes", **MEASURED)
    data = build_form_data(assessment.revision.answers | {"weight": 80, "bmi": 40})
    response = doctor_client.post(f"/assessments/{assessment.id}/what-if", data)
    assert list(response.context["form"].errors) == ["bmi"]
