"""Queries for stored reviews, their notices and the job that computes them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Q, QuerySet

from assessments.models import Review
from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import get_clinic, has_multiple_clinics
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.jobs.models import Job
from diseases import get_disease, list_disease_keys
from diseases.definition import Disease
from models_registry.models import ModelVersion
from models_registry.selectors import get_active_version_ids, select_current_policies
from patients.models.imports import Import, ImportStatus

type ReviewBasis = list[float | None]

REVIEW_TASK = "monitoring.review"
NOTICE_TITLES = {
    "calibration": "the model is poorly calibrated",
    "drift": "the model’s inputs have drifted",
}


@dataclass(frozen=True)
class MonitoringNotice:
    """A warning about a model. Its fields after `clinic` are the keys in `Review.notices`."""

    disease: Disease
    clinic: Clinic | None  # None if it is about the whole site
    kind: str
    text: str
    rests_on_prevalence: bool = False

    @property
    def title(self) -> str:
        location = f" at {self.clinic or 'all clinics together'}" if has_multiple_clinics() else ""
        return f"{self.disease.name}{location}: {NOTICE_TITLES[self.kind]}"


def select_reviews(user: User) -> QuerySet[Any]:
    """Select the reviews that `user` may read, annotated with `basis`. Only an admin reads any."""
    reviews = Review.objects.annotate(basis=F("figures__basis"))
    return reviews if user.is_admin else reviews.none()


def list_reviewed_versions(
    user: User, disease: Disease, active_version: ModelVersion | None
) -> list[ModelVersion]:
    """Return `active_version` and the versions of `disease` that have a review, newest first."""
    reviews = select_reviews(user).filter(disease=disease.key)
    condition = Q(id__in=reviews.values("model_version"))
    if active_version:
        condition |= Q(id=active_version.id)
    return list(ModelVersion.objects.defer_content().filter(condition).order_by("-number"))


def list_active_notices(user: User) -> list[MonitoringNotice]:
    """Return the notices about the active model versions that `user` may read."""
    reviews = select_reviews(user).filter(disease__in=list_disease_keys())
    if not (rows := list(reviews.defer("figures").order_by("id"))):
        return []
    active_ids = get_active_version_ids()
    # Two concurrent jobs can each store a review, until the next job deletes both.
    latest = {
        (row.disease, row.clinic_id): row for row in rows if row.model_version_id in active_ids
    }
    return list_review_notices(latest.values())


def list_review_notices(reviews: Iterable[Any]) -> list[MonitoringNotice]:
    """Return the notices of `reviews`, from `select_reviews`, except where the basis changed."""
    bases = get_review_bases()
    return [
        MonitoringNotice(
            get_disease(review.disease),
            get_clinic(review.clinic_id) if review.clinic_id else None,
            **notice,
        )
        for review in reviews
        for notice in review.notices
        if review.basis == bases.get((review.disease, review.clinic_id))
    ]


def get_review_bases() -> dict[tuple[str, int | None], ReviewBasis]:
    """Return the prevalence, its offset and the count of withdrawn imports by disease and clinic.

    These are the admin decisions that can remove the cause of a notice. The basis for the clinic
    None concatenates those of all clinics.
    """
    withdrawn_imports = Import._base_manager.filter(status=ImportStatus.WITHDRAWN)
    withdrawn_counts = Counter(withdrawn_imports.values_list("disease", "clinic"))
    columns = ("disease", "clinic", "prevalence", "prevalence_offset")
    rows = select_current_policies().order_by("clinic").values_list(*columns)
    bases: dict[tuple[str, int | None], ReviewBasis] = {}
    for disease, clinic_id, prevalence, offset in rows:
        bases[disease, clinic_id] = [prevalence, offset, withdrawn_counts[disease, clinic_id]]
        bases.setdefault((disease, None), []).extend(bases[disease, clinic_id])
    return bases


def get_latest_review_job() -> Job | None:
    return Job.objects.filter(task=REVIEW_TASK).order_by("id").last()
