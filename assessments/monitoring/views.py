"""The monitoring dashboard, which renders the reviews that the monitoring task has stored."""

from datetime import timedelta

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from assessments.monitoring.presenters import build_volume_columns, compare_clinics, list_sources
from assessments.monitoring.selectors import (
    get_latest_review_job,
    list_active_notices,
    list_review_notices,
    list_reviewed_versions,
    select_reviews,
)
from assessments.monitoring.services import enqueue_review, enqueue_review_if_due
from diagnosis_site.accounts.decorators import AuthenticatedRequest
from diagnosis_site.clinics.access import (
    get_current_clinic,
    has_multiple_clinics,
    list_permitted_clinics,
)
from diagnosis_site.clinics.decorators import accept_clinic_parameter
from diseases import list_diseases
from diseases.definition import Disease
from models_registry.selectors import get_active_version

DASHBOARD_REFRESH_INTERVAL = timedelta(minutes=1)


@accept_clinic_parameter
def show_dashboard(request: AuthenticatedRequest, disease: Disease | None = None) -> HttpResponse:
    """Render the review of the active version of `disease`, or of the one in `?version=`.

    It pools and compares the clinics, unless `?clinic=` names one.
    A POST enqueues a new review. So does a GET, if the stored one is out of date.
    """
    if request.method == "POST":
        enqueue_review()
        return redirect(request.get_full_path())
    job = enqueue_review_if_due(DASHBOARD_REFRESH_INTERVAL) or get_latest_review_job()
    disease = disease or list_diseases()[0]
    active_version = get_active_version(disease.key)
    versions = list_reviewed_versions(request.user, disease, active_version)
    versions_by_number = {str(version.number): version for version in versions}
    requested_number = request.GET.get("version")
    if requested_number and requested_number not in versions_by_number:
        raise Http404
    version = versions_by_number[requested_number] if requested_number else active_version
    reviews = select_reviews(request.user).filter(disease=disease.key, model_version=version)
    clinics = list_permitted_clinics() if has_multiple_clinics() else ()
    clinic = get_current_clinic() if clinics and "clinic" in request.GET else None
    # Two concurrent jobs can each store a review. The later one replaces the earlier here.
    reviews_by_clinic = {
        review.clinic_id: review
        for review in (reviews.filter(clinic=clinic) if clinic else reviews).order_by("id")
    }
    review = reviews_by_clinic.get(clinic.id if clinic else None)
    notices = list_review_notices(reviews_by_clinic.values())
    context = {
        "diseases": list_diseases(),
        "diseases_with_notices": {
            notice.disease
            for notice in list_active_notices(request.user)
            if clinic in (None, notice.clinic)
        },
        "disease": disease,
        "versions": versions,
        "version": version,
        "active_version": active_version,
        "job": job,
        "review": review,
        "notices": [notice for notice in notices if notice.clinic == clinic],
        "clinic": clinic,
        "comparisons": []
        if clinic
        else compare_clinics(clinics, reviews_by_clinic.values(), notices),
        "sources": list_sources(review.figures) if review else [],
        "columns": build_volume_columns(review.figures["months"]) if review else [],
    }
    return render(request, "monitoring/dashboard.html", context)


def poll_progress(request: AuthenticatedRequest) -> HttpResponse:
    """Return 204 while the review job runs, and make htmx reload the page once it has finished."""
    job = get_latest_review_job()
    if job and not job.is_finished:
        return HttpResponse(status=204)
    return HttpResponse(headers={"HX-Refresh": "true"})
