import pytest
from django.db import connection

from assessments.forms import build_form_data
from assessments.models import Assessment
from tests.support.patients import BASELINE_ANSWERS


@pytest.mark.parametrize("key", BASELINE_ANSWERS)
def test_preview_equals_the_stored_result_and_writes_nothing(make_assessment, doctor_client, key):
    expected = make_assessment("A1", key).result
    doctor_client.get("/")  # a session's first request records its activity
    statement_kinds = set()

    def record_statement(execute, sql, *arguments):
        statement_kinds.add(sql.split()[0])
        return execute(sql, *arguments)

    with connection.execute_wrapper(record_statement):
        data = build_form_data(BASELINE_ANSWERS[key]) | {"patient": "B2"}
        response = doctor_client.post(f"/assess/{key}/preview", data)
    assert response.context["preview"].result == expected
    assert statement_kinds == {"SELECT"}


@pytest.mark.parametrize("age", ["400", "forty"])
def test_preview_with_invalid_answer_has_red_flag_and_no_estimate(doctor_client, age):
    data = build_form_data(BASELINE_ANSWERS["tb"]) | {"age": age, "danger_signs": "yes"}
    response = doctor_client.post("/assess/tb/preview", data)
    assert response.context["preview"] is None
    assert 'data-error-for="age"' in response.text
    assert "red-flag" in response.text
    assert "%" not in response.text


def test_preview_of_blank_form_has_no_estimate_and_no_error(doctor_client):
    response = doctor_client.post("/assess/tb/preview", {"age": ""})
    assert response.context["preview"] is None
    assert not response.context["form"].errors


def test_preview_button_without_javascript_stores_nothing(doctor_client):
    response = doctor_client.post(
        "/assess/tb", build_form_data(BASELINE_ANSWERS["tb"]) | {"preview": ""}
    )
    assert response.context["preview"].has_probability
    assert 'class="probability"' in response.text
    assert not Assessment.objects.exists()
