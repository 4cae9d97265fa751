"""Custom fields through the pages, API and commands."""

from io import StringIO

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection

from diagnosis_site.jobs.runner import run_jobs_inline
from diseases import get_disease, set_custom_fields
from diseases.formatting import escape_markdown
from models_registry.datasets.snapshots import load_dataset
from models_registry.models import Dataset
from patients.models import CustomField, Revision
from tests.patients.imports.support import Importer, get_counts, get_records, list_question_ids

pytestmark = pytest.mark.slow
FIELDS_URL = "/api/v1/diseases/heart/fields"
LABEL = "<b>{0} [x](y) marker"
MARKER = {"name": "marker", "label": LABEL, "kind": "number", "unit": "{u}", "min": 0, "max": 50}
ANSWERS = {"age": 60, "sex": "male", "chest_pain_type": "typical"}


@pytest.fixture
def api(transactional_db, create_api_client):
    return create_api_client("admin")


def build_register(row_count=120):
    rng = np.random.default_rng(0)
    lines = ["patient,age,sex,chest_pain_type,Marker (ng/mL),Fuel,Stented,Phone,outcome"]
    for row in range(row_count):
        outcome = row % 2
        cells = (
            *(f"P{row}", rng.integers(35, 80), rng.choice(["male", "female"])),
            *(rng.choice(["typical", "atypical"]), round(rng.normal(10 + 3 * outcome, 2), 1)),
            *(rng.choice(["wood", "gas"]), outcome, f"0772{row:06}", outcome),
        )
        lines.append(",".join(map(str, cells)))
    return "\n".join(lines)


def post_json(api, url, body, expected_status):
    with run_jobs_inline():
        response = api.post(url, body)
    assert response.status_code == expected_status, response.json()
    return response.json()


def post_assessment(api, **answers):
    return post_json(
        api, "/api/v1/assessments", {"disease": "heart", "answers": ANSWERS | answers}, 201
    )


def test_custom_field_creation_and_retirement_apply_to_every_interface(api, doctor_client):
    def get_schema_properties():
        return api.get("/api/schema").json()["components"]["schemas"]["HeartAnswers"]["properties"]

    def list_interfaces_with_field():
        pages = {
            "form": doctor_client.get("/assess/heart"),
            "template": doctor_client.get("/records/heart/template.csv"),
            "questionnaire": api.get("/fhir/Questionnaire/heart"),
        }
        return [name for name, response in pages.items() if b"marker" in response.getvalue()]

    assert "marker" not in get_schema_properties()
    post_json(api, FIELDS_URL, MARKER, 201)
    set_custom_fields({})  # the state of a process that did not create the field
    assert get_schema_properties()["marker"]["oneOf"][0]["maximum"] == 50
    assert list_interfaces_with_field() == ["form", "template", "questionnaire"]
    assert b"<b>{0}" not in doctor_client.get("/assess/heart").content
    body = {"disease": "heart", "answers": ANSWERS | {"marker": 51}}
    assert post_json(api, "/api/v1/assessments", body, 400)["errors"][0]["code"] == "out_of_range"
    result = post_assessment(api, marker=7)
    handout = doctor_client.get(f"/assessments/{result['id']}/handout")
    assert handout.status_code == 200
    assert b"marker" not in handout.content

    assert api.patch(f"{FIELDS_URL}/marker", {"kind": "choice"}).status_code == 400
    assert api.patch(f"{FIELDS_URL}/age", {"retired": True}).status_code == 404
    assert api.patch(f"{FIELDS_URL}/marker", {"retired": True}).json()["retired"]
    assert list_interfaces_with_field() == []
    assert get_schema_properties()["marker"]["deprecated"]
    correction = doctor_client.get(f"/records/{Revision.objects.get().visit_id}/correct")
    assert b'name="marker" value="7' in correction.content


def test_create_custom_field_as_doctor_is_forbidden(create_api_client, doctor_client):
    assert create_api_client("doctor").post(FIELDS_URL, MARKER).status_code == 403
    assert doctor_client.post("/fields/heart/new", MARKER).status_code == 403


def test_kept_columns_become_model_inputs_and_persist_after_retirement(api, admin_client):
    importer = Importer(api)
    file_import = importer.upload(build_register(), "heart")
    columns = [proposal["column"] for proposal in file_import["preview"]["field_proposals"]]
    assert columns == ["Marker (ng/mL)", "Fuel", "Stented"]
    url = importer.get_url(file_import, "/fields")
    error = post_json(api, url, {"columns": [{"column": "Fuel"}, {"column": "Phone"}]}, 400)
    assert (error["errors"][0]["code"], CustomField.objects.count()) == ("not_offered", 0)
    requests = [{"column": column} for column in columns]
    requests[0]["label"] = LABEL
    file_import = importer.reload(post_json(api, url, {"columns": requests}, 202))
    assert ["“Stented”" in warning for warning in file_import["preview"]["warnings"]] == [True]
    assert importer.commit(file_import)["status"] == "committed"
    assert get_records()["P0"].keys() >= {"marker", "fuel", "stented"}

    def train_model():
        body = {"disease": "heart", "methods": ["additive"], "folds": 2, "repeats": 1}
        run = post_json(api, "/api/v1/training-runs", body, 202)
        return api.get(f"/api/v1/training-runs/{run['id']}").json(), Dataset.objects.latest("id")

    run, dataset = train_model()
    assert set(dataset.inputs) - set(ANSWERS) == {"marker", "fuel"}
    model_id = run["models"][0]["id"] if isinstance(run["models"][0], dict) else run["models"][0]
    post_json(
        api, f"/api/v1/models/{model_id}/activate", {"reason": "A test", "override": True}, 200
    )
    high = post_assessment(api, marker=14)
    assert high["probability"] > post_assessment(api, marker=8)["probability"]
    assert post_assessment(api)["ask_next"] == "marker"
    for path in (f"/assessments/{high['id']}", f"/models/{model_id}", "/monitoring", "/fields"):
        response = admin_client.get(path)
        assert (response.status_code, b"<b>{0}" in response.content) == (200, False)

    api.patch(f"{FIELDS_URL}/marker", {"retired": True})
    post_json(api, FIELDS_URL, {"name": "miner", "label": "Miner", "kind": "yes_no"}, 201)
    assert load_dataset(dataset).sha256 == dataset.sha256
    assert post_assessment(api, marker=14)["probability"] == high["probability"]
    assert post_assessment(api)["ask_next"] != "marker"
    assert "marker" not in train_model()[1].inputs


