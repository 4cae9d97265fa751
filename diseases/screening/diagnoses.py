"""Which lasting diagnoses a visit states, and which of them a later set of answers omits."""

from collections.abc import Collection, Mapping
from typing import Any

from diseases.definition import Disease
from diseases.messages import mark_text as _
from diseases.screening.implications import FIELD_ALIASES
from diseases.screening.questions import CRITICAL_DIAGNOSIS_FIELDS, DIAGNOSIS_FIELDS

DIAGNOSIS_NAMES = (*DIAGNOSIS_FIELDS, *FIELD_ALIASES)
RECORDED_NOTE_CODE = "recorded_diagnosis"
# What a positive outcome establishes, by disease key. TB ends with its treatment.
OUTCOME_DIAGNOSES = {
    "diabetes": ("known_diabetes", "diabetes"),
    "heart": ("known_cad", "cardiovascular_disease"),
}


def read_diagnoses(
    disease: Disease, answers: Mapping[str, Any], *, is_screening: bool = False
) -> dict[str, bool]:
    """Return the diagnoses that `answers` state or imply, by field name.

    With `is_screening`, an alias does not imply its field: a screening also sets `diabetes` from
    one unconfirmed test.
    """
    diagnoses = {
        name: answers[name]
        for name in DIAGNOSIS_NAMES
        if answers.get(name) is not None and _is_built_in(disease, name)
    }
    for alias, name in FIELD_ALIASES.items():
        if name in diagnoses:
            diagnoses[alias] = diagnoses[name]
        elif alias in diagnoses and not (is_screening and diagnoses[alias]):
            diagnoses[name] = diagnoses[alias]
    if answers.get("on_art") and _is_built_in(disease, "on_art"):
        diagnoses["hiv"] = True
    if diagnoses.get("known_cad"):
        diagnoses["cardiovascular_disease"] = True
    elif diagnoses.get("cardiovascular_disease") is False:
        diagnoses["known_cad"] = False
    return diagnoses


def read_outcome_diagnoses(disease: Disease, answers: Mapping[str, Any]) -> dict[str, bool]:
    """Return the diagnoses that a positive outcome of a visit with `answers` establishes."""
    may_be_gestational = disease.key == "diabetes" and answers.get("pregnant")
    return {} if may_be_gestational else dict.fromkeys(OUTCOME_DIAGNOSES.get(disease.key, ()), True)


def find_omitted_diagnoses(
    disease: Disease, recorded_names: Collection[str], answers: Mapping[str, Any]
) -> list[str]:
    """Return the fields of `disease` that are in `recorded_names`, and that `answers` denies.

    One of `CRITICAL_DIAGNOSIS_FIELDS` is also returned if it is unanswered. An alias is not
    returned if `disease` also has its field.
    """
    stated = read_diagnoses(disease, answers)
    return [
        name
        for name in DIAGNOSIS_NAMES
        if name in recorded_names
        and _is_built_in(disease, name)
        and FIELD_ALIASES.get(name) not in disease.fields
        and not stated.get(name, FIELD_ALIASES.get(name, name) not in CRITICAL_DIAGNOSIS_FIELDS)
    ]


def add_diagnoses(answers: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return `answers` with yes for each of `names`, and for any alias of one that it has."""
    aliases = [alias for alias, name in FIELD_ALIASES.items() if name in names and alias in answers]
    return {**answers, **dict.fromkeys([*names, *aliases], True)}


def format_recorded_note(disease: Disease, name: str) -> str:
    return _(
        "{question}: counted as yes, because the patient’s record holds this diagnosis. Check "
        "this answer and the record number.",
        question=disease.fields[name].label,
    )


def _is_built_in(disease: Disease, name: str) -> bool:
    """A custom field can have the name of another disease's field, with a different meaning."""
    return name in disease.fields and not disease.fields[name].is_custom
