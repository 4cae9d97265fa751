import pytest

from assessments.clinic.services.visits import correct_visit
from assessments.forms import build_form_data
from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from patients.models import Revision, Visit


@pytest.fixture
def first_assessment(make_assessment):
    return make_assessment("A1", symptom_days={"value": 1, "unit": "weeks"})


def post_test(client, assessment, revises=1, **answers):
    data = build_form_data(assessment.revision.answers | answers) | {"revises": revises}
    return client.post(f"/records/{assessment.visit_id}/tests", data)


def test_add_test_result_twice_adds_one_revision_to_the_same_visit(first_assessment, doctor_client):
    responses = [post_test(doctor_client, first_assessment, xray_abnormal=True) for _ in range(2)]
    [second] = Assessment.objects.exclude(id=first_assessment.id)
    assert [response.url for response in responses] == [second.get_absolute_url()] * 2
    assert second.revision.answers == first_assessment.revision.answers | {"xray_abnormal": True}
    assert (second.visit, second.revision.number) == (Visit.objects.get(), 2)
    assert second.result["band"] == "high"


def test_add_test_result_without_a_change_stores_nothing(first_assessment, doctor_client):
    assert post_test(doctor_client, first_assessment).context["form"].non_field_errors()
    assert Revision.objects.count() == 1


def test_add_test_result_with_invalid_answer_keeps_input_and_red_flag(
    first_assessment, doctor_client
):
    response = post_test(
        doctor_client, first_assessment, xray_abnormal=True, age=400, danger_signs=True
    )
    form = response.context["form"]
    assert list(form.errors) == ["age"]
    assert (form["age"].value(), form["xray_abnormal"].value()) == ("400", "yes")
    assert "red-flag" in response.text
    assert 'class="recorded-answers" open' in response.text
    assert Revision.objects.count() == 1


def test_add_test_result_after_concurrent_edit_keeps_both(first_assessment, doctor, doctor_client):
    corrected = first_assessment.revision.answers | {"age": 61}
    correct_visit(
        user=doctor,
        visit_id=first_assessment.visit_id,
        assessment_input=AssessmentInput(corrected),
        revises=1,
    )
    response = post_test(doctor_client, first_assessment, xray_abnormal=True)
    assert response.context["is_conflict"]
    assert Revision.objects.count() == 2

    data = response.context["form"].data | {"revises": response.context["revises"]}
    doctor_client.post(f"/records/{first_assessment.visit_id}/tests", data)
    assert Revision.objects.current().get().answers == corrected | {"xray_abnormal": True}


def test_add_test_result_with_unknown_revision_returns_400(first_assessment, doctor_client):
    assert (
        post_test(doctor_client, first_assessment, revises=7, xray_abnormal=True).status_code == 400
    )
