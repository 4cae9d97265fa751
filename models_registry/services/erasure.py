"""Export and erasure of a patient's training data."""

from collections.abc import Collection, Iterable
from uuid import UUID

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.inventory import DataSubject, Erasure, ExportSections
from models_registry.datasets.members import Members, pack_ids, unpack_members
from models_registry.models import Dataset, ModelVersion, Publication, TrainingRun
from models_registry.selectors import find_usable_predecessor, get_active_version
from models_registry.services.activation import lock_disease, record_activation
from models_registry.services.training import cancel_run_jobs
from patients.models import Revision

ROLLBACK_REASON = (
    "Version {} was destroyed, because it held the data of a patient who has been erased"
)


def export_dataset_membership(subject: DataSubject, _: Collection[object]) -> ExportSections:
    """Return the training datasets that list one of the subject's revisions."""
    dataset_ids = _find_dataset_ids(pack_ids(_list_revision_ids(subject)))
    datasets = Dataset.objects.filter(id__in=dataset_ids).order_by("id")
    return {"training_datasets": list(datasets.values("id", "disease", "created_at"))}


def erase_training_data(erasure: Erasure, _: Collection[object]) -> None:
    revision_ids = _list_revision_ids(erasure.subject)
    destroyed = erase_revisions(user=erasure.user, revision_ids=revision_ids)
    erasure.destroyed_models.extend(map(str, destroyed))


@transaction.atomic
def erase_revisions(*, user: User, revision_ids: Iterable[UUID]) -> list[ModelVersion]:
    """Remove `revision_ids` from all datasets, and return the model versions destroyed as a result.

    A version is destroyed if it embeds training rows. Unfinished runs on those datasets are
    cancelled, and their predictions deleted.
    """
    packed_ids = pack_ids(revision_ids)
    dataset_ids = _find_dataset_ids(packed_ids)
    # Lock jobs before datasets, in the same order as a finishing run, to avoid deadlock.
    for run in TrainingRun.objects.filter(dataset__in=dataset_ids, succeeded_at=None):
        cancel_run_jobs(run)
    for dataset_id in dataset_ids:
        _remove_members(user, dataset_id, packed_ids)
    # A recalibration embeds only its parent's rows, so it is destroyed with its parent.
    embedding_versions = ModelVersion.objects.filter(embeds_patients=True, parent=None)
    destroyed = _destroy_versions(user, embedding_versions.filter(run__dataset__in=dataset_ids))
    for disease in sorted({version.disease for version in destroyed}):
        _replace_destroyed_version(user, disease)
    return destroyed


def _list_revision_ids(subject: DataSubject) -> list[UUID]:
    revisions = Revision.objects.filter(visit__patient__in=subject.patient_ids)
    return list(revisions.values_list("id", flat=True))


def _find_dataset_ids(revision_ids: Members) -> list[UUID]:
    """Return the ids of the datasets that list any of the packed `revision_ids`."""
    return [
        dataset.id
        for dataset in Dataset.objects.only("members").order_by("id").iterator(chunk_size=1)
        if np.isin(unpack_members(dataset)["revision"], revision_ids).any()
    ]


def _remove_members(user: User, dataset_id: UUID, revision_ids: Members) -> None:
    queryset = Dataset.objects.filter(id=dataset_id)
    members = unpack_members(queryset.select_for_update().get())
    remaining = members[~np.isin(members["revision"], revision_ids)]
    queryset.update(members=remaining.tobytes(), reduced_at=timezone.now())
    # Removing only the erased rows would reveal them by comparison with an earlier download.
    Publication.objects.filter(version__run__dataset=dataset_id).update(predictions=None)
    record_audit_entry(user, "dataset.reduced", subject=dataset_id)


def _destroy_versions(user: User, versions: QuerySet[ModelVersion]) -> list[ModelVersion]:
    """Delete the content of `versions` and of their recalibrations, and return them all."""
    destroyed = list(versions.filter(destroyed_at=None).defer("content", "reference"))
    if not destroyed:
        return []
    for version in destroyed:
        lock_disease(version.disease)
        ModelVersion.objects.filter(id=version.id).update(
            content=b"", reference={}, destroyed_at=timezone.now()
        )
        record_audit_entry(user, "model.destroyed", subject=version.id)
    for run in TrainingRun.objects.filter(base__in=destroyed, succeeded_at=None):
        cancel_run_jobs(run)
    return destroyed + _destroy_versions(user, ModelVersion.objects.filter(parent__in=destroyed))


def _replace_destroyed_version(user: User, disease: str) -> None:
    """Roll `disease` back if its active version is destroyed. Never activates a new version."""
    active = get_active_version(disease)
    if active and active.destroyed_at and (predecessor := find_usable_predecessor(disease)):
        record_activation(
            predecessor, ROLLBACK_REASON.format(active.number), user=user, is_rollback=True
        )
        record_audit_entry(user, "model.rolled_back", subject=predecessor.id)
