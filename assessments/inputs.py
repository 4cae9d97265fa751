"""The answers submitted for an assessment, and their validation."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.utils.translation import gettext

from assessments.history import (
    OMISSION_CODE,
    OmissionPolicy,
)
from assessments.scoring.recommendations import summarize_red_flags
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.localization import translate_text
from diseases.answers import Answers
from diseases.definition import Disease
from diseases.parsing import parse_answers
from diseases.screening.diagnoses import add_diagnoses, find_omitted_diagnoses
from patients.validators import clean_record_number


@dataclass(frozen=True)
class AssessmentInput:
    """One patient's `answers` in the API's format, with the errors that the caller has found."""

    answers: Mapping[str, Any]
    patient: str = ""  # a record number
    errors: Sequence[ErrorDetail] = ()
    confirm_patient: bool = False  # store it even if its sex or age contradicts the patient's
    omission_policy: OmissionPolicy = OmissionPolicy.COUNT
    counted_diagnoses: Sequence[str] = ()  # the fields that `apply_history` set to yes

    @property
    def is_blank(self) -> bool:
        return not (self.answers or self.errors)

    def apply_history(self, disease: Disease, recorded_names: Collection[str]) -> AssessmentInput:
        """Apply `omission_policy` to the diagnoses in `recorded_names` that `answers` omits.

        Returns `self` if that changes nothing.
        """
        if not recorded_names or self.omission_policy is OmissionPolicy.ACCEPT:
            return self
        if not (names := find_omitted_diagnoses(disease, recorded_names, self.answers)):
            return self
        if self.omission_policy is OmissionPolicy.COUNT:
            answers = add_diagnoses(self.answers, names)
            return replace(self, answers=answers, counted_diagnoses=names)
        detail = gettext("An earlier visit recorded yes. Check this answer and the record number.")
        errors = [ErrorDetail(name, OMISSION_CODE, detail) for name in names]
        return replace(self, errors=[*self.errors, *errors])


def validate_input(disease: Disease, assessment_input: AssessmentInput) -> tuple[Answers, str]:
    """Return the parsed answers and normalized record number, or raise the validation error."""
    answers, [record_number], errors_by_row = validate_inputs(disease, [assessment_input])
    if errors_by_row:
        raise errors_by_row[0]
    return answers, record_number


def validate_inputs(
    disease: Disease, inputs: Sequence[AssessmentInput]
) -> tuple[Answers, list[str], dict[int, ServiceError]]:
    """Return the parsed answers, the normalized record numbers and each invalid row's error."""
    answers, answer_errors = parse_answers(disease, [row_input.answers for row_input in inputs])
    details_by_row: defaultdict[int, list[ErrorDetail]] = defaultdict(list)
    record_numbers = [""] * len(inputs)
    for row, row_input in enumerate(inputs):
        if row_input.errors:
            details_by_row[row] += row_input.errors
        try:
            record_numbers[row] = clean_record_number(row_input.patient)
        except ServiceError as error:
            details_by_row[row] += error.errors
    for answer_error in answer_errors:
        detail = ErrorDetail(
            answer_error.field, answer_error.code, translate_text(answer_error.detail)
        )
        details_by_row[answer_error.row].append(detail)

    errors_by_row = {}
    for row in sorted(details_by_row):
        red_flag = describe_red_flag(disease, answers, row)
        errors_by_row[row] = ServiceError(
            gettext("Some answers are not valid."), details_by_row[row], **red_flag
        )
    return answers, record_numbers, errors_by_row


def describe_red_flag(disease: Disease, answers: Answers, row: int) -> dict[str, Any]:
    """Return the `extra` keys that report the red flag in `row` with an error, or {} if none."""
    if not (flag := summarize_red_flags(disease, answers, row)):
        return {}
    finding, action = map(translate_text, flag)
    return {"band": "urgent", "next_step": action, "finding": finding}
