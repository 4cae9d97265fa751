"""The integrity of the value set files, and their lookup."""

import re
from collections import Counter
from dataclasses import replace

import pytest
from stdnum import luhn, verhoeff

from assessments.integrations.cds_hooks.prefetch import build_templates
from assessments.integrations.extraction.elements import Element
from assessments.integrations.extraction.quantities import convert_value
from assessments.integrations.extraction.resources import extract_answers, flatten_bundle
from assessments.integrations.fhir.questionnaire import build_questionnaire
from diseases import get_disease, list_diseases
from diseases.fields import Section, YesNo
from diseases.value_sets.definitions import Code, ConceptRole
from diseases.value_sets.index import get_standard_index
from diseases.value_sets.loader import DATA_DIRECTORY, load_concepts, load_policies, normalize_code
from tests.assessments.integrations.builders import (
    build_bmi,
    build_bundle,
    build_patient,
    build_response,
)

VALIDATORS = {
    "snomed": lambda code: verhoeff.is_valid(code) and code[-3:-1] in ("00", "10"),
    "loinc": lambda code: (
        re.fullmatch(r"LA\d+-\d", code) if code[0] == "L" else luhn.is_valid(code.replace("-", ""))
    ),
    "icd10": re.compile(r"[A-Z]\d[\dA]\w{0,4}").fullmatch,
    "ciel": str.isdigit,
    "cdcrec": re.compile(r"\d{4}-\d").fullmatch,
    "hl7": str.isupper,
}


def test_codes_all_have_valid_format_and_check_digit():
    assert [c.code for c in load_concepts() if not VALIDATORS[c.code.system](c.code.code)] == []
    assert not VALIDATORS["snomed"]("44054007")
    assert not VALIDATORS["loinc"]("4548-5")


def test_concepts_all_have_display_and_documented_source():
    readme = (DATA_DIRECTORY / "README.md").read_text()
    assert all(concept.display for concept in load_concepts())
    for source, count in Counter(concept.source for concept in load_concepts()).items():
        assert f"| `{source}` | {count:,} |" in readme
    assert all(f"`{role}`" in readme for role in ConceptRole)


def test_value_sets_and_policies_all_name_existing_fields():
    names = {concept.field_name for concept in load_concepts()} | set(load_policies())
    assert names - {name for d in list_diseases() for name in d.fields.names} == {""}


def test_thresholds_all_have_convertible_unit():
    units = {c.value.split()[2] for c in load_concepts() if c.role is ConceptRole.THRESHOLD}
    assert {convert_value(1, unit, unit) for unit in units} == {1}


@pytest.mark.parametrize(
    ("system", "code", "expected"),
    [
        ("urn:oid:2.16.840.1.113883.6.90", "I25.10", ("icd10", "I2510")),
        ("2.16.840.1.113883.6.3", "e11.4†", ("icd10", "E114")),
        ("http://fhir.de/CodeSystem/bfarm/icd-10-gm", "B20", ("icd10", "B20")),
        ("urn:oid:2.16.840.1.113883.6.96", " 44054006", ("snomed", "44054006")),
        ("http://snomed.info/sct/731000124108", "44054006", ("snomed", "44054006")),
        ("urn:oid:2.16.840.1.113883.6.1", "4548-4", ("loinc", "4548-4")),
        ("", "5085".ljust(36, "A"), ("ciel", "5085")),
        ("urn:oid:2.16.840.1.113883.6.4", "B20", ("urn:oid:2.16.840.1.113883.6.4", "B20")),
    ],
)
def test_normalize_code_with_alias_returns_canonical_code(system, code, expected):
    assert normalize_code(system, code) == expected


def test_find_concepts_with_icd_subcode_applies_longest_prefix():
    def get_roles(code):
        return {
            c.field_name: c.role for c in get_standard_index().find_concepts(Code("icd10", code))
        }

    assert get_roles("R112")["vomiting_or_drowsy"] is ConceptRole.DIAGNOSIS
    assert get_roles("R110")["vomiting_or_drowsy"] is ConceptRole.EXCLUDED


def test_integration_for_disease_without_value_sets_reads_its_response():
    sections = (Section("Signs", (YesNo("itch", "Itch"),)),)
    disease = replace(
        get_disease("tb"),
        key="scabies",
        sections=sections,
        required=("itch",),
        guidelines=(),
        exclusions=(),
        contradictions=(),
        derivations=(),
    )
    body = Element(
        build_bundle(build_patient(), build_bmi(), build_response(disease, itch=True)), "Bundle"
    )
    extracted = extract_answers(disease, get_standard_index(), flatten_bundle(body))
    assert extracted.get_answers() == {"itch": True}
    assert "conditions" in build_templates(disease, get_standard_index())
    assert build_questionnaire(disease, "/fhir")["item"][1]["item"][0]["linkId"] == "itch"
