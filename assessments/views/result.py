"""Pages of a stored assessment: its result, the patient's handout and its replay."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import translation
from django.utils.translation import gettext

from assessments.clinic.forms import OpinionForm
from assessments.clinic.selectors.visits import get_visit_history, select_patient_visits
from assessments.clinic.services.visits import create_opinion
from assessments.models import Assessment
from assessments.presenters.chart_note import format_chart_note
from assessments.presenters.handout import HandoutPresenter
from assessments.presenters.result import ResultPresenter
from assessments.replay import compare_results, replay_assessment
from assessments.selectors import get_assessment_model_version, view_assessment
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_doctors
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.forms import catch_form_errors
from diagnosis_site.languages.selection import get_handout_language
from patients.demographics import AGE_TOLERANCE_YEARS


@allow_doctors
def show_result(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the result of assessment `id`. A POST records the user's opinion of it."""
    form = OpinionForm(request.POST or None)
    if form.is_valid():
        with catch_form_errors(form):
            create_opinion(user=request.user, assessment_id=id, **form.cleaned_data)
            messages.success(request, gettext("Your view was recorded."))
            return redirect("assessment", id)
    context = load_assessment_context(request, id)
    assessment, patient = context["assessment"], context["patient"]
    visit_count = select_patient_visits(request.user, patient)[:2].count() if patient else 0
    opinions = context["history"].current_opinions
    context |= {
        "form": restore_form(request, form),
        "opinions": [opinion for opinion in opinions if opinion.assessment_id == id],
        "note": format_chart_note(assessment, context["presenter"]),
        "is_only_visit": visit_count == 1,
        "age_by_birth_date": _find_conflicting_age(assessment),
    }
    return render(request, "assessments/result.html", context)


@allow_doctors
def show_handout(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Render the printable handout of assessment `id`."""
    context = load_assessment_context(request, id)
    assessment, language = context["assessment"], get_handout_language(request)
    with translation.override(language):
        presenter = ResultPresenter(assessment.result, assessment.revision.answers)
    context |= {
        "presenter": presenter,
        "handout": HandoutPresenter(presenter),
        "handout_language": language,
    }
    return render(request, "assessments/handout.html", context)


@allow_doctors
def show_replay(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Score assessment `id` again, and render the stored and new results side by side."""
    context = load_assessment_context(request, id)
    assessment = context["assessment"]
    replay = replay_assessment(assessment)
    new_result = replay["replayed"]
    context |= {
        "replay": replay,
        "comparison": compare_results(assessment.result, new_result) if new_result else [],
        "version": get_assessment_model_version(assessment),
    }
    return render(request, "assessments/replay.html", context)


def load_assessment_context(request: AuthenticatedRequest, assessment_id: UUID) -> dict[str, Any]:
    """Return the template context common to the pages of `assessment_id`, and audit the view."""
    assessment = view_assessment(user=request.user, assessment_id=assessment_id)
    history = get_visit_history(user=request.user, visit_id=assessment.visit_id)
    return {
        "assessment": assessment,
        "presenter": ResultPresenter(assessment.result, assessment.revision.answers),
        "patient": assessment.visit.patient,
        "history": history,
        "is_corrected": history.revision.id != assessment.revision_id,
    }


def _find_conflicting_age(assessment: Assessment) -> int | None:
    """Return the age by date of birth if it differs from the age entered, else None."""
    visit, entered_age = assessment.visit, assessment.revision.answers.get("age")
    age = visit.patient.get_age(visit.date) if visit.patient and visit.date else None
    if age is None or entered_age is None:
        return None
    return age if abs(age - entered_age) > AGE_TOLERANCE_YEARS else None
