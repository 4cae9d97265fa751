"""Pages that start, list and show validations."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRefresh

from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_analysts
from diagnosis_site.forms import catch_form_errors, get_post_data
from diagnosis_site.pagination import get_cursor_page
from diseases import get_disease
from diseases.definition import Disease
from models_registry.forms import ValidationForm
from models_registry.selectors import get_active_version, list_visible_versions
from models_registry.validations.selectors import get_validation_or_404, list_visible_validations
from models_registry.validations.services import start_validation
from models_registry.validations.types import POOLED_METRICS
from models_registry.views import PAGE_SIZE
from models_registry.views.thresholds import build_threshold_context

THRESHOLD_TARGET = "at-threshold"  # the id of the element that the threshold slider replaces


@allow_analysts
def list_validations(request: AuthenticatedRequest) -> HttpResponse:
    page = get_cursor_page(request, list_visible_validations(request.user), PAGE_SIZE)
    context = {"page": page}
    return render(request, "models_registry/validation_list.html", context)


@allow_analysts
def create_validation(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    form = ValidationForm(
        get_post_data(request),
        user=request.user,
        initial={"model": request.GET.get("model")},
        disease=disease.key,
        versions=list_visible_versions(request.user),
    )
    if form.is_valid():
        with catch_form_errors(form):
            validation = start_validation(
                user=request.user,
                disease=disease,
                settings=form.build_settings(),
                version_id=form.cleaned_data["model"],
            )
            return redirect(validation)
    context = {"form": form, "disease": disease}
    return render(request, "models_registry/validation_form.html", context)


@allow_analysts
def show_validation(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    validation = get_validation_or_404(request.user, id)
    report = validation.report
    metrics = report["metrics"] if report else None
    context: dict[str, Any] = {"validation": validation, "report": report, "metrics": metrics}
    if metrics:
        context |= build_threshold_context(request, get_disease(validation.disease), metrics)
        context["pooled_metrics"] = [metrics["pooled"][name] for name in POOLED_METRICS]
    if request.htmx:
        if metrics and request.htmx.target == THRESHOLD_TARGET:
            return render(request, "models_registry/partials/threshold_metrics.html", context)
        if validation.is_finished:
            return HttpResponseClientRefresh()
        return render(request, "models_registry/validation_detail.html#progress", context)
    context |= {
        "charts": validation.charts,
        "is_active": get_active_version(validation.disease) == validation.version,
    }
    return render(request, "models_registry/validation_detail.html", context)