@pytest.mark.parametrize("choices", [["=A1", "1-2 rooms", "+", "++"], ["3", "1", "2", "0"]])
def test_export_with_custom_choices_round_trips(api, admin_client, choices):
    post_json(
        api,
        FIELDS_URL,
        {"name": "tier", "label": "Tier", "kind": "choice", "choices": choices},
        201,
    )
    for choice in choices:
        post_assessment(api, tier=choice)
    content = admin_client.get("/records/heart/export.csv").getvalue()
    assert b",=A1" not in content
    file_import = Importer(api).upload(content, "heart")
    assert list_question_ids(file_import) == ["overlap"]  # asked of any anonymous rows
    assert get_counts(file_import) == [0, 0, 4]


def test_proposal_page_keeps_only_selected_columns(api, admin_client):
    url = f"/imports/{Importer(api).upload(build_register(30), 'heart')['id']}"
    assert f"{url}/fields" in admin_client.get(url).text
    data = {"keep": "fuel", "fuel-name": "age", "fuel-label": "Stove", "fuel-kind": "choice"}
    data["fuel-choices"] = "gas\r\nwood"
    forms = admin_client.post(f"{url}/fields", data).context["forms"]
    assert [list(form.errors) for form in forms] == [[], ["name"], []]
    with run_jobs_inline():
        admin_client.post(f"{url}/fields", data | {"fuel-name": "stove"})
    assert list(CustomField.objects.values_list("name", "choices")) == [("stove", ["gas", "wood"])]
    assert "Fuel" not in admin_client.get(url).context["preview"]["left_out"]


def test_field_pages_add_relabel_and_retire(admin_client):
    assert admin_client.post("/fields/heart/new", MARKER).status_code == 302
    url = f"/fields/{CustomField.objects.get().id}"
    admin_client.post(url, {"label": "Troponin ratio"})
    admin_client.post(f"{url}/retire")
    field = get_disease("heart").fields["marker"]
    assert (field.label, field.is_retired) == ("Troponin ratio", True)


def test_commands_keep_column_and_retire_field(transactional_db, starter_models, tmp_path):
    path, output = tmp_path / "register.csv", StringIO()
    path.write_text(build_register(30))
    call_command("import", "heart", path, "--check", stdout=StringIO(), stderr=output)
    assert "--keep-column Fuel" in output.getvalue()
    for _ in range(2):
        call_command("import", "heart", path, "--keep-column", "Fuel", stderr=output)
    assert get_records()["P0"]["fuel"] in ("gas", "wood")
    with pytest.raises(CommandError):
        call_command("import", "heart", path, "--keep-column", "Phone")
    call_command("field", "retire", "heart", "fuel")
    assert CustomField.objects.get().is_retired


def test_assessment_during_outage_with_custom_answer_reports_red_flag(api):
    def fail_query(*_):
        raise OperationalError

    post_json(api, FIELDS_URL, MARKER, 201)
    body = {"disease": "heart", "answers": {"marker": 7, "acute_chest_pain": True}}
    with connection.execute_wrapper(fail_query):
        response = api.post("/api/v1/assessments", body)
    assert (response.status_code, response.json()["band"]) == (503, "urgent")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("![a](http://b) <i>*c*", r"!\[a\](http\://b) \<i>\*c\*"),
        ("# a", r"\# a"),
        ("1. a", r"1\. a"),
        ("Risk <1% or >99%", "Risk <1% or >99%"),
    ],
)
def test_escape_markdown_escapes_only_syntax(text, expected):
    assert escape_markdown(text) == expected


def test_fhir_assess_unknown_unit_names_custom_unit(api):
    post_json(api, FIELDS_URL, MARKER | {"unit": "ng/mL"}, 201)
    item = {"linkId": "marker", "answer": [{"valueQuantity": {"value": 4, "unit": "furlong"}}]}
    resource = {"resourceType": "QuestionnaireResponse", "status": "completed", "item": [item]}

    (issue,) = post_json(api, "/fhir/Questionnaire/heart/$assess", resource, 400)["issue"]

    assert issue["diagnostics"] == "unknown_unit"
    assert "ng/mL" in issue["details"]["text"]
