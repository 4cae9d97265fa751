"""The prevalence at which a version is validated."""

from diagnosis_site.exceptions import ServiceError
from diseases.definition import Disease
from models_registry.prevalence import choose_offset, takes_clinic_offset
from models_registry.selectors import get_active_version_ids
from models_registry.serving import Policy, Prevalence, ServedModel, resolve_prevalence


def resolve_validation_prevalence(
    disease: Disease, model: ServedModel, policy: Policy, is_case_control: bool
) -> Prevalence:
    """Return the prevalence at which `model` is served under `policy`, or would be if activated.

    `policy` is the current clinic's.
    Raises `ServiceError` if the model or a case-control sample needs one, and none is set.
    """
    prevalence = resolve_prevalence(model, policy)
    if (
        takes_clinic_offset(model)
        and policy.prevalence is not None
        and not policy.is_prevalence_assumed
        and model.id not in {policy.offset_version_id, *get_active_version_ids()}
        and (offset := choose_offset(disease, model, policy.prevalence)) is not None
    ):
        prevalence = Prevalence(policy.prevalence, offset, "site")
    if prevalence is None or (is_case_control and prevalence.value is None):
        raise ServiceError.for_field(
            "model",
            "no_prevalence",
            "A case-control model or sample does not show how common the disease is. "
            "Set the site's prevalence first.",
        )
    return prevalence
