"""Starting a validation."""

from dataclasses import fields
from uuid import UUID

from django.db import transaction

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_permitted_clinics
from diagnosis_site.exceptions import ConflictError, ServiceError
from diagnosis_site.jobs.services import enqueue_job
from diseases.definition import Disease
from models_registry import selectors
from models_registry.clinic_selection import get_reference_clinic
from models_registry.datasets.selection import RecordSelection
from models_registry.models import ModelVersion, Validation
from models_registry.training.planning import create_no_records_error
from models_registry.training.settings import TrainingSettings

STORED_SETTINGS = (*(field.name for field in fields(RecordSelection)), "sampling")


@use_permitted_clinics()
def start_validation(
    *, user: User, disease: Disease, settings: TrainingSettings, version_id: UUID | None = None
) -> Validation:
    """Enqueue a validation of `version_id`, or of the active version, under the current policy.

    Only the record filters and `sampling` of `settings` apply.
    """
    settings = settings.resolve_clinics()
    settings.validate(disease)
    version = _resolve_version(user, disease, version_id)
    if not settings.filter_outcomes(disease.key).exists():
        raise create_no_records_error(disease, settings, purpose="validate on")
    validation = Validation(
        disease=disease.key,
        version=version,
        policy=selectors.get_current_policy(disease, get_reference_clinic(settings.clinics)),
        settings={
            key: value for key, value in settings.to_json().items() if key in STORED_SETTINGS
        },
        created_by=user,
    )
    with transaction.atomic():
        validation.job = enqueue_job(
            "validation.run", subject=validation.id, time_limit=settings.time_limit
        )
        validation.save(force_insert=True)
        record_audit_entry(user, "validation.started", subject=validation.id)
    return validation


def _resolve_version(user: User, disease: Disease, version_id: UUID | None) -> ModelVersion:
    """Return the version `version_id` of `disease`, or the active one. It must be loadable."""
    if version_id:
        versions = selectors.list_visible_versions(user).filter(disease=disease.key)
        if not (version := versions.filter(id=version_id).first()):
            detail = f"There is no {disease.key} model with the id {version_id}."
            raise ServiceError.for_field("model", "not_found", detail)
    elif not (version := selectors.get_active_version(disease.key)):
        raise ConflictError("No model is live for this disease. Choose a version to validate.")
    if load_error := selectors.get_load_error(version):
        raise ConflictError(load_error)
    return version
