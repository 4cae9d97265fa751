"""A disease's tests and evidence terms as formulas that a reader can evaluate.

The definitions in `diseases` are functions, so their conditions are restated here. Constant ratios
are computed from the definitions, and the tests compare both forms on random patients.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diseases.definition import Disease
from diseases.diagnostic_tests import DiagnosticTest, FieldValues
from diseases.evidence import EvidenceTerm
from diseases.heart import evidence as heart
from diseases.heart.findings import MIN_PEAK_RATE_FRACTION, SEVERE_CALCIUM_SCORE
from diseases.tb import evidence as tb
from diseases.validation import validate_answers
from models_registry.reports.types import JsonObject


class ResultFormulas(NamedTuple):
    """The conditions of a `DiagnosticTest`, and its `negative_boundary` by field name."""

    positive: str
    negative: str
    normal: str | None = None
    boundary: dict[str, str] | None = None


NORMAL_EXERCISE = "exercise_angina == 0 and st_depression < 1"
MIN_ADEQUATE_AGE = f"220 - max_heart_rate / {MIN_PEAK_RATE_FRACTION}"
# By test key. Any other test is positive if its one field is above 0, and negative if it is 0.
RESULT_FORMULAS = {
    "crp": ResultFormulas("crp > 5", "crp <= 5"),
    "urine_lam": ResultFormulas(
        "urine_lam_positive == 1 and hiv == 1",
        "urine_lam_positive == 0 and hiv == 1",
        boundary={"hiv": "nan"},
    ),
    "exercise": ResultFormulas(
        "exercise_angina == 1 or st_depression >= 1",
        f"{NORMAL_EXERCISE} and age >= {MIN_ADEQUATE_AGE} - 1e-9",
        NORMAL_EXERCISE,
        {"age": f"{MIN_ADEQUATE_AGE} - 1e-6"},
    ),
    "calcium": ResultFormulas(f"calcium_score >= {SEVERE_CALCIUM_SCORE}", "calcium_score < 1"),
}
# The fields, by test key, whose values each have a ratio, with the number of values of each.
LOOKUP_FIELDS = {
    "resting_ecg": ("resting_ecg", len(heart.RESTING_ECG_RATIOS)),
    "fluoroscopy": ("vessels", len(heart.VESSEL_RATIOS)),
}
EXAMPLE_PATIENT = {"age": 50, "hiv": 1}  # every test's ratios apply to this patient


def describe_tests(disease: Disease, inputs: Sequence[str]) -> list[JsonObject]:
    """Return the tests of `disease` that have fields, for a model of `inputs`."""
    return [
        {
            "key": test.key,
            "label": test.label,
            "fields": list(disease.test_fields[test.key]),
            "result_fields": list(test.result_fields),
            "is_reference": test.is_reference,
            "superseded_by": list(test.superseded_by),
            "results": _get_result_formulas(test)._asdict() if test.is_signed else None,
            "term": _describe_term(test.term, _list_test_cases(disease, test))
            if test.term and set(inputs).isdisjoint(test.term.fields)
            else None,
        }
        for test in disease.diagnostic_tests
        if test.result_fields
    ]


def describe_findings(disease: Disease, inputs: Sequence[str]) -> list[JsonObject]:
    """Return the finding terms of `disease` that apply to a model of `inputs`."""
    low, high = tb.BMI_RANGE
    bmi_case = {
        "when": f"known(bmi) and not (pregnant == 1 and bmi > {tb.BMI_CENTRE})",
        "log_ratio": f"{tb.BMI_SLOPE} * (min(max(bmi, {low}), {high}) - {tb.BMI_CENTRE})",
    }
    cases = {tb.BMI_TERM: [bmi_case]}
    return [
        _describe_term(term, cases[term])
        for term in disease.finding_terms
        if set(inputs).isdisjoint(term.fields)
    ]


def _describe_term(term: EvidenceTerm, cases: list[dict[str, str]]) -> JsonObject:
    return {
        "label": term.label,
        "group": term.group,
        "source": term.source,
        "population": term.population,
        "cases": cases,
    }


def _get_result_formulas(test: DiagnosticTest) -> ResultFormulas:
    name = test.result_fields[0]
    return RESULT_FORMULAS.get(test.key, ResultFormulas(f"{name} > 0", f"{name} == 0"))


def _list_test_cases(disease: Disease, test: DiagnosticTest) -> list[dict[str, str]]:
    assert test.term
    if test.key == "calcium":
        return _list_calcium_cases()
    unknown = validate_answers(disease, np.full((1, len(disease.fields)), np.nan))[0]
    patient = unknown.with_values(
        {name: value for name, value in EXAMPLE_PATIENT.items() if name in disease.fields}
    )
    log_ratios = {
        condition: float(test.term.compute(patient.with_values(example), np.zeros(1))[0][0])
        for condition, example in _list_examples(test).items()
    }
    return [
        {"when": condition, "log_ratio": str(log_ratio)}
        for condition, log_ratio in log_ratios.items()
        if not math.isnan(log_ratio)
    ]


def _list_examples(test: DiagnosticTest) -> dict[str, FieldValues]:
    """Map each condition under which `test` has a constant ratio to values that satisfy it."""
    if test.key in LOOKUP_FIELDS:
        name, value_count = LOOKUP_FIELDS[test.key]
        return {f"{name} == {value}": {name: value} for value in range(value_count)}
    if test.key == "sputum":
        result, kind = "sputum_test_positive", "sputum_test_type"
        examples: dict[str, FieldValues] = {
            f"{result} == {value} and {kind} == {index}": {result: value, kind: index}
            for value in (0, 1)
            for index in range(len(tb.SPUTUM_BY_TYPE) + 1)  # smear is the additional type
        }
        return examples | {f"{result} == 0 and not known({kind})": {result: 0}}
    formulas = _get_result_formulas(test)
    return {formulas.positive: test.positive_example, formulas.negative: test.negative_example}


def _list_calcium_cases() -> list[dict[str, str]]:
    starts = [0, *heart.CALCIUM_CATEGORY_STARTS.tolist()]
    cases = []
    for start, offset, slope in zip(
        starts, heart.CALCIUM_OFFSETS, heart.CALCIUM_SLOPES, strict=True
    ):
        limits = f"{heart.MAX_CALCIUM_PROBABILITY}{'' if start else ', expit(pretest)'}"
        probability = f"min({offset:.10g} + {slope:.10g} * expit(pretest), {limits})"
        cases.append(
            {"when": f"calcium_score >= {start}", "log_ratio": f"logit({probability}) - pretest"}
        )
    return cases[::-1]
