"""Changes the due date and owner of a row of the recall list, and records notes on it."""

import datetime
import unicodedata
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext

from assessments.clinic.selectors.recalls import get_recall, select_owners
from assessments.clinic.selectors.worklist import is_pending
from assessments.models import MAX_NOTE_LENGTH, Assessment
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.exceptions import ConflictError, ServiceError
from diagnosis_site.ids import new_ids
from patients.locks import patient_transaction
from patients.models import Visit
from patients.services.visits import get_visit_for_update

MAX_POSTPONEMENT_YEARS = 5


@patient_transaction()
def update_recall(
    *, user: User, assessment_id: UUID, changes: Mapping[str, Any], note: str = ""
) -> Assessment:
    """Apply `changes` to the row of `assessment_id`, and append `note` to its visit's notes.

    `changes` may have `due_date`, and `owner` as a username or None. Raises `ConflictError` if
    the assessment has left the list, as it does when a newer result replaces it.
    """
    visit = get_visit_for_update(get_recall(user=user, assessment_id=assessment_id).visit_id)
    assessment = get_recall(user=user, assessment_id=assessment_id)  # as it is under the lock
    if not is_pending(user=user, assessment_id=assessment_id):
        raise ConflictError(gettext("This result is no longer on the recall list."))
    note, previous_state = _clean_note(note), (assessment.due_date, assessment.owner_id)
    if (due_date := changes.get("due_date", assessment.due_date)) != assessment.due_date:
        with use_clinic(assessment.clinic_id):
            _validate_due_date(due_date, note)
        assessment.due_date = due_date
    if "owner" in changes:
        assessment.owner = _get_owner(assessment.clinic_id, changes["owner"])
    if not note and (assessment.due_date, assessment.owner_id) == previous_state:
        return assessment
    assessment.save(update_fields=["due_date", "owner"])
    latest_id = visit.recall_notes.order_by("id").values_list("id", flat=True).last()
    visit.recall_notes.create(
        id=new_ids(1, after_id=latest_id)[0],
        due_date=due_date,
        owner=assessment.owner,
        text=note,
        created_by=user,
    )
    record_audit_entry(user, "recall.updated", patient=visit.patient_id, subject=assessment.id)
    return assessment


def carry_over_recall(visit: Visit, assessment: Assessment) -> None:
    """Give the new `assessment` of `visit` the owner of the one that it replaces.

    It also keeps the due date if the band and advice are the same, so that correcting a typing
    error does not restart the interval.
    """
    previous = visit.assessments.exclude(id=assessment.id).order_by("id").last()
    if not (previous and previous.due_date and assessment.due_date):
        return
    assessment.owner_id = previous.owner_id or assessment.owner_id
    if (previous.band, previous.advice_codes) == (assessment.band, assessment.advice_codes):
        assessment.due_date = previous.due_date
    assessment.save(update_fields=["due_date", "owner"])


def _clean_note(text: str) -> str:
    note = " ".join(unicodedata.normalize("NFC", text).split())
    if len(note) > MAX_NOTE_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in note):
        detail = gettext("A note has up to %(count)s characters, and no control characters.")
        raise ServiceError.for_field("note", "invalid", detail % {"count": MAX_NOTE_LENGTH})
    return note


def _validate_due_date(due_date: datetime.date, note: str) -> None:
    if not 0 <= (due_date - timezone.localdate()).days <= 366 * MAX_POSTPONEMENT_YEARS:
        detail = gettext("Choose today, or a date in the next %(count)s years.")
        raise ServiceError.for_field(
            "due_date", "out_of_range", detail % {"count": MAX_POSTPONEMENT_YEARS}
        )
    if not note:
        raise ServiceError.for_field("note", "required", gettext("Say why the due date changes."))


def _get_owner(clinic_id: int, username: str | None) -> User | None:
    if not username:
        return None
    if owner := select_owners(clinic_id).filter(username=User.normalize_username(username)).first():
        return owner
    detail = gettext("Choose a doctor or nurse who works in this clinic.")
    raise ServiceError.for_field("owner", "unknown_owner", detail)
