import csv
from datetime import UTC, date, datetime
from itertools import chain, combinations
from uuid import UUID

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from assessments.integrations.models import CdsClient
from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.services.tokens import issue_token
from diagnosis_site.audit import selectors
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.audit.services import record_audit_entries, record_audit_entry
from diagnosis_site.ids import new_ids
from patients.models import Patient
from patients.services.patients import merge_patients

PATIENT_ID, OTHER_PATIENT_ID, ASSESSMENT_ID = (UUID(int=n) for n in (1, 2, 3))


@pytest.fixture
def audit_entries(doctor, admin, settings):
    """Create three audit entries. 20:00 UTC on 1 March is 2 March in the site's time zone."""
    settings.TIME_ZONE = "Asia/Kolkata"
    with time_machine.travel(datetime(2026, 3, 1, 12, tzinfo=UTC)):
        record_audit_entry(doctor, "assessment.viewed", patient=PATIENT_ID, subject=ASSESSMENT_ID)
    with time_machine.travel(datetime(2026, 3, 1, 20, tzinfo=UTC)):
        record_audit_entry(doctor, "patient.viewed", patient=OTHER_PATIENT_ID)
        record_audit_entry(admin, "patient.erased", patient=PATIENT_ID)


def export_rows(client, query=""):
    text = client.get(f"/audit/export?{query}").getvalue().decode("utf-8-sig")
    return list(csv.DictReader(text.splitlines()))


@pytest.mark.parametrize(
    ("query", "expected_actions"),
    [
        ("user=Doctor", ["patient.viewed", "assessment.viewed"]),
        ("user=nobody", []),
        ("action=patient.erased", ["patient.erased"]),
        ("until=2026-03-01", ["assessment.viewed"]),
        ("since=2026-03-02&until=2026-03-02", ["patient.erased", "patient.viewed"]),
        (f"patient={PATIENT_ID}", ["patient.erased", "assessment.viewed"]),
        (f"patient={PATIENT_ID}&user=admin&action=patient.erased", ["patient.erased"]),
        ("patient=…00000001", ["patient.erased", "assessment.viewed"]),
        ("subject=00000003", ["assessment.viewed"]),
        (f"subject={ASSESSMENT_ID}", ["assessment.viewed"]),
    ],
)
def test_filters_give_equal_results_in_page_api_and_export(
    audit_entries, admin_client, create_api_client, query, expected_actions
):
    table_rows = admin_client.get(f"/audit?{query}").context["rows"]
    assert [row.entry.action for row in table_rows] == expected_actions
    results = create_api_client("admin").get(f"/api/v1/audit?{query}").json()["results"]
    assert [entry["action"] for entry in results] == expected_actions
    rows = export_rows(admin_client, query)
    assert [row["action"] for row in rows if row["action"] != "audit.exported"] == expected_actions
    assert AuditEntry.objects.filter(action="audit.exported").count() == 1


def test_audit_page_links_subjects_and_lists_actions(audit_entries, admin_client):
    page = admin_client.get("/audit").text
    assert f'href="/assessments/{ASSESSMENT_ID}"' in page
    assert selectors.list_recorded_actions() == [
        "assessment.viewed",
        "patient.erased",
        "patient.viewed",
    ]


def test_pagination_equal_timestamps_skips_no_entry(
    doctor, admin_client, create_api_client, monkeypatch
):
    monkeypatch.setattr(selectors, "EXPORT_CHUNK_SIZE", 2)
    patients = new_ids(7)
    record_audit_entries(doctor, "patient.viewed", patients=patients)
    client, url, patient_ids = create_api_client("admin"), "/api/v1/audit?user=doctor&limit=3", []
    while url:
        page = client.get(url).json()
        url, patient_ids = (
            page["next"],
            patient_ids + [entry["patient"] for entry in page["results"]],
        )
    assert patient_ids == [str(patient) for patient in reversed(patients)]
    assert [row["patient"] for row in export_rows(admin_client, "user=doctor")] == patient_ids


def test_export_formula_username_is_escaped(admin_client):
    record_audit_entry(User.objects.create(username="@sum", role="doctor"), "patient.viewed")
    assert export_rows(admin_client, "action=patient.viewed")[0]["user"] == "'@sum"


