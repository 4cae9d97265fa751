"""Serialization of a model's rules, with their display text."""

from collections.abc import Sequence
from typing import Any

from diseases.answers import serialize_answer
from diseases.definition import Disease
from diseases.formatting import format_number, format_premise
from diseases.messages import mark_plural
from diseases.messages import mark_text as _
from models_registry.learning.predictor import Predictor

NamedCondition = tuple[str, str, float]  # a condition's field, operator and value


def serialize_rules(
    disease: Disease, predictor: Predictor, prevalence: float
) -> list[dict[str, Any]]:
    """Return the API form of each rule of `predictor`, with its risk ratio at `prevalence`."""
    rulebook, names = predictor.rules, [feature.name for feature in predictor.features]
    return [
        serialize_rule(
            disease,
            [
                (names[condition.column], condition.op, float(condition.value))
                for condition in rule.conditions
            ],
            ratio=ratio,
            patients=int(rule.patient_count),
        )
        for rule, ratio in zip(
            rulebook.rules, rulebook.compute_risk_ratios(prevalence).tolist(), strict=True
        )
    ]


def serialize_rule(
    disease: Disease,
    conditions: Sequence[NamedCondition],
    *,
    ratio: float,
    patients: int | None,
    source: str = "",
) -> dict[str, Any]:
    """Return the API form of a rule. `format_rule` describes the parameters."""
    serialized_conditions = [
        {"field": name, "op": op, "value": serialize_answer(disease.fields[name], value)}
        for name, op, value in conditions
    ]
    return {
        "text": format_rule(disease, conditions, ratio=ratio, patients=patients, source=source),
        "conditions": serialized_conditions,
        "ratio": ratio,
        "patients": patients,
    }


def format_rule(
    disease: Disease,
    conditions: Sequence[NamedCondition],
    *,
    ratio: float,
    patients: int | None,
    source: str = "",
) -> str:
    """Return the text of a rule.

    A mined rule has `patients`, an evidence term has a `source`, and a model's term has neither.
    """
    parts = format_rule_parameters(disease, conditions, ratio)
    if patients is not None:
        # Translators: {disease} is "TB", "coronary narrowing" or "an HbA1c of 6.5% or more", so
        # nothing may agree with it. {ratio} is a multiplier, and can be under 1.
        return mark_plural(
            "IF {conditions} THEN {disease} is {ratio} times as likely; seen in {count} patient",
            "IF {conditions} THEN {disease} is {ratio} times as likely; seen in {count} patients",
            patients,
            count=format_number(patients, ","),
            **parts,
        )
    if source:
        # Translators: odds, not probability. {ratio} is a multiplier, and can be under 1.
        return _(
            "IF {conditions} THEN the odds of {disease} are {ratio} times as high ({source})",
            source=source,
            **parts,
        )
    return _(
        "IF {conditions} THEN the odds of {disease} are {ratio} times as high as for the model's "
        "reference patient",
        **parts,
    )


def format_rule_parameters(
    disease: Disease, conditions: Sequence[NamedCondition], ratio: float
) -> dict[str, str]:
    """Return the values of the placeholders that every rule's text has."""
    return {
        "conditions": format_premise(disease.fields, conditions),
        "disease": disease.noun,
        "ratio": format_ratio(ratio),
    }


def format_ratio(ratio: float) -> str:
    """Return `ratio` to two significant digits, or as an integer from 10."""
    return format_number(ratio, ".0f") if ratio >= 9.95 else format_number(float(f"{ratio:.2g}"))
