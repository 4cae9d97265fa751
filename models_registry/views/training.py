"""Pages that start, show and schedule training runs."""

from dataclasses import replace
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_analysts
from diagnosis_site.forms import catch_errors_as_message, catch_form_errors, get_post_data
from diagnosis_site.pagination import get_cursor_page
from diseases import get_disease, list_diseases
from diseases.definition import Disease
from models_registry import selectors
from models_registry.forms import RecalibrationForm, ScheduleForm, TrainingForm, UpdateForm
from models_registry.models import Schedule
from models_registry.reports.verdicts import update_leaderboard
from models_registry.services.schedules import clear_schedule, set_schedule
from models_registry.services.training import (
    cancel_run,
    repeat_run,
    start_recalibration,
    start_training,
)
from models_registry.training.settings import METHOD_TITLES, UPDATE, VALIDATION_SCHEMES
from models_registry.validations.selectors import list_visible_validations
from models_registry.views import PAGE_SIZE

RECENT_VALIDATION_COUNT = 5


@allow_analysts
def list_runs(request: AuthenticatedRequest) -> HttpResponse:
    page = get_cursor_page(request, selectors.list_visible_runs(request.user), PAGE_SIZE)
    active_ids = selectors.get_active_version_ids()
    for run in page:
        run.current_leaderboard = update_leaderboard(run.leaderboard, active_ids)
    schedules = selectors.list_visible_schedules(request.user).in_bulk(field_name="disease")
    context = {
        "page": page,
        "diseases": list_diseases(),
        "validations": list_visible_validations(request.user).order_by("-id")[
            :RECENT_VALIDATION_COUNT
        ],
        "schedules": [(disease, schedules.get(disease.key)) for disease in list_diseases()],
    }
    return render(request, "models_registry/run_list.html", context)


@allow_analysts
def create_run(request: AuthenticatedRequest) -> HttpResponse:
    form = TrainingForm(get_post_data(request), user=request.user, initial=_get_initial(request))
    if form.is_valid():
        with catch_form_errors(form):
            disease, settings = get_disease(form.cleaned_data["disease"]), form.build_settings()
            return redirect(start_training(user=request.user, disease=disease, settings=settings))
    return render(request, "models_registry/run_form.html", {"form": form})


@allow_analysts
def create_update(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    form = UpdateForm(
        get_post_data(request),
        user=request.user,
        disease=disease.key,
        initial=_get_initial(request),
    )
    if form.is_valid():
        with catch_form_errors(form):
            settings = replace(form.build_settings(), methods=[UPDATE])
            return redirect(start_training(user=request.user, disease=disease, settings=settings))
    active_version = selectors.get_active_version(disease.key)
    context = {"form": form, "disease": disease, "active_version": active_version}
    return render(request, "models_registry/update_form.html", context)


@allow_analysts
def create_recalibration(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    form = RecalibrationForm(get_post_data(request), user=request.user, disease=disease.key)
    if form.is_valid():
        with catch_form_errors(form):
            settings = form.build_settings()
            run = start_recalibration(user=request.user, disease=disease, settings=settings)
            return redirect(run)
    active_version = selectors.get_active_version(disease.key)
    context = {"form": form, "disease": disease, "active_version": active_version}
    return render(request, "models_registry/recalibration_form.html", context)


@allow_analysts
def show_run(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    run = selectors.get_run_or_404(request.user, id)
    progress, message = selectors.get_run_progress(run)
    context = {"run": run, "progress": progress, "message": message}
    if request.htmx:
        if run.is_finished:
            return HttpResponseClientRefresh()
        return render(request, "models_registry/run_detail.html#progress", context)
    context |= {
        "leaderboard": update_leaderboard(run.leaderboard, selectors.get_active_version_ids()),
        "methods": [METHOD_TITLES.get(name, name) for name in run.settings["methods"]],
        "scheme": VALIDATION_SCHEMES[run.settings["validation"]],
    }
    return render(request, "models_registry/run_detail.html", context)


@allow_analysts
@require_POST
def cancel_training_run(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    run = selectors.get_run_or_404(request.user, id)
    with catch_errors_as_message(request):
        cancel_run(user=request.user, run=run)
    return redirect(run)


@allow_analysts
@require_POST
def repeat_training_run(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    run = selectors.get_run_or_404(request.user, id)
    with catch_errors_as_message(request):
        return redirect(repeat_run(user=request.user, run=run))
    return redirect(run)


def edit_schedule(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    schedule = selectors.list_visible_schedules(request.user).filter(disease=disease.key).first()
    initial = _build_schedule_initial(schedule) if schedule else {}
    form = ScheduleForm(
        get_post_data(request), user=request.user, initial=initial, disease=disease.key
    )
    if form.is_valid():
        with catch_form_errors(form):
            set_schedule(
                user=request.user,
                disease=disease,
                settings=form.build_settings(),
                every_days=form.cleaned_data["every_days"],
                first_at=form.cleaned_data["first_at"],
            )
            messages.success(request, f"{disease.name} will be retrained on this schedule.")
            return redirect("training-runs")
    context = {"form": form, "disease": disease, "schedule": schedule}
    return render(request, "models_registry/schedule_form.html", context)


@require_POST
def delete_schedule(request: AuthenticatedRequest, disease: Disease) -> HttpResponse:
    clear_schedule(user=request.user, disease=disease)
    messages.success(request, f"{disease.name} is no longer retrained on a schedule.")
    return redirect("training-runs")


def _build_schedule_initial(schedule: Schedule) -> dict[str, object]:
    """Return the initial data of a `ScheduleForm` that edits `schedule`."""
    settings = schedule.settings
    return settings | {
        "source": settings["sources"],
        "imports": next(iter(settings["imports"]), ""),
        "sites": ", ".join(settings["sites"]),
        "inputs": ", ".join(settings["inputs"]),
        "every_days": schedule.every_days,
        "first_at": schedule.next_at,
    }


def _get_initial(request: AuthenticatedRequest) -> dict[str, str]:
    """Return the `disease` and `source` that the query string preselects."""
    return {name: request.GET[name] for name in ("disease", "source") if name in request.GET}
