"""The answers that each family of codes, units and result shapes gives."""

import pytest

from tests.assessments.integrations.builders import (
    LOINC,
    build_concept,
    build_condition,
    build_diagnosis,
    build_glucose,
    build_observation,
    build_patient,
    build_result,
    extract_record,
    extract_values,
    format_days_ago,
)

POSITIVE, NEGATIVE = "10828004", "260385009"
INTERPRETATION = "http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation"
CIEL = "https://cielterminology.org"
US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition"
FAMILIES = {
    ("diabetes", "pregnant"): "O14.03 O09.90 O24.410 Z3A.32 Z33.1 47200007 O13.3 O15.02 O21.0 "
    "O99.810 Z34.83 Z35.9 Z36.0 398254007 46764007 48194001 65147003 57630001 95605009",
    ("diabetes", "known_diabetes"): "368581000119106 E08.9 E10.65 E13.9 O24.111 422034002 "
    "127013003 313436004 4855003 230572002 420422005",
    ("heart", "diabetes"): "368581000119106 E11.40",
    ("heart", "known_cad"): "399211009 399261000 401303003 401314000 Z95.1 Z95.5 Z98.61 I25.2 "
    "I24.9 57054005 1755008 413838009",
    ("heart", "acute_chest_pain"): "I20.0 I21.4 I22.1 I24.9 I25.110 4557003 394659003 401303003",
    ("tb", "hiv"): "B20 B24 Z21 O98.712 62479008 91947003 165816005",
    ("tb", "cough"): "R05 R05.3 R05.9 68154008 11833005",
    ("tb", "fever"): "R50.9 7520000",
    ("tb", "weight_loss"): "R63.4 448765001 267024001",
    ("tb", "night_sweats"): "R61 42984000",
    ("tb", "tb_contact"): "Z20.1",
    ("tb", "known_tb"): "A15.0 A16.2 A17.0 A19.9 O98.013 56717001 154283005 423092005",
    ("tb", "pregnant"): "Z3A.32",
    ("tb", "severe_wasting"): "E41 E43",
    ("tb", "swollen_nodes"): "R59.0 30746006",
    ("heart", "pregnant"): "O14.03",
    ("heart", "dyspnoea"): "R06.02 R06.09 60845006",
    ("heart", "family_history_cad"): "134439009",
    ("diabetes", "prediabetes_history"): "R73.03 714628002 15777000 9414007",
    ("diabetes", "cardiovascular_disease"): "I63.9 I25.10 399211009",
    ("diabetes", "polycystic_ovary_syndrome"): "E28.2 237055002",
    ("diabetes", "ketones_positive"): "E10.10 R82.4",
}
LOOKALIKES = {
    ("diabetes", "pregnant"): "Z33.2 O80 Z39.2 O03.9 Z32.02",
    ("diabetes", "known_diabetes"): "O24.410 R73.03 Z83.3 E23.2 714628002 11687002",
    ("heart", "known_cad"): "Z82.49 I20.9 Z95.0",
    ("heart", "acute_chest_pain"): "I25.2 I20.8 I24.1 399211009 233819005",
    ("heart", "hypertension"): "I27.0 70995007 34742003",
    ("tb", "known_tb"): "Z22.7 R76.11 Z86.11 B90.9 11999007",
    ("tb", "hiv"): "Z20.6 Z11.4 R75",
}


@pytest.mark.parametrize(("disease", "field"), FAMILIES)
def test_condition_in_value_set_extracts_true(disease, field):
    codes = FAMILIES[disease, field].split()
    assert [c for c in codes if not extract_values(disease, build_diagnosis(c)).get(field)] == []


@pytest.mark.parametrize(("disease", "field"), LOOKALIKES)
def test_condition_outside_value_set_does_not_extract_true(disease, field):
    codes = LOOKALIKES[disease, field].split()
    assert [c for c in codes if extract_values(disease, build_diagnosis(c)).get(field)] == []


