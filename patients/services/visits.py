"""Creating visits, and appending their revisions and outcomes."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Max
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext

from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import get_current_clinic_id
from diagnosis_site.db.bulk import insert_rows
from diagnosis_site.exceptions import ConflictError, ErrorDetail, ServiceError
from diagnosis_site.ids import new_ids
from diseases import get_disease
from diseases.definition import Disease
from patients.exceptions import ImplausibleOutcomeError, StaleRevisionError
from patients.models import DIAGNOSTIC_STATUSES, Outcome, OutcomeStatus, Revision, Visit
from patients.validators import find_date_errors, find_outcome_warnings


class CreatedVisits(NamedTuple):
    visits: list[UUID]
    revisions: list[UUID]


def create_visits(
    *,
    user: User,
    disease: str,
    answers: Sequence[Mapping[str, Any] | str],
    patients: Sequence[UUID | None],
    dates: Sequence[datetime.date | None],
    sites: Sequence[str] | None = None,
    source: str = "hospital",
    origin: UUID | None = None,
    after_id: UUID | None = None,
    visit_ids: list[UUID] | None = None,
) -> CreatedVisits:
    """Insert a visit and a revision for each of `answers`, as entered or as JSON.

    The visits get `visit_ids`, or else new ids greater than `after_id`. Call it inside a
    transaction.
    """
    visits = visit_ids or new_ids(len(answers), after_id=after_id)
    revisions = new_ids(len(answers))
    insert_rows(
        Visit,
        {"id": visits, "patient_id": patients, "date": dates, "site": sites or [""] * len(visits)},
        clinic_id=get_current_clinic_id(),
        disease=disease,
        source=source,
        origin_id=origin,
    )
    insert_rows(
        Revision,
        {"id": revisions, "visit_id": visits, "answers": answers},
        number=1,
        origin_id=origin,
        created_by_id=user.id,
        created_at=timezone.now(),
    )
    return CreatedVisits(visits, revisions)


@dataclass(frozen=True, kw_only=True)
class OutcomeInput:
    """The submitted fields of an `Outcome`."""

    result: bool | None
    status: str = OutcomeStatus.CONFIRMED
    test: str = ""
    date: datetime.date | None = None
    type: str = ""


def get_visit_for_update(visit_id: UUID) -> Visit:
    """Return the visible visit `visit_id`, locked until the transaction ends, or raise 404."""
    return get_object_or_404(Visit.objects.visible().select_for_update(no_key=True), id=visit_id)


def add_revision(user: User, visit: Visit, answers: Mapping[str, Any], *, revises: int) -> Revision:
    """Append a revision with `answers` to the locked `visit`.

    Raises `StaleRevisionError` unless `revises` is the current revision's number.
    """
    if Revision.objects.current().get(visit=visit).number != revises:
        raise StaleRevisionError(
            gettext(
                "Someone else changed this record's answers while you were editing. "
                "Yours were not saved."
            )
        )
    return _save_next_version(Revision(visit=visit, answers=answers, created_by=user))


def add_outcome(
    user: User,
    visit: Visit,
    outcome_input: OutcomeInput,
    *,
    revises: int | None,
    is_confirmed: bool,
    after_id: UUID | None,
) -> Outcome:
    """Append an outcome, with an id greater than `after_id`, to the locked `visit`.

    `revises` is 0 for a first outcome, or None to replace the current one unconditionally. Raises
    `ImplausibleOutcomeError` for an outcome with warnings, unless `is_confirmed`.
    """
    if errors := _find_outcome_errors(get_disease(visit.disease), outcome_input):
        raise ServiceError(gettext("The outcome is not valid."), errors)
    values = asdict(outcome_input)
    current_outcome = Outcome.objects.current().filter(visit=visit).first()
    if (
        current_outcome
        and not current_outcome.origin_id
        and values == {name: getattr(current_outcome, name) for name in values}
    ):
        return current_outcome  # a duplicate submission
    if revises not in (None, current_outcome.number if current_outcome else 0):
        raise ConflictError(
            gettext(
                "Someone else changed this record's outcome details while you were editing. "
                "Yours were not saved."
            )
        )
    warnings = find_outcome_warnings(
        outcome_input.result, outcome_input.status, outcome_input.date, visit.date
    )
    if warnings and not is_confirmed:
        raise ImplausibleOutcomeError(
            gettext("Check this outcome, and confirm it if it is right."), warnings
        )
    [outcome_id] = new_ids(1, after_id=after_id)
    return _save_next_version(Outcome(id=outcome_id, visit=visit, created_by=user, **values))


def _save_next_version[Version: (Revision, Outcome)](row: Version) -> Version:
    # The hidden rows of uncommitted and withdrawn imports hold numbers too.
    last_number = type(row).objects.filter(visit=row.visit).aggregate(last=Max("number"))["last"]
    row.number = (last_number or 0) + 1
    row.save()
    return row


def _find_outcome_errors(disease: Disease, outcome_input: OutcomeInput) -> list[ErrorDetail]:
    errors = find_date_errors("date", gettext("date of the test"), outcome_input.date)
    if outcome_input.result is None and outcome_input.status in DIAGNOSTIC_STATUSES:
        detail = gettext("Say whether the patient has the disease, or give another status.")
        errors.append(ErrorDetail("outcome", "required", detail))
    if outcome_input.type and outcome_input.type not in disease.outcome_types:
        types = ", ".join(disease.outcome_types)
        detail = (
            gettext("Choose one of: %(choices)s.") % {"choices": types}
            if types
            else gettext("This disease has no types.")
        )
        errors.append(ErrorDetail("type", "invalid_choice", detail))
    elif outcome_input.type and not outcome_input.result:
        errors.append(
            ErrorDetail("type", "contradiction", gettext("Only a positive outcome has a type."))
        )
    return errors
