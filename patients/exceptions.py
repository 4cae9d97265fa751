"""Conflicts raised by the patient and visit services."""

from django.utils.translation import gettext

from diagnosis_site.exceptions import ConflictError, ErrorDetail
from patients.demographics import Demographics

MISMATCH_CODE = "patient_mismatch"


class PatientMismatchError(ConflictError):
    """The answers contradict the sex or age of the patient who has the record number.

    `stored` is None for a caller who may not read patients.
    """

    def __init__(self, stored: Demographics | None, stated: Demographics) -> None:
        if stored is None:
            detail = gettext(
                "This record number belongs to someone of another sex or age. Check the number, "
                "or confirm that it is the same person."
            )
        else:
            detail = gettext(
                # Translators: each placeholder is a phrase such as "female, about 25 years old".
                "This record number belongs to someone recorded as %(stored)s, but these "
                "answers say %(stated)s. Check the number, or confirm that it is the same person."
            ) % {"stored": stored.describe(), "stated": stated.describe()}
        super().__init__(detail, [ErrorDetail("confirm_patient", MISMATCH_CODE, detail)])


class StaleRevisionError(ConflictError):
    """The record's answers changed after the editor read them."""


class ImplausibleOutcomeError(ConflictError):
    """The outcome has warnings, and was not confirmed."""


class StaleVersionError(ConflictError):
    """The patient's details changed after the editor read them."""