@pytest.mark.parametrize(
    ("resource", "expected"),
    [
        (build_observation("29463-7", 72500, "g"), {"weight": 72.5}),
        (build_observation("3141-9", 160, "[oz_av]"), {"weight": 4.535924}),
        (build_observation("8302-2", 1750, "mm"), {"height": 175}),
        (build_observation("4548-4", 6.1, "%{total}"), {"hba1c": 6.1}),
        (build_observation("17856-6", 6.1, "% of total Hgb"), {"hba1c": 6.1}),
        (build_observation("59261-8", 42, "mmol/mol{Hb}"), {"hba1c": 42}),
        (build_observation("39156-5", 31, "kg/m^2"), {"bmi": 31}),
        (build_observation("39156-5", 31, "kg/m²"), {"bmi": 31}),
        (build_observation("1558-6", 1.1, "g/L"), {"fasting_glucose": 110}),
        (build_observation("8480-6", 20, "kPa"), {"systolic_bp": 150.0124}),
        (build_observation("1521-4", 150, "mg/dL"), {"random_glucose": 150}),
        (build_glucose(None, valueString="450 mg/dL H"), {"random_glucose": 450}),
        (build_glucose(None, valueString="7,8 mmol/L"), {"random_glucose": 7.8}),
        (build_glucose(None, valueString=">600"), {"random_glucose": 600}),
        (build_glucose(None, valueString="1,200 mg/dL"), {}),
        (build_glucose(450, None), {"random_glucose": 450}),
        (build_glucose(5.2, None), {}),
        (
            build_glucose(None, valueRange={"low": {"value": 500, "unit": "mg/dL"}}),
            {"random_glucose": 500},
        ),
        (
            build_observation("55284-4", valueString="168/112 mmHg"),
            {"systolic_bp": 168, "diastolic_bp": 112},
        ),
        (build_observation("", 82, "kg", code=build_concept("5089", CIEL)), {"weight": 82}),
        (build_result("82810-3", "LA15173-0", LOINC), {"pregnant": True}),
        (build_result("82810-3", "LA26683-5", LOINC), {"pregnant": False}),
        (build_result("82810-3", "261665006"), {}),
        (build_result("2106-3", POSITIVE), {"pregnant": True}),
        (build_observation("11884-4", 32, "wk"), {"pregnant": True}),
        (
            {"resourceType": "DiagnosticReport", "contained": [build_glucose(450)]},
            {"random_glucose": 450},
        ),
    ],
)
def test_observation_in_any_representation_extracts_value(resource, expected):
    assert extract_values("diabetes", resource) == expected


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"valueCodeableConcept": build_concept("11214006")}, True),
        ({"valueCodeableConcept": build_concept("LA6576-8", LOINC)}, True),
        ({"valueCodeableConcept": {"text": "Reactive"}}, True),
        ({"valueString": "POSITIVE"}, True),
        ({"valueBoolean": True}, True),
        ({"interpretation": [build_concept("POS", INTERPRETATION)]}, True),
        ({"valueString": "Non-reactive"}, False),
        ({"valueString": "Indeterminate"}, None),
        ({"valueBoolean": False, "interpretation": [build_concept("POS", INTERPRETATION)]}, None),
    ],
)
@pytest.mark.parametrize("loinc", ["7917-8", "56888-1"])
def test_newer_hiv_test_overrides_negative_status(loinc, result, expected):
    earlier = build_result("55277-8", "165815009", days=30)
    assert extract_values("tb", earlier, build_observation(loinc, **result)).get("hiv") is expected


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (
            build_condition("77386006", clinical="resolved", abatementDateTime=format_days_ago(10)),
            False,
        ),
        (
            build_condition("72892002", clinical="inactive", abatementDateTime=format_days_ago(10)),
            False,
        ),
        (build_diagnosis("Z37.0"), False),
        (
            build_condition(
                "77386006", clinical="resolved", abatementDateTime=format_days_ago(400)
            ),
            True,
        ),
        (build_condition("77386006", clinical="resolved", recordedDate=format_days_ago(5)), True),
        (build_condition("77386006", abatementDateTime=format_days_ago(-60)), True),
        (
            build_diagnosis("O21.0", clinical="resolved", abatementDateTime=format_days_ago(10)),
            True,
        ),
    ],
)
def test_pregnancy_is_cleared_only_by_later_resolved_pregnancy_condition(later, expected):
    status = build_result("82810-3", "77386006", days=100)
    assert extract_values("diabetes", status, later)["pregnant"] is expected


@pytest.mark.parametrize(
    ("resource", "expected_days"),
    [
        (build_condition("68154008", onsetDateTime=format_days_ago(90)), 90),
        (build_diagnosis("68154008", days=90), 56),
        (build_condition("49727002", onsetDateTime=format_days_ago(45)), 45),
        (build_diagnosis("49727002"), None),
    ],
)
def test_active_cough_extracts_duration_from_onset_or_code(resource, expected_days):
    values = extract_values("tb", resource)
    assert (values["cough"], values.get("symptom_days")) == (True, expected_days)


