"""An admin sees the unmapped codes that the site receives, and maps its local codes."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from assessments.integrations import retention
from assessments.integrations.models import CodeMapping, UnmappedCode
from assessments.integrations.terminology.services import create_mapping
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.inventory import delete_expired_data
from tests.assessments.integrations.builders import (
    build_bmi,
    build_bundle,
    build_concept,
    build_condition,
    build_glucose,
    build_observation,
    build_patient,
    get_used_values,
    post_assess_operation,
)
from tests.support.browser import assert_accessible

LOCAL = "https://ehr.example.org/codes"
LOCAL_GLUCOSE = build_glucose(
    450, code=build_concept("BM1", LOCAL) | {"text": "Stick test of Mr Okoro"}
)


def test_unmapped_codes_are_counted_per_request_without_text(integration_client, get_cards):
    resources = (
        build_bmi(),
        LOCAL_GLUCOSE,
        LOCAL_GLUCOSE,
        build_condition("Mr Okoro has gout", LOCAL),
        build_observation("82810-3", valueCodeableConcept=build_concept("P", LOCAL)),
    )
    get_cards("diabetes", *resources)
    post_assess_operation(
        integration_client,
        "diabetes",
        build_bundle(build_patient(24, "female"), build_bmi(21), *resources[1:]),
        422,
    )
    counts = UnmappedCode.objects.order_by("code").values_list("usage", "code", "request_count")
    assert list(counts) == [("observation", "BM1", 2), ("result", "P", 2)]
    assert "Okoro" not in str(list(UnmappedCode.objects.values()))


@pytest.mark.browser
def test_code_mapping_created_by_form_changes_card_until_deleted(get_cards, open_page, admin):
    assert get_cards("diabetes", build_bmi(21), LOCAL_GLUCOSE) == []
    page = open_page(admin)
    page.goto("/record-codes")
    assert_accessible(page)
    page.get_by_role("link", name="Map BM1").click()
    page.get_by_label("Meaning").select_option("random_glucose")
    assert_accessible(page)
    page.get_by_role("button", name="Save mapping").click()
    page.get_by_text("No unmapped code").wait_for()
    assert get_cards("diabetes", build_bmi(21), LOCAL_GLUCOSE)[0]["indicator"] == "critical"
    page.get_by_role("button", name="Remove the mapping of BM1").click()
    page.get_by_role("link", name="Map BM1").wait_for()
    assert get_cards("diabetes", build_bmi(21), LOCAL_GLUCOSE) == []
    assert AuditEntry.objects.filter(action__startswith="code_mapping.").count() == 2


def test_mappings_apply_to_diagnoses_results_and_prefetch(integration_client, client, admin):
    meanings = {"DM": "diabetes", "P": "=yes", "a,b&c": "random_glucose", "DM-EDU": "ignored"}
    for code, meaning in [*meanings.items()] * 2:
        create_mapping(user=admin, system=LOCAL, code=code, meaning=meaning)
    status = build_observation("82810-3", valueCodeableConcept=build_concept("P", LOCAL))
    record = build_bundle(build_patient(30, "female"), build_condition("DM", LOCAL), status)
    answers = get_used_values(post_assess_operation(integration_client, "diabetes", record))
    assert (answers["known_diabetes"], answers["pregnant"]) == (True, True)
    assert CodeMapping.objects.count() == len(meanings)
    assert f"{LOCAL}|a%5C%2Cb%26c" in client.get("/cds-services").content.decode()


def test_ignored_mapping_suppresses_keyword_match(get_cards, admin):
    entry = build_condition("X1", LOCAL)
    entry["code"]["text"] = "Diabetic diet leaflet"
    assert get_cards("diabetes", build_bmi(21), entry)
    create_mapping(user=admin, system=LOCAL, code="X1", meaning="ignored")
    assert get_cards("diabetes", build_bmi(21), entry) == []


@pytest.mark.parametrize("path", ["/record-codes", "/record-codes/new"])
def test_code_pages_for_doctor_are_forbidden(doctor_client, path):
    assert doctor_client.get(path).status_code == 403


@pytest.mark.slow
def test_retention_with_excess_or_expired_codes_deletes_them(get_cards, monkeypatch):
    monkeypatch.setattr(retention, "MAX_STORED_CODES", 1)
    get_cards("diabetes", LOCAL_GLUCOSE)
    get_cards("diabetes", LOCAL_GLUCOSE, build_condition("X1", LOCAL))
    delete_expired_data()
    assert UnmappedCode.objects.get().code == "BM1"
    with time_machine.travel(timezone.now() + timedelta(days=91)):
        delete_expired_data()
    assert not UnmappedCode.objects.exists()
