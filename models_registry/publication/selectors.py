"""Read what is known about a version's publication."""

from diagnosis_site.accounts.models import User
from diseases import get_disease
from models_registry.clinic_selection import get_reference_clinic
from models_registry.models import ModelVersion, Publication
from models_registry.publication.equation import build_equation
from models_registry.publication.types import PublicationBody, RecordAnalysis
from models_registry.selectors import get_current_policy
from models_registry.serialization import ModelLoadError
from models_registry.serving import get_policy, get_served_model

NO_CLOSED_FORM_MESSAGE = (
    "This method has no closed form, so there is no equation. For one, train the default method "
    "or update a model."
)
NO_RECORDS_MESSAGE = (
    "This version was not trained at this site, so there are no charts, participants, learning "
    "curve or held-out predictions."
)
ERASED_MESSAGE = (
    "Records of this version's dataset have been erased, so there are no held-out predictions, "
    "and participants and a learning curve can no longer be computed. Refit it to get them."
)
PENDING_MESSAGE = "The participants, learning curve and held-out predictions are not computed yet."


def find_analysis(user: User, version: ModelVersion) -> RecordAnalysis | None:
    return Publication.objects.filter(version=version).values_list("analysis", flat=True).first()


def get_unavailable_reason(version: ModelVersion) -> str | None:
    """Return why the records of `version` cannot be analyzed, or None if they can."""
    if not (version.run and version.run.dataset):
        return NO_RECORDS_MESSAGE
    return ERASED_MESSAGE if version.run.dataset.reduced_at else None


def describe_publication(user: User, version: ModelVersion) -> PublicationBody:
    disease = get_disease(version.disease)
    body: PublicationBody = {
        "status": "not_started",
        "omissions": [],
        "has_predictions": False,
        "equation": None,
    }
    try:
        policy = get_policy(get_current_policy(disease, get_reference_clinic()).id)
        body["equation"] = build_equation(disease, get_served_model(version.id), policy)
        if body["equation"] is None:
            body["omissions"].append(NO_CLOSED_FORM_MESSAGE)
    except ModelLoadError as error:
        body["omissions"].append(f"There is no equation. {error}")
    publication = Publication.objects.defer("predictions").filter(version=version).first()
    job = publication.job if publication else None
    if reason := get_unavailable_reason(version):
        body["status"] = "unavailable"
        body["omissions"].append(reason)
    elif publication and publication.analysis:
        body["status"], body["has_predictions"] = "ready", True
    elif job and job.is_finished:
        body["status"] = "failed"
        body["omissions"].append(f"{PENDING_MESSAGE} The last attempt failed. {job.message}")
    else:
        body["status"] = "running" if job else "not_started"
        body["omissions"].append(PENDING_MESSAGE)
    return body
