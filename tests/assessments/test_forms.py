import re

import pytest

from assessments.forms import FormLayout, IntakeForm, build_form_data
from assessments.models import Assessment
from diseases import get_disease, list_disease_keys, list_diseases
from tests.support.patients import BASELINE_ANSWERS

TB = get_disease("tb")


def list_names(layout):
    groups = [group for section in layout.sections for group in (section, *section.tests)]
    return [question.field.name for group in groups for question in group.questions]


def find_section(form, name):
    sections = form.layout.sections
    return next(s for s in sections if name in [question.field.name for question in s.questions])


@pytest.mark.parametrize("disease", list_diseases(), ids=list_disease_keys())
def test_layout_for_each_disease_contains_every_question_once(starter_models, disease):
    form = IntakeForm(disease)
    assert sorted(list_names(form.layout)) == sorted(disease.fields.names)
    layout = FormLayout(form, separate_tests=True)
    test_names = [question.field.name for test in layout.tests for question in test.questions]
    assert sorted(list_names(layout) + test_names) == sorted(disease.fields.names)


def test_layout_with_unused_question_collapses_it(starter_models):
    form = IntakeForm(TB)
    assert find_section(form, "chills") is form.layout.sections[-1]
    assert form.layout.sections[-1].is_collapsible

    form = IntakeForm(TB)
    form.model_inputs = (*TB.starter_inputs, "chills")
    assert not find_section(form, "chills").is_collapsible


def test_layout_with_answers_expands_their_groups(starter_models):
    form = IntakeForm(TB, answers={"chills": False, "crp": 3})
    assert find_section(form, "chills").has_content
    assert [test.key for test in form.layout.tests if test.has_content] == ["crp"]


def test_intake_with_invalid_answers_shows_every_red_flag(doctor_client):
    data = {"age": "abc", "random_glucose": "420", "systolic_bp": "205", "diastolic_bp": "250"}
    response = doctor_client.post("/assess/diabetes", data)
    form = response.context["form"]
    assert form.errors.keys() == {"age", "diastolic_bp"}
    assert {name: form[name].value() for name in data} == data
    visible_html = re.sub(r"(?s)<template.*?</template>", "", response.text)
    assert visible_html.count("callout urgent red-flag") == 2


def test_intake_with_patient_mismatch_requires_confirmation_of_same_number(
    make_assessment, doctor_client
):
    for number in ("A1", "A2"):
        make_assessment(number, "heart", age=25)
    answers = BASELINE_ANSWERS["heart"] | {"age": 70, "sex": "male", "acute_chest_pain": True}
    data = build_form_data(answers) | {"patient": "A1"}
    for confirmation in ({}, {"confirm_patient": "A2"}):
        response = doctor_client.post("/assess/heart", data | confirmation)
        assert list(response.context["form"].errors) == ["confirm_patient"]
        assert 'name="confirm_patient" value="A1"' in response.text
        assert not response.context["form"].is_patient_confirmed
        assert "red-flag" in response.text
    assert Assessment.objects.count() == 2
    assert doctor_client.post("/assess/heart", data | {"confirm_patient": "A1"}).status_code == 302


def test_look_up_with_unknown_number_suggests_case_variant(make_assessment, doctor_client):
    make_assessment("D-58")
    response = doctor_client.post("/assess/tb/look-up", {"patient": "d-58"})
    assert 'data-use="patient" data-value="D-58"' in response.text
