import copy

import fhirkit
import pytest
from fhir.resources.R4B import get_fhir_model_class

from assessments.models import Assessment
from diseases import get_disease, list_disease_keys, list_diseases
from tests.assessments.integrations import builders
from tests.assessments.integrations.builders import (
    build_response,
    get_risk_assessment,
    get_used_values,
    post_assess_operation,
    validate_response,
)
from tests.support.outages import fail_queries

HEART_ANSWERS = {"age": 61, "sex": "male", "chest_pain_type": "atypical", "acute_chest_pain": False}
TB_ANSWERS = {
    "age": 30,
    "sex": "male",
    "cough": True,
    "fever": True,
    "weight_loss": False,
    "night_sweats": False,
}


def test_fhir_validator_with_invalid_resource_reports_issues():
    assert len(fhirkit.validate({"resourceType": "RiskAssessment", "note": "x"})) >= 3


@pytest.mark.parametrize("path", ["metadata", "OperationDefinition/assess"])
def test_capability_resources_without_token_are_returned(client, db, path):
    assert validate_response(client.get(f"/fhir/{path}"))["status"] == "active"


def test_questionnaire_for_each_disease_is_valid_and_answerable(create_api_client):
    client = create_api_client("integration")
    forms = [
        entry["resource"] for entry in validate_response(client.get("/fhir/Questionnaire"))["entry"]
    ]
    for form, disease in zip(forms, list_diseases(), strict=True):
        assert validate_response(client.get(form["url"])) == form
        get_fhir_model_class("Questionnaire").model_validate(form)
        items = [item for group in form["item"][1:] for item in group["item"]]
        assert tuple(item["linkId"] for item in items) == disease.fields.names
        choices = [item for item in items if item["type"] == "choice"]
        answer_items = [{"linkId": i["linkId"], "answer": i["answerOption"][:1]} for i in choices]
        body = build_response(disease) | {
            "questionnaire": form["url"],
            "item": [
                {"linkId": "patient", "answer": [{"valueString": "007"}]},
                {"linkId": "section-1", "item": answer_items},
            ],
        }
        response = post_assess_operation(client, disease.key, body)
        assert get_used_values(response).keys() == {item["linkId"] for item in choices}
        assert get_risk_assessment(response)["subject"]["identifier"]["value"] == "007"


@pytest.mark.parametrize(
    ("disease", "answers", "level"),
    [
        ("tb", TB_ANSWERS | {"hiv": True}, "high"),
        ("heart", HEART_ANSWERS, "moderate"),
        ("heart", {"acute_chest_pain": True}, "high"),
        ("diabetes", {"age": 22, "sex": "female", "bmi": 21}, "low"),
        ("diabetes", {}, None),
    ],
)
def test_risk_assessment_of_rest_result_has_same_probability_and_band(
    create_api_client, disease, answers, level
):
    client = create_api_client("doctor")
    result = client.post("/api/v1/assessments", {"disease": disease, "answers": answers}).json()
    resource = validate_response(client.get(f"/fhir/RiskAssessment/{result['id']}"))
    get_fhir_model_class("RiskAssessment").model_validate(resource)
    [prediction] = resource["prediction"]
    percentage = result["probability"] and 100 * result["probability"]
    assert prediction.get("probabilityDecimal") == percentage
    codes = [coding["code"] for coding in prediction.get("qualitativeRisk", {}).get("coding", [])]
    assert codes == ([level, result["band"]] if level else [])
    assert (resource["status"], resource["mitigation"]) == ("final", result["next_step"])
    validate_response(
        create_api_client("integration").get(f"/fhir/RiskAssessment/{result['id']}"), 404
    )


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"status": "entered-in-error"}, "invalid"),
        ({"questionnaire": "https://example.org/Questionnaire/tb|2"}, "invalid"),
        ({"item": [{"linkId": "agee", "answer": [{"valueDecimal": 5}]}]}, "unknown_field"),
        ({"item": [{"linkId": "age", "answer": [{"valueDecimal": 5}] * 2}]}, "duplicate"),
        ({"item": [{"linkId": "diabetes", "answer": [{"valueString": "no"}]}]}, "invalid_type"),
        ({"item": [{"linkId": "cholesterol", "answer": [{"valueDecimal": 55}]}]}, "invalid_type"),
        ({"item": [{"linkId": "sex", "answer": [{"valueString": "m"}]}]}, "invalid_choice"),
    ],
)
def test_assess_with_invalid_questionnaire_response_returns_error_code(
    create_api_client, change, code
):
    outcome = post_assess_operation(
        create_api_client("doctor"), "heart", build_response(get_disease("heart")) | change, 400
    )
    assert [issue["diagnostics"] for issue in outcome["issue"]] == [code]


