"""Store an assessment of a FHIR record."""

from dataclasses import replace

from django.utils.translation import gettext

from assessments.history import OmissionPolicy
from assessments.inputs import AssessmentInput
from assessments.integrations.extraction.values import ExtractedAnswers, GapSeverity
from assessments.integrations.terminology.services import count_unmapped_codes
from assessments.models import Assessment
from assessments.services import create_assessment
from diagnosis_site.accounts.models import User
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.messages import (
    join_sentences,
)
from diseases.messages import mark_text as _
from patients.locks import patient_transaction

REMEDY_MESSAGE = _(
    "Send a new measurement, an answer in a QuestionnaireResponse, or the whole record."
)


class FalseReassuranceError(ServiceError):
    """Raised when a gap in the record rules out the band that its other values give."""

    status = 422


def assess_record(
    *,
    user: User,
    disease: Disease,
    extracted: ExtractedAnswers,
    confirm_patient: bool,
    confirm_history: bool = False,
) -> Assessment:
    """Store an assessment, with the gaps and the dates of its values as its first notes.

    Raises `FalseReassuranceError`, and stores nothing, if a gap rules out the result's band.
    """
    count_unmapped_codes(extracted.unmapped_codes)
    assessment_input = replace(
        extracted.build_input(),
        confirm_patient=confirm_patient,
        omission_policy=OmissionPolicy.from_confirmation(confirm_history),
    )
    return _store_assessment(user, disease, assessment_input, extracted)


@patient_transaction()
def _store_assessment(
    user: User, disease: Disease, assessment_input: AssessmentInput, extracted: ExtractedAnswers
) -> Assessment:
    result = create_assessment(user=user, disease=disease, assessment_input=assessment_input)
    if gaps := [gap for gap in extracted.gaps if gap.rules_out(result["band"])]:
        errors = [
            ErrorDetail(
                gap.field.name if gap.field else None,
                gap.code,
                translate_text(join_sentences(gap.text, REMEDY_MESSAGE)),
            )
            for gap in gaps
        ]
        error = FalseReassuranceError(
            gettext("An estimate from this record would reassure falsely."), errors
        )
        if gaps[0].severity is GapSeverity.CRITICAL:
            error.extra = {
                "band": "urgent",
                "finding": translate_text(gaps[0].summary),
                "next_step": translate_text(gaps[0].action),
            }
        raise error
    assessment = Assessment.objects.select_related("visit__patient").get(id=result["id"])
    if notes := extracted.build_notes():
        assessment.result["notes"] = notes + result["notes"]
        assessment.save(update_fields=["result"])
    return assessment
