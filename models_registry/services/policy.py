"""Changes to a clinic's policy: a disease's prevalence, band thresholds and unavailable tests."""

from collections.abc import Collection, Iterator

from django.db import transaction

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import get_current_clinic
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diseases.definition import Disease
from models_registry.models import SitePolicy
from models_registry.prevalence import (
    MIN_ASSESSMENTS,
    choose_offset,
    has_clinic_prevalence,
    takes_clinic_offset,
)
from models_registry.services.activation import lock_disease, validate_reason
from models_registry.serving import Policy, ServedModel, get_active_model_and_policy

PROBABILITY_FIELDS = ("prevalence", "intermediate_from", "high_from")
MIN_PROBABILITY, MAX_PROBABILITY = 0.0001, 0.99
POLICY_REJECTED_MESSAGE = "The policy was not changed."


@transaction.atomic
def set_policy(
    *,
    user: User,
    disease: Disease,
    prevalence: float | None,
    intermediate_from: float,
    high_from: float,
    reason: str,
    unavailable_tests: Collection[str] | None = None,
    is_prevalence_entered: bool = True,
) -> SitePolicy:
    """Validate and append the current clinic's policy for `disease`. Assessments keep their own.

    `unavailable_tests` of None keeps the current ones. `is_prevalence_entered` is false where
    `prevalence` is copied from the current policy, so that a default stays assumed.
    """
    lock_disease(disease.key)
    model, current = get_active_model_and_policy(disease.key)
    probabilities = dict(
        zip(PROBABILITY_FIELDS, (prevalence, intermediate_from, high_from), strict=True)
    )
    errors = [
        *_validate_probabilities(probabilities),
        *_validate_prevalence(disease, model, current, prevalence),
        *_validate_tests(disease, unavailable_tests or ()),
    ]
    if errors:
        raise ServiceError(POLICY_REJECTED_MESSAGE, errors)
    policy = SitePolicy(
        disease=disease.key,
        is_prevalence_assumed=current.is_prevalence_assumed and not is_prevalence_entered,
        unavailable_tests=sorted(
            current.unavailable_tests if unavailable_tests is None else set(unavailable_tests)
        ),
        reason=validate_reason(reason),
        created_by=user,
        **probabilities,
    )
    if model and takes_clinic_offset(model) and not policy.is_prevalence_assumed:
        policy.prevalence_offset = _resolve_offset(disease, model, current, prevalence)
        policy.offset_version_id = None if policy.prevalence_offset is None else model.id
    record_audit_entry(user, "policy.set", subject=get_current_clinic().audit_subject)
    policy.save(force_insert=True)
    return policy


def _validate_probabilities(probabilities: dict[str, float | None]) -> list[ErrorDetail]:
    detail = f"It must lie between {MIN_PROBABILITY:.2%} and {MAX_PROBABILITY:.0%}."
    errors = [
        ErrorDetail(name, "out_of_range", detail)
        for name, value in probabilities.items()
        if value is not None and not MIN_PROBABILITY <= value <= MAX_PROBABILITY
    ]
    if not errors and (probabilities["intermediate_from"] or 0) >= (
        probabilities["high_from"] or 0
    ):
        return [ErrorDetail("high_from", "out_of_order", "High must start above intermediate.")]
    return errors


def _validate_prevalence(
    disease: Disease, model: ServedModel | None, current_policy: Policy, prevalence: float | None
) -> Iterator[ErrorDetail]:
    if prevalence is None:
        if disease.assumed_prevalence or (model and model.card.needs_prevalence):
            detail = "A case-control model gives no probability without a prevalence."
            yield ErrorDetail("prevalence", "required", detail)
    elif model and prevalence != current_policy.prevalence and has_clinic_prevalence(model):
        detail = (
            f"Version {model.number} was fitted to this site’s records, so it already has their "
            "prevalence. If that has changed, recalibrate it on recent records."
        )
        yield ErrorDetail("prevalence", "local_model", detail)


def _validate_tests(disease: Disease, test_keys: Collection[str]) -> Iterator[ErrorDetail]:
    if unknown := [key for key in test_keys if key not in disease.tests]:
        detail = f"{unknown[0][:50]!r} is not known. Choose from: {', '.join(disease.tests)}."
        yield ErrorDetail("unavailable_tests", "invalid_choice", detail)


def _resolve_offset(
    disease: Disease, model: ServedModel, current_policy: Policy, prevalence: float | None
) -> float | None:
    """Return the stored offset while `prevalence` and `model` are unchanged, or choose one."""
    if prevalence is None:
        return None
    is_unchanged = prevalence == current_policy.prevalence
    if is_unchanged and current_policy.offset_version_id == model.id:
        return current_policy.prevalence_offset
    offset = choose_offset(disease, model, prevalence)
    if offset is None and not is_unchanged:
        detail = (
            f"Version {model.number} states no prevalence of its own, so it can be shifted only "
            f"once this site has {MIN_ASSESSMENTS} assessments with a probability."
        )
        raise ServiceError(
            POLICY_REJECTED_MESSAGE, [ErrorDetail("prevalence", "too_few_assessments", detail)]
        )
    return offset