def test_fhir_error_with_any_status_is_operation_outcome(create_api_client, client):
    authenticated_client, url = create_api_client("doctor"), "/fhir/Questionnaire/tb/$assess"
    responses = {
        "login": (client.get("/fhir/Questionnaire/tb"), 401),
        "not-found": (authenticated_client.get("/fhir/Patient/1"), 404),
        "not-supported": (authenticated_client.get(url), 405),
        "invalid": (authenticated_client.post(url, "{", content_type="application/fhir+json"), 400),
    }
    for code, (response, status) in responses.items():
        assert validate_response(response, status)["issue"][0]["code"] == code


def test_assess_with_repeated_idempotency_key_returns_same_response(create_api_client):
    parameter = {"name": "data", "resource": build_response(get_disease("heart"), **HEART_ANSWERS)}
    client, body = (
        create_api_client("doctor"),
        {"resourceType": "Parameters", "parameter": [parameter]},
    )
    client.credentials(HTTP_IDEMPOTENCY_KEY="once")
    assert post_assess_operation(client, "heart", body) == post_assess_operation(
        client, "heart", body
    )


def iter_json_paths(value, parent_path=()):
    members = enumerate(value) if isinstance(value, list) else ()
    for key, inner in value.items() if isinstance(value, dict) else members:
        yield (*parent_path, key)
        yield from iter_json_paths(inner, (*parent_path, key))


@pytest.mark.parametrize(
    "invalid_value", [None, "", "9999-12-31", -1e200, [[]], {"a": 1}], ids=repr
)
@pytest.mark.slow
def test_hook_with_invalid_value_at_any_path_returns_no_server_error(
    create_api_client, invalid_value
):
    client = create_api_client("integration")
    hook_request = builders.build_hook_request(
        builders.build_patient(), builders.build_glucose(600, comparator=">")
    )
    hook_request["prefetch"]["conditions"] = builders.build_condition(
        "77386006", recordedDate=builders.format_days_ago(9)
    )
    hook_request["prefetch"]["form"] = build_response(
        get_disease("diabetes"), sex="female", weight=80, bmi=30
    )
    statuses = set()
    for *parent_path, last in iter_json_paths(hook_request):
        body = part = copy.deepcopy(hook_request)
        for key in parent_path:
            part = part[key]
        part[last] = invalid_value
        statuses.add(client.post("/cds-services/diabetes", body).status_code)
    assert {200, 400} <= statuses <= {200, 400, 412}


@pytest.mark.parametrize(
    ("query", "expected_ids"),
    [
        ("url=http://testserver/fhir/Questionnaire/heart", ["heart"]),
        ("url=http://example.org/Questionnaire/heart", []),
        ("_id=tb,heart&title=tuber", ["tb"]),
        ("publisher=anyone", list_disease_keys()),
    ],
)
def test_questionnaire_search_with_parameters_returns_matches(
    create_api_client, query, expected_ids
):
    searchset = validate_response(
        create_api_client("integration").get(f"/fhir/Questionnaire?{query}")
    )
    assert [entry["resource"]["id"] for entry in searchset.get("entry", [])] == expected_ids
    assert "publisher" not in searchset["link"][0]["url"]


@pytest.mark.parametrize("path", ["/fhir", "/fhir/Questionnaire/tb/$assess"])
def test_cors_preflight_without_token_is_answered(client, db, path):
    preflight = client.options(path, headers={"Access-Control-Request-Method": "POST"})
    assert (preflight.status_code, preflight["Access-Control-Allow-Origin"]) == (204, "*")
    assert "Authorization" in preflight["Access-Control-Allow-Headers"]
    assert client.post(path)["Access-Control-Allow-Origin"] == "*"


