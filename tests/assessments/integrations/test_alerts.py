"""Findings that answer no field still rule out a reassuring result."""

import pytest

from assessments.integrations.extraction.values import GapSeverity
from diseases import get_disease
from tests.assessments.integrations.builders import (
    ICD_10,
    build_bmi,
    build_bundle,
    build_concept,
    build_condition,
    build_diagnosis,
    build_glucose,
    build_observation,
    build_patient,
    build_pressure,
    build_response,
    extract_record,
    extract_values,
    format_days_ago,
    post_assess_operation,
)

INTERPRETATION = "http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation"
TROPONIN_RANGE = [{"high": {"value": 14}}]
NO_ACUTE_PAIN = build_response(get_disease("heart"), acute_chest_pain=False)


def build_troponin(value, **elements):
    return build_observation("89579-7", value, "ng/L", **elements)


@pytest.mark.parametrize(
    ("disease", "resources", "expected"),
    [
        ("diabetes", [build_diagnosis("I16.1")], GapSeverity.CRITICAL),
        ("diabetes", [build_diagnosis("E11.641")], GapSeverity.CRITICAL),
        ("diabetes", [build_diagnosis("E16.2"), build_glucose(90, days=30)], GapSeverity.CRITICAL),
        ("diabetes", [build_diagnosis("E16.2"), build_glucose(90)], None),
        ("diabetes", [build_diagnosis("E16.2", clinical="resolved")], None),
        ("diabetes", [build_diagnosis("E16.2", days=30)], GapSeverity.UNCERTAIN),
        ("diabetes", [build_condition("E16.2", ICD_10)], GapSeverity.UNCERTAIN),
        ("diabetes", [build_diagnosis("E16.2", days=400)], None),
        ("diabetes", [build_diagnosis("R73.9")], GapSeverity.UNCERTAIN),
        ("diabetes", [build_diagnosis("R73.9"), build_observation("4548-4", 5.2, "%")], None),
        ("diabetes", [build_diagnosis("Z79.4")], GapSeverity.UNCERTAIN),
        ("diabetes", [build_diagnosis("Z79.4"), build_diagnosis("E11.9")], None),
        ("diabetes", [build_observation("25428-4", valueString="4+")], GapSeverity.UNCERTAIN),
        ("diabetes", [build_observation("25428-4", valueString="Negative")], None),
        ("diabetes", [build_glucose(450, days=9), build_glucose(110)], GapSeverity.UNCERTAIN),
        (
            "diabetes",
            [build_glucose(450, days=9), build_glucose(110), build_diagnosis("E11.9")],
            None,
        ),
        ("diabetes", [build_glucose(130, days=9), build_glucose(110)], None),
        ("heart", [build_diagnosis("O14.13")], GapSeverity.CRITICAL),
        ("heart", [build_diagnosis("O14.13"), build_pressure(150, 95)], None),
        ("heart", [build_troponin(900, referenceRange=TROPONIN_RANGE)], GapSeverity.CRITICAL),
        ("heart", [build_diagnosis("I46.9"), NO_ACUTE_PAIN], GapSeverity.UNCERTAIN),
        ("heart", [build_troponin(5, referenceRange=TROPONIN_RANGE)], None),
        (
            "heart",
            [build_troponin(900, interpretation=[build_concept("H", INTERPRETATION)])],
            GapSeverity.CRITICAL,
        ),
    ],
)
def test_extract_answers_with_uncounted_finding_records_expected_gap(disease, resources, expected):
    gaps = extract_record(disease, *resources).gaps
    assert max((gap.severity for gap in gaps), default=None) == expected


def test_hypertensive_emergency_without_pressure_is_urgent_in_both_interfaces(
    integration_client, get_cards
):
    resources = (build_bmi(21), build_diagnosis("I16.1"))
    outcome = post_assess_operation(
        integration_client, "diabetes", build_bundle(build_patient(age=24), *resources), 422
    )
    assert outcome["issue"][0]["details"]["text"].startswith("Urgent.")
    assert get_cards("diabetes", *resources)[0]["indicator"] == "critical"


@pytest.mark.parametrize(("days_overdue", "expected"), [(-40, True), (7, True), (60, None)])
def test_extract_answers_with_due_date_reads_pregnancy(days_overdue, expected):
    due_date = build_observation("11778-8", days=100, valueDateTime=format_days_ago(days_overdue))
    assert extract_values("diabetes", due_date).get("pregnant") is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("MTB detected; Rif resistance DETECTED", True),
        ("MTB detected, rifampicin resistant", True),
        ("MTB detected, RIF resistance not detected", None),
        ("MTB detected, no rifampicin resistance detected", None),
        ("MTB detected", None),
    ],
)
def test_extract_answers_with_molecular_report_reads_resistance(text, expected):
    answers = extract_values("tb", build_observation("88874-3", valueString=text))
    assert (answers["sputum_test_positive"], answers.get("rifampicin_resistant")) == (
        True,
        expected,
    )