@pytest.mark.parametrize(
    "query",
    [
        "patient=MRN-1",
        "patient=12345678",
        "until=9999-12-31",
        "until=2026-01-01&since=2026-01-02",
        "cursor=" + "9" * 30,
    ],
)
def test_invalid_filter_returns_400_with_field_name(admin_client, create_api_client, query):
    assert admin_client.get(f"/audit?{query}").status_code == 400
    assert admin_client.get(f"/audit/export?{query}").status_code == 400
    problem = create_api_client("admin").get(f"/api/v1/audit?{query}").json()
    assert (problem["status"], problem["errors"][0]["field"]) == (400, query.partition("=")[0])


def test_audit_trail_non_admin_returns_403(doctor_client, create_api_client):
    responses = [doctor_client.get("/audit"), doctor_client.get("/audit/export")]
    responses += [
        create_api_client(role).get("/api/v1/audit") for role in ("doctor", "integration")
    ]
    assert {response.status_code for response in responses} == {403}


def test_audit_page_query_count_is_constant(audit_entries, admin_client, django_assert_num_queries):
    with CaptureQueriesContext(connection) as baseline_queries:
        admin_client.get("/audit")
    expected_query_count = len(baseline_queries)
    for n in range(20):
        user = User.objects.get_service_account(str(n), "doctor")
        record_audit_entries(
            user, f"thing.{n}", patients=new_ids(2), subjects=[user.id, ASSESSMENT_ID]
        )
    with django_assert_num_queries(expected_query_count):
        admin_client.get("/audit")


@pytest.mark.slow
def test_search_each_filter_combination_uses_most_selective_index(audit_entries):
    """Check each query plan on SQLite only: PostgreSQL's plans depend on table statistics."""
    day, newest_id = date(2026, 3, 1), AuditEntry.objects.latest("id").id
    filters = {"user": "doctor", "action": "assessment.viewed", "since": day, "until": day}
    filters |= {"patient": PATIENT_ID, "subject": ASSESSMENT_ID}
    for names in chain.from_iterable(combinations(filters, n) for n in range(1, 7)):
        with CaptureQueriesContext(connection) as queries:
            page_entries, _ = selectors.AuditSearch(
                **{name: filters[name] for name in names}
            ).get_page(50, newest_id)
        assert page_entries[-1].subject == ASSESSMENT_ID
        if connection.vendor == "sqlite":
            sql = next(query["sql"] for query in queries if "LIMIT 51" in query["sql"])
            plan = str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {sql}").fetchall())
            ids = [name for name in names if name in ("patient", "subject")]
            index_suffix = "_".join(name for name in names if name in ("user", "action")) or "time"
            assert any(f"audit_by_{index} " in plan for index in ids or [index_suffix]), names
            assert "TEMP B-TREE" not in plan, names


def test_short_id_shared_by_two_patients_is_rejected(doctor, create_api_client):
    record_audit_entries(doctor, "patient.viewed", patients=[PATIENT_ID, UUID(int=2**64 + 1)])
    problem = create_api_client("admin").get("/api/v1/audit?patient=00000001").json()
    assert [error["code"] for error in problem["errors"]] == ["ambiguous"]


def test_trail_shows_tokens_and_cds_clients_by_name(admin, admin_client):
    issue_token(user=admin, name="Laboratory", role="integration")
    account = User.objects.get_service_account(f"CDS client {OTHER_PATIENT_ID}", "integration")
    User.objects.filter(id=account.id).update(name="Ward system")
    client = CdsClient.objects.create(user=account, name="Ward system", issuer="x", keys={})
    record_audit_entry(account, "cds_client.changed", subject=client.id)
    table_rows = admin_client.get("/audit").context["rows"]
    assert [(row.user_label, row.subject_name) for row in table_rows] == [
        ("Ward system (integration)", "Ward system"),
        ("admin", "Token for Laboratory"),
    ]


def test_patient_filter_includes_merged_duplicate_and_csv_export(create_api_client, admin_client):
    client = create_api_client("admin")
    for number in ("kept", "duplicate"):
        body = {"disease": "tb", "patient": number, "answers": {"age": 40}}
        assert client.post("/api/v1/assessments", body).status_code == 201
    kept, duplicate = (Patient.objects.get(record_number=n).id for n in ("kept", "duplicate"))
    merge_patients(user=User.objects.get_command_line_user(), keep_id=kept, duplicate_id=duplicate)
    admin_client.get("/records/tb/export.csv").getvalue()
    results = client.get(f"/api/v1/audit?patient={kept}").json()["results"]
    actions = {(entry["action"], entry["patient"]) for entry in results}
    assert {("assessment.created", str(duplicate)), ("records.exported", None)} <= actions
