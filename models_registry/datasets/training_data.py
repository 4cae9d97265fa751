"""The records and input fields of a training run, after exclusions and deduplication."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from diagnosis_site.clinics.access import get_clinic
from diagnosis_site.exceptions import ServiceError
from diseases.answers import Answers
from diseases.definition import Disease
from models_registry.datasets.members import Members, Partition
from models_registry.datasets.records import BATCH_SIZE, RecordTable
from models_registry.datasets.screening import find_exclusion_reason, select_input_fields
from models_registry.datasets.types import FieldExclusion
from models_registry.features import build_features
from models_registry.learning.features import Features, Floats, Ints, Mask
from models_registry.learning.validation.grouping import assign_groups, find_duplicate_rows
from patients.models import Source

MIN_CLASS_COUNT = 10

INVALID_ANSWER_REASON = "An answer is not plausible."
TRAINING_OVERLAP_REASON = "The live model was trained on it, so it cannot show how that model errs."
NO_ESTIMATE_REASON = "Doctors get no probability for such a patient, so there is none to correct."
DUPLICATE_REASON = "It repeats another row, which is counted once."


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The `records` of a run, and the names of the fields that are its model `inputs`."""

    disease: Disease
    records: RecordTable
    inputs: tuple[str, ...]

    @property
    def y(self) -> Ints:
        return self.records.y

    @cached_property
    def X(self) -> Floats:
        return self.records.answers.get_matrix(self.inputs)

    @cached_property
    def answers(self) -> Answers:
        """The answers to estimate from, without findings that would leak through evidence terms."""
        disease, answers = self.disease, self.records.answers
        term_fields = {name for term in disease.evidence_terms for name in term.fields}
        names = [
            name for name in disease.predictors if name in term_fields and name not in self.inputs
        ]
        reasons = (
            find_exclusion_reason(feature, answers[feature.name], self.y)
            for feature in build_features(disease, names)
        )
        leaking_names = [
            name
            for name, reason in zip(names, reasons, strict=True)
            if reason and reason.is_leakage
        ]
        return answers.drop_fields(leaking_names) if leaking_names else answers

    @cached_property
    def features(self) -> Features:
        return build_features(self.disease, self.inputs)

    @cached_property
    def is_separate(self) -> Mask:
        return self.records.members["part"] == Partition.SEPARATE

    @cached_property
    def sites(self) -> NDArray[Any]:
        """Each row's site label. Among several clinics, a row without one has its clinic's."""
        records = self.records
        sites, is_hospital = records.sites.copy(), records.sources == Source.HOSPITAL
        if len(clinic_ids := np.unique(records.clinic_ids[is_hospital]).tolist()) > 1:
            for clinic_id in clinic_ids:
                rows = is_hospital & (records.clinic_ids == clinic_id) & (records.sites == "")
                sites[rows] = f"Clinic {get_clinic(clinic_id).key}"
        return sites

    @cached_property
    def patient_indices(self) -> Ints:
        return _factorize_ids(self.records.members["person"])

    @cached_property
    def groups(self) -> Ints:
        """The group index of each row. Cross-validation never splits a group."""
        # Source fields duplicate their derived fields, which understates the chance of a match.
        fields = self.disease.fields
        names = [name for name in self.disease.all_predictors if not fields[name].derives]
        X = self.records.answers.get_matrix(names)
        return assign_groups(X, self.patient_indices, build_features(self.disease, names))

    @cached_property
    def sha256(self) -> str:
        """The checksum of the values that a run reads. It excludes ids, so it is portable."""
        records, digest = self.records, hashlib.sha256()
        for names in (self.inputs, records.sites.tolist()):
            digest.update("\0".join([*names, ""]).encode())
        for start in range(0, len(records), BATCH_SIZE):
            X = records.answers.take(slice(start, start + BATCH_SIZE)).get_matrix(self.inputs)
            digest.update(np.where(np.isnan(X), np.inf, X).astype("<f8").tobytes())
        for column in (self.y, self.patient_indices, self.is_separate, records.dates):
            digest.update(column.astype("<i8").tobytes())
        return digest.hexdigest()

    def find_incomplete_rows(self, names: Sequence[str]) -> Mask:
        """Return the mask of records in which any of the fields `names` is unknown."""
        return np.asarray(np.isnan(self.records.answers.get_matrix(names)).any(axis=1))

    def count_classes(self, rows: Ints | Mask) -> tuple[int, int]:
        """Return the numbers of distinct positive and negative groups among `rows`."""
        groups, y = self.groups[rows], self.y[rows]
        return len(np.unique(groups[y == 1])), len(np.unique(groups[y == 0]))


