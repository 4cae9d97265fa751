"""Feature screening: selects the fields that a model may be trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diagnosis_site.exceptions import ServiceError
from diseases.definition import Disease
from models_registry.datasets.records import RecordTable
from models_registry.datasets.types import FieldExclusion
from models_registry.features import build_features
from models_registry.learning.features import Feature, Floats, Ints
from patients.leakage import MIN_KNOWN_PER_CLASS, detect_leakage

MIN_CLASS_COUNT_FOR_TERM = 30


class ExclusionReason(NamedTuple):
    """Why a feature is excluded. Without `is_leakage`, it is only uninformative."""

    text: str
    is_leakage: bool = False


def find_exclusion_reason(feature: Feature, values: Floats, y: Ints) -> ExclusionReason | None:
    """Return the reason if `values` are too sparse or constant, or leak the labels `y`."""
    is_known = ~np.isnan(values)
    known_counts, totals = np.bincount(y[is_known], minlength=2), np.bincount(y, minlength=2)
    completeness = (
        f"it is recorded for {known_counts[1]:,} of {totals[1]:,} records with the outcome "
        f"and {known_counts[0]:,} of {totals[0]:,} without"
    )
    if known_counts.min() < MIN_KNOWN_PER_CLASS:
        return ExclusionReason(completeness)
    if leakage := detect_leakage(values, y == 0, y == 1, is_numeric=feature.kind == "number"):
        text = (
            f"{completeness}, so having an answer gives the outcome away"
            if leakage.source == "missingness"
            else f"it gives the outcome away (AUROC {leakage.auroc:.3f} alone), "
            "as if recorded afterwards"
        )
        return ExclusionReason(text, is_leakage=True)
    if len(np.unique(values[is_known])) < 2:
        return ExclusionReason("every record has the same answer")
    return None


def select_input_fields(
    disease: Disease, records: RecordTable, requested_names: Sequence[str]
) -> tuple[tuple[str, ...], list[FieldExclusion]]:
    """Return the names of the usable fields, and the reasons to exclude others.

    Empty `requested_names` means every predictor. A leaking field is used only if requested.
    """
    inputs: list[str] = []
    exclusions: list[FieldExclusion] = []
    names = [name for name in disease.predictors if name in requested_names or not requested_names]
    for feature in build_features(disease, names):
        values = records.answers[feature.name]
        reason = find_exclusion_reason(feature, values, records.y)
        if reason is None or (reason.is_leakage and requested_names):
            reason = _check_evidence_term(disease, records, feature.name, names) or reason
        if is_used := reason is None or (reason.is_leakage and bool(requested_names)):
            inputs.append(feature.name)
        if reason and (requested_names or not np.isnan(values).all()):
            exclusions.append(
                FieldExclusion(
                    field=feature.name,
                    label=disease.fields[feature.name].label,
                    used=is_used,
                    reason=reason.text,
                    leaks=reason.is_leakage,
                )
            )
    if not inputs:
        reasons = "".join(f" {field['label']}: {field['reason']}." for field in exclusions)
        detail = f"None of the {len(names)} fields is usable in these {len(records):,} records."
        raise ServiceError.for_field(
            "source", "no_usable_field", detail + (reasons or " All are unknown.")
        )
    return tuple(inputs), exclusions


def _check_evidence_term(
    disease: Disease, records: RecordTable, name: str, candidate_names: Sequence[str]
) -> ExclusionReason | None:
    """Exclude the field `name` if it is known in too few `records` to replace its evidence term.

    Training on one field of a test disables its whole term, so each field needs enough records.
    """
    term = next((term for term in disease.evidence_terms if name in term.fields), None)
    if term is None:
        return None
    names = [name]
    if disease.fields[name].test:
        names = [field_name for field_name in term.fields if field_name in candidate_names]
    is_known = ~np.isnan(records.answers.get_matrix(names))
    control_count, case_count = (int(is_known[records.y == y].sum(axis=0).min()) for y in (0, 1))
    if min(case_count, control_count) >= MIN_CLASS_COUNT_FOR_TERM:
        return None
    return ExclusionReason(
        f"it is complete in {case_count:,} records with the outcome and {control_count:,} without, "
        f"and it takes {MIN_CLASS_COUNT_FOR_TERM} of each to replace the evidence term"
    )
