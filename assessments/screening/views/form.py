"""What every page with the screening form shares: its rendering, lookup and live preview."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.response import TemplateResponse
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from assessments.inputs import validate_input
from assessments.screening.forms import ScreeningForm
from assessments.screening.presenters import build_result_presenter
from assessments.screening.scoring import score_screening, sort_results
from assessments.screening.selectors.queue import list_doctors
from assessments.screening.selectors.screenings import (
    ScreeningState,
    find_earlier_diagnoses,
    select_screenings,
)
from assessments.screening.selectors.stable_answers import filter_stable_answers
from assessments.screening.services.screenings import revise_screening
from assessments.views.intake import build_patient_context
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_clinicians
from diagnosis_site.accounts.models import Role
from diagnosis_site.accounts.submissions import get_amended_id
from diagnosis_site.forms import catch_form_errors
from diagnosis_site.outages import use_outage_view

FORM_TEMPLATE = "screening/form.html"


def is_nurse(request: AuthenticatedRequest) -> bool:
    return not request.user.has_role(Role.DOCTOR)


def redisplay_form(request: HttpRequest, **_: object) -> TemplateResponse:
    """Render the posted form again during an outage, with its red flags. Makes no query."""
    form = ScreeningForm(request.POST)
    form.model_inputs = form.disease.starter_inputs
    context = {"form": form, "is_hand_over": "doctor" in request.POST}
    return TemplateResponse(request, FORM_TEMPLATE, context | {"version": form.get_text("revises")})


def handle_post(
    request: AuthenticatedRequest,
    form: ScreeningForm,
    submit: Callable[[], HttpResponse],
    **context: Any,
) -> HttpResponse:
    """Return the response of `submit` for the posted `form`, or render the form with `context`.

    The form is rendered after an error, and for the buttons that only update it.
    """
    assessment_input = form.get_input()
    if "accept_previous" in request.POST:
        return render_form(request, form, accepts_previous=True, **context)
    # Users and barcode scanners press Enter after a record number.
    if "look_up" in request.POST or (assessment_input.is_blank and assessment_input.patient):
        return render_form(request, form, **context)
    if "preview" in request.POST:
        return render_form(request, form, has_preview=True, **context)
    if assessment_input.is_blank:
        form.add_error(None, gettext("Answer at least one question."))
    else:
        with catch_form_errors(form):
            return submit()
    return render_form(request, form, **context)


def render_form(
    request: AuthenticatedRequest,
    form: ScreeningForm,
    *,
    accepts_previous: bool = False,
    has_preview: bool = False,
    corrected_state: ScreeningState | None = None,
    **extra_context: Any,
) -> HttpResponse:
    context = _build_lookup_context(request, form, accepts_previous=accepts_previous)
    if corrected_state:  # the lookup's diagnoses include those that this form corrects
        form.recorded_diagnoses = find_earlier_diagnoses(corrected_state, form.get_text("patient"))
        # The stable answers would be this screening's own.
        context |= {"is_correction": True, "stable_answers": []}
    if has_preview:
        context |= _build_preview_context(request, form)
    if is_nurse(request):
        context |= {"is_hand_over": True, "doctors": list_doctors()}
    return render(request, FORM_TEMPLATE, context | extra_context)


def amend_screening(request: AuthenticatedRequest, form: ScreeningForm) -> HttpResponse | None:
    """Revise the user's screening that the input `amends` names, or return None if it has none."""
    own_screenings = select_screenings(request.user).filter(created_by=request.user)
    screening_id = get_amended_id(request, "screening")
    if not (screening_id and own_screenings.filter(id=screening_id).exists()):
        return None
    revise_screening(
        user=request.user,
        screening_id=screening_id,
        assessment_input=form.get_input(),
        version=None,
        phone=form.get_text("phone"),
    )
    return redirect("screening", screening_id)


def get_posted_version(form: ScreeningForm) -> int:
    """Return the version that `form` was rendered for, or 0, which matches none."""
    with suppress(ValueError):
        return int(form.get_text("revises"))
    return 0


@allow_clinicians
@require_POST
def look_up_patient(request: AuthenticatedRequest) -> HttpResponse:
    """Render the patient who has the posted record number, and their stable answers."""
    context = _build_lookup_context(request, ScreeningForm(request.POST))
    return render(request, "screening/patient_match.html", context)


@allow_clinicians
@require_POST
@use_outage_view(redisplay_form)
def show_preview(request: AuthenticatedRequest) -> HttpResponse:
    """Render the live panel's content for the posted form. Nothing is stored."""
    form = ScreeningForm(request.POST)
    context = {"form": form, "is_hand_over": is_nurse(request)}
    return render(
        request, "screening/preview.html", context | _build_preview_context(request, form)
    )


def _build_preview_context(request: AuthenticatedRequest, form: ScreeningForm) -> dict[str, Any]:
    """Validate `form`, and score it unless the user is a nurse."""
    assessment_input = form.get_preview_input()
    with catch_form_errors(form):
        if is_nurse(request):
            validate_input(form.disease, assessment_input)
        elif not assessment_input.is_blank:
            scored = score_screening(assessment_input)
            [answers] = scored.answers.serialize_rows()
            presenters = [
                build_result_presenter(result, scored.diseases[result["disease"]].answers, answers)
                for result in sort_results(disease.result for disease in scored.diseases.values())
            ]
            return {"previews": presenters}
    return {}


def _build_lookup_context(
    request: AuthenticatedRequest, form: ScreeningForm, *, accepts_previous: bool = False
) -> dict[str, Any]:
    """Look up the patient of `form`, and offer or accept their stable answers."""
    context = build_patient_context(request, form)
    stable_answers, form.previous_answers = filter_stable_answers(form.previous_answers), {}
    if accepts_previous:
        form.fill_unanswered(stable_answers)
        return context
    fields = form.disease.fields
    offers = [
        (field, stable_answers[field.name]) for field in fields if field.name in stable_answers
    ]
    return context | {"stable_answers": offers}
