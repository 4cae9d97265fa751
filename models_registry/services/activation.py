"""Activation and rollback of model versions."""

from django.db import transaction

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import list_permitted_clinics, use_clinic, use_whole_site
from diagnosis_site.exceptions import ConflictError, ErrorDetail, ServiceError
from diseases import get_disease
from diseases.definition import Disease
from models_registry.models import Activation, ModelVersion, SitePolicy
from models_registry.prevalence import choose_offset, takes_clinic_offset
from models_registry.reports.checks import run_activation_checks
from models_registry.selectors import (
    find_usable_predecessor,
    get_active_version,
    get_current_policy,
    get_load_error,
)
from models_registry.serving import (
    MODEL_DESTROYED_MESSAGE,
    get_active_model,
)

MAX_REASON_LENGTH = 2000


def activate_version(
    *, user: User, version: ModelVersion, reason: str, override: bool = False
) -> None:
    """Make `version` active. Raises `ConflictError` if it cannot be loaded or fails a check.

    `override` skips failed checks, which are then stored with the activation.
    """
    reason = validate_reason(reason)
    if load_error := get_load_error(version):
        raise ConflictError(load_error, [ErrorDetail(None, "unusable", load_error)])
    with transaction.atomic():
        lock_disease(version.disease)
        if get_active_version(version.disease) == version:
            return
        failed_checks = [check for check in run_activation_checks(version) if not check.passed]
        if failed_checks and not override:
            raise ConflictError(
                f"This version failed {len(failed_checks)} of its checks. To make it live anyway, "
                "override them and say why.",
                [
                    ErrorDetail(None, check.id, f"{check.title}: {check.detail}")
                    for check in failed_checks
                ],
            )
        _activate_intact_version(
            user, version, reason, overridden=[check.to_json() for check in failed_checks]
        )
        record_audit_entry(
            user, "model.overridden" if failed_checks else "model.activated", subject=version.id
        )


def roll_back_version(*, user: User, version: ModelVersion, reason: str = "") -> ModelVersion:
    """Reactivate and return the predecessor of `version`, which must be active.

    Because the caller names `version`, a repeated request cannot roll back twice.
    """
    reason = validate_reason(reason.strip() or f"Rolled back from version {version.number}")
    predecessor = find_usable_predecessor(version.disease)
    with transaction.atomic():
        lock_disease(version.disease)
        if get_active_version(version.disease) != version:
            raise ConflictError(
                f"Version {version.number} is not live, so it cannot be rolled back."
            )
        if predecessor is None:
            raise ConflictError("No usable version was live before this one.")
        _activate_intact_version(user, predecessor, reason, is_rollback=True)
        record_audit_entry(user, "model.rolled_back", subject=predecessor.id)
    return predecessor


def validate_reason(reason: str) -> str:
    """Return `reason` stripped. Raises `ServiceError` if it is blank or too long."""
    if not 0 < len(reason.strip()) <= MAX_REASON_LENGTH:
        detail = f"Give a reason, in up to {MAX_REASON_LENGTH:,} characters."
        raise ServiceError.for_field("reason", "required", detail)
    return reason.strip()


def lock_disease(disease: str) -> None:
    """Serialize changes to the model and policy of `disease`, by locking its first policy row."""
    SitePolicy.objects.select_for_update(no_key=True).filter(disease=disease).order_by("id").first()


def record_activation(
    version: ModelVersion, reason: str, *, user: User | None, **details: object
) -> None:
    """Make `version` active without any check, and apply each clinic's prevalence to it.

    The caller holds the disease's lock. `details` are further fields of the `Activation`.
    """
    Activation.objects.create(
        disease=version.disease, version=version, reason=reason, created_by=user, **details
    )
    refresh_offsets(get_disease(version.disease), user)


def _activate_intact_version(
    user: User, version: ModelVersion, reason: str, **details: object
) -> None:
    if ModelVersion.objects.filter(id=version.id, destroyed_at__isnull=False).exists():
        raise ConflictError(MODEL_DESTROYED_MESSAGE)
    record_activation(version, reason, user=user, **details)


def refresh_offsets(disease: Disease, user: User | None) -> None:
    """Append a policy with an offset for the active model, at each clinic that needs one.

    Call it in the transaction of every activation. An offset belongs to one model version.
    """
    with use_whole_site():
        for clinic in list_permitted_clinics():
            with use_clinic(clinic.id):
                _refresh_clinic_offset(disease, user)


def _refresh_clinic_offset(disease: Disease, user: User | None) -> None:
    policy = get_current_policy(disease)
    if policy.prevalence is None or policy.is_prevalence_assumed:
        return
    model = get_active_model(disease.key)
    if not (model and takes_clinic_offset(model)) or policy.offset_version_id == model.id:
        return
    offset = choose_offset(disease, model, policy.prevalence)
    if offset is None:
        return
    SitePolicy.objects.create(
        disease=disease.key,
        prevalence=policy.prevalence,
        prevalence_offset=offset,
        offset_version_id=model.id,
        intermediate_from=policy.intermediate_from,
        high_from=policy.high_from,
        unavailable_tests=policy.unavailable_tests,
        reason=f"The prevalence was applied to version {model.number}",
        created_by=user,
    )
