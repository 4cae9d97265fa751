"""The page that adds a test result to a visit, as a new revision with a new assessment."""

from dataclasses import replace
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext

from assessments.clinic.forms import get_base_revision, merge_answers
from assessments.clinic.selectors.previous_answers import find_correction_diagnoses
from assessments.clinic.selectors.visits import VisitHistory, get_visit_history, view_visit
from assessments.clinic.services.visits import correct_visit
from assessments.forms import FormLayout, IntakeForm, build_form_data
from assessments.inputs import validate_input
from assessments.outage import redisplay_answers
from assessments.presenters.answers import diff_answers
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_doctors
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.forms import add_service_error
from diagnosis_site.outages import use_outage_view
from patients.exceptions import StaleRevisionError
from patients.models import Revision


@allow_doctors
@use_outage_view(redisplay_answers)
def add_test_result(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Show visit `id`'s form with its tests first. `?test=` names the test to expand."""
    history = view_visit(user=request.user, visit_id=id)
    if request.method != "POST":
        form = restore_form(request, IntakeForm(history.disease, answers=history.revision.answers))
        base = get_base_revision(form, history) if form.is_bound else history.revision
        return _render_form(request, history, form, base)

    form = IntakeForm(history.disease, request.POST)
    base, form_input = get_base_revision(form, history), replace(form.get_input(), patient="")
    try:
        [answers] = validate_input(history.disease, form_input)[0].serialize_rows()
        if answers == base.answers:
            raise ServiceError(gettext("Enter a test result: nothing has changed."))
        assessment = correct_visit(
            user=request.user, visit_id=id, assessment_input=form_input, revises=base.number
        )
    except StaleRevisionError:
        history = get_visit_history(user=request.user, visit_id=id)
        form = IntakeForm(history.disease, build_form_data(merge_answers(history, base, answers)))
        return _render_form(request, history, form, history.revision, stale=base)
    except ServiceError as error:
        add_service_error(form, error)
        return _render_form(request, history, form, base)
    messages.success(
        request, gettext("The visit was updated. Its earlier result stays in its history.")
    )
    return redirect(assessment)


def _render_form(
    request: AuthenticatedRequest,
    history: VisitHistory,
    form: IntakeForm,
    base: Revision,
    stale: Revision | None = None,
) -> HttpResponse:
    """Render `form` for revision `base`. `stale` is the edited revision, if it was replaced."""
    form.layout = FormLayout(form, separate_tests=True)
    form.recorded_diagnoses = find_correction_diagnoses(
        history.visit, "", history.disease, history.revision.answers
    )
    context = {
        "history": history,
        "form": form,
        "revises": base.number,
        "selected_test": request.GET.get("test", ""),
        "is_conflict": stale is not None,
        "changes": diff_answers(history.disease, stale.answers, base.answers) if stale else [],
    }
    return render(request, "assessments/add_test.html", context)
