"""Selecting a clinic in REST, FHIR and CDS Hooks requests."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from assessments.integrations.models import CdsClient, Prefill
from assessments.models import Assessment
from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.models import Clinic
from diseases import get_disease
from tests.assessments.integrations.builders import (
    build_bmi,
    build_hook_request,
    build_patient,
    build_response,
)
from tests.assessments.integrations.test_cds_clients import build_form_data, post_hook, sign_jwt
from tests.diagnosis_site.clinics.support import (
    ANSWERS,
    add_patient,
    count_access_denials,
    get_error,
    import_file,
    post_assessment,
)

RED_FLAG_BODY = {"disease": "heart", "answers": {"acute_chest_pain": True}}


def list_clinic_keys(api, path):
    return [row["clinic"] for row in api.get(f"/api/v1/{path}").json()["results"]]


def test_single_clinic_site_omits_clinic_from_responses(create_api_client):
    api = create_api_client("doctor")
    assert "clinic" not in post_assessment(api, "0001", clinic="main").json()
    for path in ("assessments", "records", "patients"):
        assert "clinic" not in api.get(f"/api/v1/{path}").json()["results"][0]


def test_token_with_several_clinics_must_name_one(create_clinic_api):
    api = create_clinic_api("doctor", "main", "north")
    assert get_error(post_assessment(api)) == (400, "clinic", "required")
    created = post_assessment(api, "0001", clinic="north").json()
    assert created["clinic"] == "north"
    assert api.get(f"/api/v1/assessments/{created['id']}").json() == created
    batch = {"disease": "diabetes", "rows": [{"answers": ANSWERS}], "clinic": "main"}
    assert api.post("/api/v1/assessments/batch", batch).json()["results"][0]["clinic"] == "main"
    record = {"disease": "diabetes", "answers": ANSWERS, "patient": "0001"}
    assert api.post("/api/v1/records?clinic=main", record).json()["clinic"] == "main"
    assert list_clinic_keys(api, "records") == ["main", "main", "north"]
    assert list_clinic_keys(api, "patients") == ["main", "north"]
    for path in ("assessments", "records", "patients"):
        assert list_clinic_keys(api, f"{path}?clinic=north") == ["north"]


def test_clinic_in_query_and_another_in_body_is_rejected(create_clinic_api):
    api = create_clinic_api("doctor", "main", "north")
    response = api.post("/api/v1/patients?clinic=main", {"record_number": "1", "clinic": "north"})
    assert get_error(response) == (400, "clinic", "unknown_clinic")


def test_unknown_and_foreign_clinics_are_rejected_alike_and_audited(create_clinic_api):
    api = create_clinic_api("doctor", "north")
    # With an idempotency key, the handler's transaction is rolled back.
    responses = [
        post_assessment(api, headers={"Idempotency-Key": "k"}, clinic=key, **RED_FLAG_BODY)
        for key in ("main", "nowhere", "", 1, ["north"])
    ]
    assert get_error(responses[0]) == (400, "clinic", "unknown_clinic")
    assert all(response.json() == responses[0].json() for response in responses)
    assert responses[0].json()["band"] == "urgent"
    assert get_error(api.get("/api/v1/records?clinic=main")) == (400, "clinic", "unknown_clinic")
    assert count_access_denials() == 6
    assert not Assessment.objects.exists()


def test_token_without_clinic_is_rejected_and_audited(create_clinic_api):
    api = create_clinic_api("doctor", "north")
    assert api.get("/api/v1/patients").status_code == 200
    User.objects.get(role="doctor").clinics.clear()
    assert get_error(api.get("/api/v1/patients")) == (403, "clinic", "no_clinic")
    assert count_access_denials() == 1


@pytest.mark.parametrize("role", ["doctor", "admin"])
def test_token_older_than_second_clinic_keeps_writing_to_the_first(create_api_client, role):
    api = create_api_client(role)
    patient = add_patient(api)
    Clinic.objects.create(key="north", name="North")
    add_patient(create_api_client("admin", "newer"), clinic="north")
    assert post_assessment(api, "0001").json()["clinic"] == "main"
    matches = api.post("/api/v1/patients/search", {"text": "0001"}).json()["results"]
    assert [match["id"] for match in matches] == [patient["id"]]
    assert post_assessment(api, clinic="north").status_code == {"doctor": 400, "admin": 201}[role]


def test_stored_response_is_not_replayed_after_its_clinic_is_withdrawn(
    create_clinic_api, second_clinic
):
    api, headers = create_clinic_api("doctor", "main"), {"Idempotency-Key": "k"}
    post_assessment(api, "0001", headers)
    assert post_assessment(api, "0001", headers)["Idempotent-Replayed"] == "true"
    User.objects.get(role="doctor").clinics.set([second_clinic])
    assert get_error(post_assessment(api, "0001", headers)) == (
        422,
        "Idempotency-Key",
        "key_reused",
    )


def test_assessment_makes_as_many_queries_with_two_clinics_as_with_one(create_api_client):
    api = create_api_client("integration")

    def count_queries(record_number):
        for _ in range(2):  # fills the caches
            post_assessment(api, "0001")
        with CaptureQueriesContext(connection) as queries:
            assert post_assessment(api, record_number).status_code == 201
        return len([query for query in queries if "api_callcount" not in query["sql"]])

    counts = [count_queries(number) for number in (None, "0001", "new 1")]
    Clinic.objects.create(key="north", name="North")
    assert [count_queries(number) for number in (None, "0001", "new 2")] == counts


def test_import_is_stored_and_listed_in_its_clinic(create_clinic_api):
    api = create_clinic_api("admin")
    assert import_file(api, "age,sex,bmi\n50,male,31", clinic="north")["clinic"] == "north"
    assert list_clinic_keys(api, "records") == list_clinic_keys(api, "imports") == ["north"]
    assert list_clinic_keys(api, "imports?clinic=main") == []


def test_fhir_operation_takes_clinic_from_query_or_parameters(create_clinic_api):
    api, url = (
        create_clinic_api("integration", "main", "north"),
        "/fhir/Questionnaire/diabetes/$assess",
    )
    resource = build_response(get_disease("diabetes"), **ANSWERS)
    parameters = [{"name": "data", "resource": resource}, {"name": "clinic", "valueString": "main"}]
    assert api.post(url, resource).status_code == 400
    assert api.post(f"{url}?clinic=north", resource).status_code == 201
    assert api.post(url, {"resourceType": "Parameters", "parameter": parameters}).status_code == 201
    keys = Assessment.objects.order_by("id").values_list("clinic__key", flat=True)
    assert list(keys) == ["north", "main"]


def test_cds_hook_takes_clinic_from_extension(create_clinic_api):
    api = create_clinic_api("integration", "main", "north")
    body = build_hook_request(build_patient(age=70), build_bmi(40))
    assert get_error(api.post("/cds-services/diabetes", body)) == (400, "clinic", "required")
    api.post("/cds-services/diabetes", body | {"extension": {"pretest.clinic": "north"}})
    assert Prefill.objects.get().clinic.key == "north"


def test_cds_client_keeps_first_clinic_until_it_is_reassigned(admin_client):
    admin_client.post("/cds-clients", build_form_data())
    Clinic.objects.create(key="north", name="North")
    assert post_hook(sign_jwt()).status_code == 200
    client = CdsClient.objects.get()
    assert [clinic.key for clinic in client.user.clinics.all()] == ["main"]
    admin_client.post(client.get_absolute_url(), build_form_data(clinics="north", is_active="on"))
    assert [clinic.key for clinic in client.user.clinics.all()] == ["north"]
    assert post_hook(sign_jwt(), "/cds-services/tb?clinic=main").status_code == 400