@dataclass(frozen=True, eq=False)
class FilteredTrainingData:
    """Training data, with its duplicate members and its excluded records and fields."""

    data: TrainingData
    duplicates: Members
    excluded_counts: dict[str, int]
    field_exclusions: list[FieldExclusion]


def filter_training_records(
    disease: Disease,
    records: RecordTable,
    *,
    fields: Sequence[str],
    min_class_count: int,
    extra_exclusions: Mapping[str, Mask],
) -> FilteredTrainingData:
    """Drop ineligible and duplicate `records`, and select the input fields among `fields`.

    `extra_exclusions` maps further reasons to the masks of the records that they exclude. Raises
    `ServiceError` unless `min_class_count` records per class and one field remain.
    """
    records, duplicates, excluded_counts = drop_ineligible_records(
        disease, records, extra_exclusions
    )
    training = records.take(records.members["part"] == Partition.TRAINING)
    require_both_classes(
        int(training.y.sum()), int((1 - training.y).sum()), min_class_count, excluded_counts
    )
    inputs, field_exclusions = select_input_fields(disease, training, fields)
    return FilteredTrainingData(
        TrainingData(disease, records, inputs), duplicates, excluded_counts, field_exclusions
    )


def drop_ineligible_records(
    disease: Disease, records: RecordTable, extra_exclusions: Mapping[str, Mask]
) -> tuple[RecordTable, Members, dict[str, int]]:
    """Return the distinct eligible `records`, their duplicates, and exclusion counts by reason."""
    records, excluded_counts = _filter_eligible_records(disease, records, extra_exclusions)
    is_duplicate = _find_duplicate_rows(disease, records)
    duplicates = records.members[is_duplicate]
    duplicates["part"] = Partition.DUPLICATE
    if len(duplicates):
        excluded_counts[DUPLICATE_REASON], records = len(duplicates), records.take(~is_duplicate)
    return records, duplicates, excluded_counts


def _filter_eligible_records(
    disease: Disease, records: RecordTable, extra_exclusions: Mapping[str, Mask]
) -> tuple[RecordTable, dict[str, int]]:
    """Return the eligible `records`, and counts of the others by their first exclusion reason."""
    exclusion_masks = {INVALID_ANSWER_REASON: ~records.is_valid}
    exclusion_masks |= {
        exclusion.reason: exclusion.when(records.answers) for exclusion in disease.exclusions
    }
    exclusion_masks |= extra_exclusions
    is_eligible, excluded_counts = np.ones(len(records), dtype=bool), {}
    for reason, rows in exclusion_masks.items():
        if count := int((rows & is_eligible).sum()):
            excluded_counts[reason] = count
        is_eligible &= ~rows
    return records.take(is_eligible) if excluded_counts else records, excluded_counts


def _find_duplicate_rows(disease: Disease, records: RecordTable) -> Mask:
    is_duplicate = np.zeros(len(records), dtype=bool)
    patients = np.where(records.has_patient_id, _factorize_ids(records.members["person"]), -1)
    X = records.answers.get_matrix(disease.all_predictors)
    for partition in np.unique(records.members["part"]):
        rows = records.members["part"] == partition
        is_duplicate[rows] = find_duplicate_rows(X[rows], records.y[rows], patients[rows])
    return is_duplicate


def require_both_classes(
    case_count: int, control_count: int, min_class_count: int, excluded_counts: dict[str, int]
) -> None:
    """Raise `ServiceError` if `case_count` or `control_count` is below `min_class_count`."""
    if min(case_count, control_count) >= min_class_count:
        return
    detail = (
        f"{case_count:,} of these records have the outcome and {control_count:,} do not. "
        f"Validation needs at least {min_class_count} of each. "
        "Import more records, or record more outcomes."
    )
    exclusion_text = "".join(
        f" {count:,} left out: {reason}" for reason, count in excluded_counts.items()
    )
    code = (
        "one_class"
        if case_count + control_count and not min(case_count, control_count)
        else "too_few_cases"
    )
    raise ServiceError.for_field("source", code, detail + exclusion_text)


def _factorize_ids(ids: Members) -> Ints:
    """Map `ids` to integers in order of first appearance, independently of their values."""
    _, first_indices, inverse = np.unique(ids, return_index=True, return_inverse=True)
    return first_indices.argsort().argsort()[inverse]
