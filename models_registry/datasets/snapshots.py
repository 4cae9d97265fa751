"""Conversion between `TrainingData` and a stored `Dataset`."""

from collections.abc import Iterable

import numpy as np

from diagnosis_site.clinics.access import get_clinic, has_multiple_clinics
from diagnosis_site.exceptions import ServiceError
from diseases import get_disease
from diseases.definition import Disease
from models_registry.datasets.members import Members, Partition, unpack_members
from models_registry.datasets.records import RecordTable, read_records
from models_registry.datasets.training_data import FilteredTrainingData, TrainingData
from models_registry.datasets.types import DatasetSummary
from models_registry.model_card import ModelCard
from models_registry.models import Dataset
from models_registry.starters import load_cohort_starter
from patients.models import Source

DATASET_CHANGED_MESSAGE = (
    "The records of this dataset are no longer as they were when it was frozen, most likely "
    "because a patient was erased. Start a new run."
)


def build_dataset(
    filtered_data: FilteredTrainingData, *, population: str, sampling: str
) -> Dataset:
    """Return an unsaved `Dataset`. `population` and `sampling` describe its hospital records."""
    data, disease = filtered_data.data, filtered_data.data.disease
    sources = sorted(set(data.records.sources[~data.is_separate]))

    public_card = get_public_cohort_card(disease) if Source.PUBLIC in sources else None
    return Dataset(
        disease=disease.key,
        outcome=disease.outcome,
        population=public_card.population
        if public_card and Source.HOSPITAL not in sources
        else population,
        sampling=resolve_sampling(disease, sources, sampling),
        sources=sources,
        inputs=list(data.inputs),
        summary=_build_summary(filtered_data, sampling),
        members=np.concatenate([data.records.members, filtered_data.duplicates]).tobytes(),
        sha256=data.sha256,
    )


def resolve_sampling(disease: Disease, sources: Iterable[str], hospital_sampling: str) -> str:
    """Return "case_control" if any of `sources` is a case-control sample, or else "cohort"."""
    sampling_by_source = {Source.HOSPITAL.value: hospital_sampling}
    if public_card := get_public_cohort_card(disease):
        sampling_by_source[Source.PUBLIC.value] = public_card.sampling
    return "case_control" if "case_control" in map(sampling_by_source.get, sources) else "cohort"


def get_public_cohort_card(disease: Disease) -> ModelCard | None:
    """Return the card of the starter that was trained on the public cohort of `disease`."""
    starter = load_cohort_starter(disease.key)
    return starter.card if starter else None


def load_dataset(dataset: Dataset) -> TrainingData:
    """Read the training data of `dataset`. Raises `ServiceError` if its checksum has changed."""
    members = unpack_members(dataset)
    is_distinct = members["part"] != Partition.DUPLICATE
    records = read_member_records(dataset, members[is_distinct])
    data = TrainingData(get_disease(dataset.disease), records, tuple(dataset.inputs))
    if dataset.reduced_at or data.sha256 != dataset.sha256:
        raise ServiceError(DATASET_CHANGED_MESSAGE)
    return data


def read_member_records(dataset: Dataset, members: Members) -> RecordTable:
    """Read the `members` that still exist, with the patient ids that `dataset` stored for them."""
    records = read_records(get_disease(dataset.disease), members)
    is_present = np.isin(members["revision"], records.members["revision"])
    records.members[:] = members[is_present]
    return records


def _build_summary(filtered_data: FilteredTrainingData, hospital_sampling: str) -> DatasetSummary:
    data, records = filtered_data.data, filtered_data.data.records
    is_training = ~data.is_separate
    dates = records.dates[is_training & ~np.isnat(records.dates)]
    test_sources = sorted(set(records.sources[data.is_separate]) or set(records.sources))
    summary: DatasetSummary = {
        "records": int(is_training.sum()),
        "patients": len(np.unique(data.patient_indices[is_training])),
        "cases": int(data.y[is_training].sum()),
        "separate_records": int(data.is_separate.sum()),
        "sites": len(set(data.sites[is_training]) - {""}),
        "dates": [str(dates.min()), str(dates.max())] if len(dates) else None,
        "imports": sorted(map(str, set(records.imports.ravel()) - {None})),
        "left_out": [
            {"reason": reason, "records": count}
            for reason, count in filtered_data.excluded_counts.items()
        ],
        "objections": filtered_data.field_exclusions,
        "tested_sources": test_sources,
        "tested_sampling": resolve_sampling(data.disease, test_sources, hospital_sampling),
    }
    if has_multiple_clinics():
        clinic_ids = np.unique(
            records.clinic_ids[is_training & (records.sources == Source.HOSPITAL)]
        )
        summary["clinics"] = sorted(get_clinic(clinic_id).key for clinic_id in clinic_ids.tolist())
    return summary