@pytest.mark.parametrize(
    ("disease", "resource", "expected"),
    [
        ("tb", build_observation("1988-5", 4.2, "mg/dL"), {"crp": 4.2}),
        ("tb", build_observation("24467-3", 0.15, "10*9/L"), {"cd4": 150}),
        ("tb", build_observation("24467-3", 150, "{cells}/mm3"), {"cd4": 150}),
        ("tb", build_result("30745-4", "263654008"), {"xray_abnormal": True}),
        ("tb", build_result("89372-7", "260373001"), {"rifampicin_resistant": True}),
        (
            "tb",
            build_result("11477-7", NEGATIVE),
            {"sputum_test_positive": False, "sputum_test_type": "smear"},
        ),
        (
            "tb",
            build_result("38379-4", "260405006"),
            {"sputum_test_positive": True, "sputum_trace": True},
        ),
        (
            "tb",
            build_result("", "162204", CIEL, code=build_concept("162202", CIEL)),
            {
                "known_tb": True,
                "sputum_test_positive": True,
                "sputum_test_type": "xpert",
                "rifampicin_resistant": False,
            },
        ),
        ("diabetes", build_observation("2514-8", valueString="2+"), {"ketones_positive": True}),
        ("heart", build_observation("79087-3", 412, "{Agatston}"), {"calcium_score": 412}),
        ("heart", build_result("59282-4", POSITIVE), {"stress_echo_positive": True}),
        ("heart", build_result("58745-1", NEGATIVE), {"ccta_obstructive": False}),
    ],
)
def test_diagnostic_test_result_fills_its_fields(disease, resource, expected):
    assert extract_values(disease, resource) == expected


@pytest.mark.parametrize(
    ("codes", "expected"),
    [(["2028-9"], "asian"), (["2106-3", "2135-2"], "hispanic"), (["2106-3", "2054-5"], None)],
)
def test_unambiguous_us_core_race_extracts_ancestry(codes, expected):
    system = "urn:oid:2.16.840.1.113883.6.238"
    parts = [{"url": "ombCategory", "valueCoding": {"system": system, "code": c}} for c in codes]
    patient = build_patient(extension=[{"url": f"{US_CORE}/us-core-race", "extension": parts}])
    assert extract_values("diabetes", patient=patient).get("ancestry") == expected


def test_openmrs_symptom_observation_extracts_true():
    question, answer = (build_concept(code.ljust(36, "A"), None) for code in ("1729", "133027"))
    resource = build_observation("", code=question, valueCodeableConcept=answer)
    assert extract_values("tb", resource) == {"night_sweats": True}


def test_completed_bypass_procedure_extracts_known_coronary_disease():
    procedure = {"resourceType": "Procedure", "code": build_concept("232717009")}
    assert extract_values("heart", procedure | {"status": "completed"}) == {"known_cad": True}
    assert extract_values("heart", procedure | {"status": "not-done"}) == {}


@pytest.mark.parametrize(
    ("resources", "age", "expected"),
    [
        ([build_observation("8867-4", 130, "{beats}/min")], 30, True),
        (
            [build_observation("8310-5", 103, "[degF]"), build_observation("8867-4", 80, "/min")],
            30,
            True,
        ),
        (
            [
                build_observation("8867-4", 130, "/min", days=2),
                build_observation("8867-4", 80, "/min"),
            ],
            30,
            None,
        ),
        ([build_observation("8867-4", 130, "/min")], 2, None),
    ],
)
def test_newest_vital_sign_over_threshold_is_danger_sign(resources, age, expected):
    assert (
        extract_values("tb", *resources, patient=build_patient(age)).get("danger_signs") is expected
    )


def test_positive_sputum_overrides_later_negative_until_tb_resolves():
    results = (build_result("85362-2", POSITIVE, days=200), build_result("11477-7", NEGATIVE))
    cure = build_condition("154283005", clinical="resolved", abatementDateTime=format_days_ago(20))
    assert extract_values("tb", *results)["sputum_test_positive"] is True
    assert extract_values("tb", *results, cure)["sputum_test_positive"] is False


@pytest.mark.parametrize(
    "extension",
    [
        {"url": f"{US_CORE}/us-core-individual-sex", "valueCoding": {"code": "248152002"}},
        {"url": f"{US_CORE}/us-core-sex", "valueCode": "248152002"},
    ],
)
def test_patient_without_gender_uses_us_core_sex(extension):
    patient = build_patient(gender=None, extension=[extension])
    assert extract_record("diabetes", patient=patient).get_answers()["sex"] == "female"


def test_results_with_equal_timestamp_select_highest_severity():
    results = [
        build_glucose(value, effectiveDateTime=format_days_ago(0)[:10]) for value in (120, 40, 130)
    ]
    assert extract_values("diabetes", *results) == {"random_glucose": 40}
