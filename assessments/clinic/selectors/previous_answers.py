"""A patient's previous answers, which a new form suggests but never fills in."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from assessments.clinic.selectors.visits import NEWEST_FIRST
from assessments.forms import build_form_data
from assessments.history import load_earlier_diagnoses
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.localization import translate_text
from diseases import get_disease
from diseases.definition import Disease
from diseases.fields import Field, Number
from diseases.formatting import format_answer, format_quantity
from diseases.screening.diagnoses import find_omitted_diagnoses
from patients.models import Patient, Revision, Visit
from patients.selectors import find_patient_by_number

MAX_VISITS_SEARCHED = 30


@dataclass(frozen=True)
class PreviousAnswer:
    """An answer as display `text`, and as the `value` and `unit` of the form's inputs."""

    text: str
    value: str
    unit: str
    date: datetime.date | None = None
    from_birth_date: bool = False


def get_previous_answers(
    user: User, patient: Patient, disease: Disease
) -> dict[str, PreviousAnswer]:
    """Return the latest answer of `patient` to each field of `disease`, from any recent visit."""
    # A nurse may read answers, although not the visits' results.
    visits = Visit.objects.visible().filter(patient=patient).order_by(*NEWEST_FIRST)
    if not user.has_role(Role.DOCTOR, Role.NURSE):
        visits = visits.none()
    dates = dict(visits.values_list("id", "date")[:MAX_VISITS_SEARCHED])
    revisions = Revision.objects.current().filter(visit__in=dates)
    rows = {row[0]: row[1:] for row in revisions.values_list("visit", "visit__disease", "answers")}
    previous_answers: dict[str, PreviousAnswer] = {}
    for visit_id, date in dates.items():
        if visit_id not in rows:  # erased between the two queries
            continue
        disease_key, answers = rows[visit_id]
        form_data = build_form_data(answers)
        for field in disease.fields:
            is_new = field.name in answers and field.name not in previous_answers
            if is_new and _has_same_question(get_disease(disease_key), field):
                default_unit = field.unit.name if isinstance(field, Number) else ""
                previous_answers[field.name] = PreviousAnswer(
                    text=translate_text(format_answer(field, answers[field.name])),
                    value=form_data[field.name],
                    unit=form_data.get(f"{field.name}_unit", default_unit),
                    date=date,
                )
    if (age := patient.get_age(timezone.localdate())) is not None:
        previous_answers["age"] = PreviousAnswer(
            translate_text(format_quantity(age, "years")), str(age), "years", from_birth_date=True
        )
    return previous_answers


def find_correction_diagnoses(
    visit: Visit,
    record_number: str,
    disease: Disease,
    current_answers: Mapping[str, Any] | None = None,
) -> list[str]:
    """Return the diagnoses, recorded before `visit`, that its correction must not omit.

    Those that `current_answers` to `disease` already omit are left out, unless `record_number`
    moves the visit. `current_answers` defaults to those of its current revision.
    """
    patient = visit.patient
    if record_number and not (patient and patient.record_number == record_number):
        patient = find_patient_by_number(record_number)
    if not patient:
        return []
    names = load_earlier_diagnoses(patient.id, visit)
    if names and patient.id == visit.patient_id:
        if current_answers is None:
            current_answers = Revision.objects.current().get(visit=visit).answers
        names.difference_update(find_omitted_diagnoses(disease, names, current_answers))
    return sorted(names)


def _has_same_question(disease: Disease, field: Field) -> bool:
    """Return whether `disease` defines `field.name` as `field` does. Names can be reused."""
    other_field = disease.fields[field.name]
    return all(
        getattr(other_field, attribute, None) == getattr(field, attribute, None)
        for attribute in ("label", "units", "words")
    )
