import pytest
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from openapi_schema_validator import OAS30Validator
from openapi_spec_validator import validate

from diseases import list_disease_keys, list_diseases
from patients.cohorts.synthetic import generate_synthetic_cohort
from tests.support.browser import assert_accessible


@pytest.fixture
def schema(client, db):
    return client.get("/api/schema").json()


def list_schema_errors(schema, name, value):
    root = {"$ref": f"#/components/schemas/{name}", "components": schema["components"]}
    return [error.message for error in OAS30Validator(root).iter_errors(value)]


@pytest.mark.slow
def test_schema_is_valid_openapi_without_generator_warnings(schema):
    validate(schema)
    assert "/fhir/Questionnaire/{key}/$assess" in schema["paths"]
    GENERATOR_STATS.reset()
    SchemaGenerator().get_schema(public=True)
    assert not GENERATOR_STATS


@pytest.mark.slow
@pytest.mark.parametrize("disease", list_diseases(), ids=list_disease_keys())
def test_batch_request_and_results_match_schema(schema, create_api_client, disease):
    example = schema["components"]["schemas"][f"{disease.key.title()}Answers"]["example"]
    answers = [
        example,
        {},
        *generate_synthetic_cohort(disease, 20, seed=3).answers.serialize_rows(),
    ]
    body = {"disease": disease.key, "rows": [{"answers": row_answers} for row_answers in answers]}
    assert list_schema_errors(schema, "BatchRequest", body) == []
    assert list_schema_errors(schema, "BatchRequest", body | {"rows": [{"answers": {"age": 121}}]})
    results = (
        create_api_client("integration").post("/api/v1/assessments/batch", body).json()["results"]
    )
    assert results[0]["probability"] is not None
    for result in results:
        assert list_schema_errors(schema, "Assessment", result) == []
        properties = schema["components"]["schemas"]["Assessment"]["properties"]
        assert result.keys() == properties.keys() - {"clinic"}  # which a single clinic omits


def test_list_operations_unknown_filter_is_rejected(schema, create_api_client):
    client = create_api_client("admin")
    paths = [
        path
        for path, operations in schema["paths"].items()
        for parameter in operations.get("get", {}).get("parameters", ())
        if parameter["name"] == "limit" and "{" not in path
    ]
    assert {"/api/v1/audit", "/api/v1/imports", "/api/v1/models"} < set(paths)
    for path in paths:
        assert client.get(f"{path}?limit=1").status_code == 200, path
        errors = client.get(f"{path}?patient_id=1").json().get("errors", ())
        assert [(e["field"], e["code"]) for e in errors] == [("patient_id", "unknown_field")], path


def test_api_reference_sends_request_without_external_hosts(
    open_page, live_server, create_api_client
):
    page, urls = open_page(), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto("/api/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    dialog = page.locator(".auth-container", has_text="A token from an admin")
    dialog.get_by_role("textbox").fill(
        create_api_client("doctor").defaults["HTTP_AUTHORIZATION"].split()[1]
    )
    dialog.get_by_role("button", name="Apply credentials").click()
    dialog.get_by_role("button", name="Close").click()
    assert_accessible(page)
    page.get_by_text("Assess one patient").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/api/v1/assessments") as response_info:
        page.get_by_role("button", name="Execute").click()
    assert response_info.value.status == 201
    assert all(url.startswith((live_server.url, "data:")) for url in urls)