def test_assess_with_mismatched_patient_keeps_red_flag_until_confirmed(create_api_client):
    client = create_api_client("integration")
    post_assess_operation(
        client, "diabetes", builders.build_bundle(builders.build_patient(25, "female"))
    )
    record = builders.build_bundle(builders.build_patient(70, "male"), builders.build_glucose(450))
    red_flag, mismatch = post_assess_operation(client, "diabetes", record, 409)["issue"]
    assert red_flag["details"]["text"].startswith("Urgent.")
    assert mismatch["diagnostics"] == "patient_mismatch"
    parameters = [
        {"name": "data", "resource": record},
        {"name": "confirm_patient", "valueBoolean": True},
    ]
    post_assess_operation(
        client, "diabetes", {"resourceType": "Parameters", "parameter": parameters}
    )
    validate_response(
        client.post("/fhir/Questionnaire/diabetes/$assess?confirm_patient=true", record), 201
    )


def test_questionnaire_conditional_items_have_enable_when(create_api_client):
    form = validate_response(create_api_client("integration").get("/fhir/Questionnaire/tb"))
    items = {item["linkId"]: item for group in form["item"][1:] for item in group["item"]}
    assert items["cd4"]["enableWhen"] == [
        {"question": "hiv", "operator": "=", "answerBoolean": True}
    ]
    assert items["xray_cavity"]["enableWhen"][0] == {
        "question": "age",
        "operator": "<",
        "answerDecimal": 10,
    }
    assert items["pregnant"]["enableWhen"][0]["answerCoding"]["code"] == "male"
    assert "enableWhen" not in items["cough"]


@pytest.mark.parametrize(
    ("disease", "link_id", "answers"),
    [
        ("heart", "acute_chest_pain", [{"valueString": "Yes"}]),
        ("heart", "acute_chest_pain", [{"valueBoolean": False}, {"valueBoolean": True}]),
        ("heart", "systolic_bp", [{"valueDecimal": 320}]),
        ("diabetes", "random_glucose", [{"valueDecimal": 450}]),
        ("diabetes", "random_glucose", [{"valueQuantity": {"value": 600, "comparator": ">"}}]),
    ],
)
def test_response_with_invalid_answer_keeps_its_red_flag(
    create_api_client, disease, link_id, answers
):
    form = build_response(get_disease(disease)) | {"item": [{"linkId": link_id, "answer": answers}]}
    outcome = post_assess_operation(create_api_client("integration"), disease, form, 400)
    assert outcome["issue"][0]["details"]["text"].startswith("Urgent.")


def test_assess_during_outage_reports_red_flag(create_api_client):
    client, resources = (
        create_api_client("integration"),
        (builders.build_patient(), builders.build_glucose(450)),
    )
    with fail_queries():
        outcome = post_assess_operation(client, "diabetes", builders.build_bundle(*resources), 503)
        problem = client.post("/cds-services/diabetes", builders.build_hook_request(*resources))
    assert [issue["code"] for issue in outcome["issue"]] == ["business-rule", "transient"]
    assert (problem.status_code, problem.json()["band"]) == (503, "urgent")


def test_risk_assessment_of_result_stored_by_first_release_keeps_its_actions(create_api_client):
    client = create_api_client("doctor")
    body = {"disease": "diabetes", "answers": {"age": 50, "sex": "male", "bmi": 33}}
    stored = Assessment.objects.get(id=client.post("/api/v1/assessments", body).json()["id"])
    for key in ("advice", "next_tests", "path", "pretest_probability", "evidence", "reason_code"):
        del stored.result[key]
    stored.result["guidelines"] = [{"id": "rule", "text": "A finding. Its action."}]
    stored.save()
    resource = validate_response(client.get(f"/fhir/RiskAssessment/{stored.id}"))
    assert {"text": "A finding. Its action."} in resource["note"]
