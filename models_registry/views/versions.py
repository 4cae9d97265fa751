"""Pages of model versions, their reports and labels, and the site policy."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from diagnosis_site.accounts.decorators import (
    AuthenticatedRequest,
    allow_analysts,
    allow_roles,
)
from diagnosis_site.accounts.models import Role
from diagnosis_site.clinics.access import get_current_clinic, has_multiple_clinics
from diagnosis_site.clinics.decorators import accept_clinic_parameter
from diagnosis_site.forms import catch_errors_as_message, catch_form_errors, get_post_data
from diagnosis_site.localization import translate_text
from diagnosis_site.pagination import get_cursor_page
from diseases import get_disease, list_diseases
from diseases.definition import Disease
from diseases.messages import mark_text
from models_registry import selectors
from models_registry.forms import ActivationForm, PolicyForm
from models_registry.models import ModelVersion
from models_registry.prevalence import MIN_ASSESSMENTS, has_clinic_prevalence
from models_registry.reports.checks import run_activation_checks
from models_registry.reports.label import PERFORMANCE_TITLE, build_label
from models_registry.reports.label.translation import translate_label
from models_registry.reports.types import ValidationMetrics
from models_registry.reports.verdicts import update_verdict
from models_registry.rule_formatting import serialize_rules
from models_registry.services.activation import activate_version, roll_back_version
from models_registry.services.policy import set_policy
from models_registry.services.training import refit_version
from models_registry.serving import (
    get_active_model_and_policy,
    get_served_model,
    resolve_prevalence,
)
from models_registry.views import PAGE_SIZE
from models_registry.views.thresholds import build_threshold_context

MAX_HISTORY_ROWS = 200


@allow_analysts
def list_versions(request: AuthenticatedRequest) -> HttpResponse:
    versions = selectors.list_visible_versions(request.user).select_related("run__dataset")
    versions = versions.defer("profile", "run__leaderboard", "run__dataset__members")
    context = {
        "summaries": [_build_disease_summary(disease) for disease in list_diseases()],
        "active_ids": selectors.get_active_version_ids(),
        "page": get_cursor_page(request, versions, PAGE_SIZE),
    }
    return render(request, "models_registry/version_list.html", context)


@allow_analysts
def show_version(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Show the report and checks of the version `id`. An admin's POST activates it."""
    if request.method == "POST" and not request.user.is_admin:
        raise PermissionDenied
    version = selectors.get_version_or_404(request.user, id)
    disease = get_disease(version.disease)
    report = selectors.list_visible_reports(request.user).filter(version=version).first()
    context: dict[str, Any] = {"version": version, "metrics": None}
    if report:
        metrics: ValidationMetrics = report.figures
        context |= {"metrics": metrics, **build_threshold_context(request, disease, metrics)}
        if request.htmx:
            return render(request, "models_registry/partials/threshold_metrics.html", context)
        verdict = update_verdict(metrics["verdict"], metrics, selectors.get_active_version_ids())
        context |= {"verdict": verdict, "charts": report.charts}
    form = ActivationForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            activate_version(user=request.user, version=version, **form.cleaned_data)
            messages.success(request, f"{disease.name} version {version.number} is now live.")
            return redirect("models")
    checks = run_activation_checks(version)
    context |= {
        "form": form,
        "checks": checks,
        "has_failed": not all(check.passed for check in checks),
        "is_active": selectors.get_active_version(version.disease) == version,
        "starter_rules": _list_starter_rules(disease, version),
    }
    return render(request, "models_registry/version_detail.html", context)


@allow_roles(Role.DOCTOR, Role.ANALYST)
def show_label(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    version = selectors.get_version_or_404(request.user, id)
    context = {
        "version": version,
        "version_title": mark_text(version.title),
        "label": translate_label(build_label(version)),
        "performance_title": translate_text(PERFORMANCE_TITLE),
    }
    return render(request, "models_registry/version_label.html", context)


@require_POST
def roll_back_model(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    version = selectors.get_version_or_404(request.user, id)
    with catch_errors_as_message(request):
        predecessor = roll_back_version(user=request.user, version=version)
        name = get_disease(version.disease).name
        messages.success(request, f"{name} version {predecessor.number} is live again.")
    return redirect("models")


@allow_analysts
@require_POST
def refit_model(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    version = selectors.get_version_with_records_or_404(request.user, id)
    with catch_errors_as_message(request):
        return redirect(refit_version(user=request.user, version=version))
    return redirect(version)


@allow_analysts
def show_history(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    history = selectors.list_visible_activations(request.user).filter(disease=disease.key)
    activations = list(history[:MAX_HISTORY_ROWS])
    end_times = [None, *(activation.created_at for activation in activations)]
    context = {"disease": disease, "periods": list(zip(activations, end_times, strict=False))}
    return render(request, "models_registry/activation_list.html", context)


@accept_clinic_parameter
def edit_policy(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    current_policy = selectors.get_current_policy(disease)
    model, policy = get_active_model_and_policy(disease.key)
    form = PolicyForm(get_post_data(request), disease=disease, policy=current_policy, model=model)
    if form.is_valid():
        with catch_form_errors(form):
            set_policy(user=request.user, disease=disease, **form.get_changes())
            location = f" at {get_current_clinic()}" if has_multiple_clinics() else ""
            message = f"The {disease.name} policy{location} applies from the next assessment."
            messages.success(request, message)
            return redirect("home" if "setup" in request.GET else "models")
    context = {
        "disease": disease,
        "form": form,
        "model": model,
        "prevalence": resolve_prevalence(model, policy) if model else None,
        "has_clinic_prevalence": bool(model and has_clinic_prevalence(model)),
        "min_assessments": MIN_ASSESSMENTS,
        "policies": selectors.list_visible_policies(request.user, disease)[:MAX_HISTORY_ROWS],
    }
    return render(request, "models_registry/policy_form.html", context)


def _build_disease_summary(disease: Disease) -> dict[str, Any]:
    version = selectors.get_active_version(disease.key)
    model, policy = get_active_model_and_policy(disease.key)
    return {
        "disease": disease,
        "version": version,
        "load_error": selectors.get_load_error(version) if version and not model else None,
        "policy": policy,
        "prevalence": resolve_prevalence(model, policy) if model else None,
        "previous": next(iter(selectors.list_predecessors(disease.key)), None),
    }


def _list_starter_rules(disease: Disease, version: ModelVersion) -> list[dict[str, Any]]:
    if version.run_id or selectors.get_load_error(version):
        return []
    model = get_served_model(version.id)
    prevalence = resolve_prevalence(model, get_active_model_and_policy(disease.key)[1])
    value = prevalence.value if prevalence else model.card.prevalence
    return serialize_rules(disease, model.predictor, value) if value else []
