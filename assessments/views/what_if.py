"""The what-if page, which scores hypothetical answers and stores nothing."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render

from assessments.forms import IntakeForm
from assessments.inputs import AssessmentInput
from assessments.outage import redisplay_answers
from assessments.presenters.answers import diff_answers
from assessments.presenters.result import ResultPresenter
from assessments.views.intake import preview_input
from assessments.views.result import load_assessment_context
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_doctors
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.forms import add_service_error
from diagnosis_site.outages import use_outage_view
from diseases.definition import Disease
from diseases.parsing import parse_answers

BODY_SIZE_FIELDS = ("weight", "height", "bmi")


@allow_doctors
@use_outage_view(redisplay_answers)
def show_what_if(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Compare the result of the posted answers with that of assessment `id`'s own answers."""
    context = load_assessment_context(request, id)
    stored = context["presenter"]
    disease, recorded = stored.disease, stored.entered_answers
    form = restore_form(request, IntakeForm(disease, request.POST or None, answers=recorded))
    form_input = form.get_input()
    answers = recompute_bmi(disease, recorded, form_input.answers)
    clinic_id = context["assessment"].clinic_id  # whose policy applies, under shared numbering too
    try:
        with use_clinic(clinic_id):
            after = preview_input(disease, replace(form_input, answers=answers))
    except ServiceError as error:
        if not form.is_bound:
            form = IntakeForm(disease, form.initial)
        add_service_error(form, error)
    else:
        # Both sides use the active model, so that only the answers cause the difference.
        with use_clinic(clinic_id):
            before = _preview_recorded_answers(disease, recorded) or stored
        context |= {
            "before": before,
            "after": after,
            "changes": diff_answers(disease, before.effective_answers, after.effective_answers),
            "differs_from_stored": before.headline != stored.headline
            or before.result["band"] != stored.result["band"],
        }
    template_name = (
        "assessments/what_if_result.html" if request.htmx else "assessments/what_if.html"
    )
    return render(request, template_name, context | {"form": form})


def recompute_bmi(
    disease: Disease, recorded_answers: Mapping[str, Any], edited_answers: Mapping[str, Any]
) -> Mapping[str, Any]:
    """Return `edited_answers` with a recorded BMI rescaled to its weight and height.

    A BMI that the user changed is kept. If it is the only change of the three, the recorded weight
    is rescaled instead, since the validator would reject the two as contradictory.
    """
    if "bmi" not in recorded_answers or not all(
        name in disease.fields for name in BODY_SIZE_FIELDS
    ):
        return edited_answers
    old, new = (
        parse_answers(disease, [recorded_answers, edited_answers])[0]
        .get_matrix(BODY_SIZE_FIELDS)
        .tolist()
    )
    (weight, height, bmi), ratios = new, [b / a for a, b in zip(old, new, strict=True)]
    weight_ratio, height_ratio, bmi_ratio = (1 if math.isnan(r) else r for r in ratios)
    if "bmi" not in edited_answers or math.isnan(bmi):
        return edited_answers
    if bmi_ratio != 1:
        is_only_change = weight_ratio == height_ratio == 1 and not math.isnan(weight)
        return (
            {**edited_answers, "weight": round(weight * bmi_ratio, 1)}
            if is_only_change
            else edited_answers
        )
    if weight_ratio == height_ratio == 1:
        return edited_answers
    if math.isnan(weight * height):
        return {**edited_answers, "bmi": round(bmi * weight_ratio / height_ratio**2, 1)}
    return {name: answer for name, answer in edited_answers.items() if name != "bmi"}


def _preview_recorded_answers(
    disease: Disease, recorded_answers: Mapping[str, Any]
) -> ResultPresenter | None:
    """Score `recorded_answers`. Return None if this release's validator rejects them."""
    try:
        return preview_input(disease, AssessmentInput(recorded_answers))
    except ServiceError:
        return None
