"""Detection of the records that an existing model version was trained on."""

from uuid import UUID

import numpy as np

from models_registry.datasets.members import Partition, unpack_members
from models_registry.datasets.snapshots import read_member_records
from models_registry.datasets.training_data import TrainingData
from models_registry.features import build_features
from models_registry.learning.features import Mask
from models_registry.learning.validation.membership import build_bloom_filter, query_bloom_filter
from models_registry.model_card import PUBLISHED_SOURCE
from models_registry.models import Dataset, ModelVersion
from models_registry.starters import load_cohort_starter
from patients.cohorts import get_cohort_inputs
from patients.models import Source


def find_lineage_overlap(version_id: UUID, data: TrainingData) -> Mask:
    """Return the mask of rows that `version_id` or any ancestor of it was fitted to."""
    return np.logical_or.reduce(
        [_find_version_overlap(version, data) for version in _list_lineage(version_id)]
    )


def find_training_overlap(version_id: UUID, data: TrainingData, *, ids_only: bool = False) -> Mask:
    """Return the mask of rows that `version_id` or an ancestor was trained or updated on.

    With `ids_only`, the records of their datasets are not read to match re-imported rows.
    """
    return np.logical_or.reduce(
        [
            _find_version_overlap(version, data, ids_only=ids_only)
            for version in _list_lineage(version_id)
            if not (version.parent_id and version.card["recalibrated"])
        ]
    )


def _list_lineage(version_id: UUID) -> list[ModelVersion]:
    version = ModelVersion.objects.defer_content().get(id=version_id)
    return [version, *(_list_lineage(version.parent_id) if version.parent_id else ())]


def _find_version_overlap(
    version: ModelVersion, data: TrainingData, *, ids_only: bool = False
) -> Mask:
    if version.run and version.run.dataset:
        is_overlap = _find_dataset_overlap(version.run.dataset, data, ids_only=ids_only)
    elif PUBLISHED_SOURCE in version.card["sources"] or (
        version.is_imported and Source.PUBLIC not in version.card["sources"]
    ):
        return np.zeros(len(data.y), dtype=bool)
    else:
        starter = load_cohort_starter(version.disease)
        # The sketch detects copies of a public cohort that were imported as hospital records.
        is_overlap = _find_sketch_overlap(starter.sketch if starter else "", data)
        is_overlap |= data.records.sources == Source.PUBLIC
    return np.isin(data.groups, data.groups[is_overlap])


def _find_dataset_overlap(dataset: Dataset, data: TrainingData, *, ids_only: bool) -> Mask:
    members, current = unpack_members(dataset), data.records.members
    is_trained = members["part"] != Partition.SEPARATE
    trained = members[is_trained]
    is_overlap = np.isin(current["person"], trained["person"]) | np.isin(
        current["revision"], trained["revision"]
    )
    unmatched = trained[
        (trained["part"] == Partition.TRAINING) & ~np.isin(trained["person"], current["person"])
    ]
    if ids_only or not len(unmatched):
        return is_overlap
    # Unmatched records may have been withdrawn and re-imported under new ids.
    names = get_cohort_inputs(data.disease)
    X = read_member_records(dataset, unmatched).answers.get_matrix(names)
    return is_overlap | _find_sketch_overlap(
        build_bloom_filter(X, build_features(data.disease, names)), data
    )


def _find_sketch_overlap(sketch: str, data: TrainingData) -> Mask:
    names = get_cohort_inputs(data.disease)
    X = data.records.answers.get_matrix(names)
    return query_bloom_filter(sketch, X, build_features(data.disease, names))
