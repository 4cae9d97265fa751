"""The lasting diagnoses in a patient's record, and what to do with answers that omit one."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum, auto
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple
from uuid import UUID

from assessments.scoring.types import Result
from diagnosis_site.accounts.models import Role, User
from diseases import get_disease
from diseases.messages import serialize_message
from diseases.screening.diagnoses import (
    RECORDED_NOTE_CODE,
    format_recorded_note,
    read_diagnoses,
    read_outcome_diagnoses,
)
from diseases.screening.implications import FIELD_ALIASES
from patients.models import DIAGNOSTIC_STATUSES, Revision, Visit
from patients.models.imports import ImportStatus

OMISSION_CODE = "omitted_diagnosis"
VISIBLE_STATUSES = (None, ImportStatus.COMMITTED)  # of a row's import, if it has one
FILE_SOURCE = "file"
SCREENING_COLUMN = "visit__screening_link__screening"
COLUMNS = (
    *("visit", "number", "answers", "origin__status", "created_by", "created_by__role"),
    *("visit__patient", "visit__disease", "visit__date", "visit__origin__status"),
    SCREENING_COLUMN,
    *("visit__outcomes__id", "visit__outcomes__number", "visit__outcomes__date"),
    *("visit__outcomes__result", "visit__outcomes__status", "visit__outcomes__origin__status"),
    *("visit__outcomes__created_by", "visit__outcomes__created_by__role"),
)

type Row = Mapping[str, Any]


class OmissionPolicy(Enum):
    """How to treat answers that omit a recorded diagnosis."""

    COUNT = auto()  # score and store it as yes, with a note
    REJECT = auto()  # a validation error, for a user who can confirm the answer
    ACCEPT = auto()  # the answers are confirmed

    @classmethod
    def from_confirmation(cls, is_confirmed: bool) -> OmissionPolicy:
        """Return the policy for an API request whose `confirm_history` is `is_confirmed`."""
        return cls.ACCEPT if is_confirmed else cls.COUNT


class _Statement(NamedTuple):
    """What one revision or outcome says about each diagnosis.

    `source` is None for a clinician, who is shown the record. It is `FILE_SOURCE` for an import,
    and the user id for an integration.
    """

    sort_key: tuple[datetime.date, UUID]
    patient_id: UUID
    source: object
    diagnoses: dict[str, bool]


def load_recorded_diagnoses(
    user: User, patient_ids: Collection[UUID]
) -> defaultdict[UUID, set[str]]:
    """Return the diagnosis fields that are recorded for each of `patient_ids`.

    An integration may not read patients, so such a `user` gets only those that it affirmed. Makes
    one query, or none if `patient_ids` is empty.
    """
    statements = _list_statements(_load_visit_rows(patient_ids).values())
    return _resolve_statements(statements, user.id if user.role == Role.INTEGRATION else None)


def load_earlier_diagnoses(patient_id: UUID, visit: Visit) -> set[str]:
    """Return the diagnoses recorded for `patient_id` before `visit` and its screening."""
    rows_by_visit = _load_visit_rows([patient_id])
    own_rows = rows_by_visit.pop(visit.id, None)
    screening_id = own_rows and own_rows[0][SCREENING_COLUMN]
    statements = _list_statements(
        rows
        for rows in rows_by_visit.values()
        if not screening_id or rows[0][SCREENING_COLUMN] != screening_id
    )
    end_key = (visit.date or datetime.date.min, visit.id)
    return _resolve_statements([s for s in statements if s.sort_key < end_key])[patient_id]


def update_diagnoses(recorded_names: set[str], diagnoses: Mapping[str, bool]) -> None:
    """Apply the later statement `diagnoses` to `recorded_names`."""
    recorded_names.difference_update(diagnoses)
    recorded_names.update(name for name, answer in diagnoses.items() if answer)


def _load_visit_rows(patient_ids: Collection[UUID]) -> dict[UUID, list[Row]]:
    """Return the visible revisions of `patient_ids`, joined with their outcomes, by visit id."""
    rows_by_visit: defaultdict[UUID, list[Row]] = defaultdict(list)
    if not patient_ids:
        return rows_by_visit
    # The subqueries of `Revision.objects.current()` take longer to compile than this takes to run.
    for row in Revision.objects.filter(visit__patient__in=patient_ids).values(*COLUMNS):
        if {row["origin__status"], row["visit__origin__status"]}.issubset(VISIBLE_STATUSES):
            rows_by_visit[row["visit"]].append(row)
    return rows_by_visit


def _resolve_statements(
    statements: list[_Statement], integration_id: UUID | None = None
) -> defaultdict[UUID, set[str]]:
    """Return each patient's diagnoses: all, or those that `integration_id` affirmed.

    A no retracts its own source's yes. A clinician's no retracts every yes.
    """
    sources: defaultdict[tuple[UUID, str], set[object]] = defaultdict(set)
    for statement in sorted(statements, key=attrgetter("sort_key")):
        for name, answer in statement.diagnoses.items():
            affirming_sources = sources[statement.patient_id, name]
            if answer:
                affirming_sources.add(statement.source)
            elif statement.source is None:
                affirming_sources.clear()
            else:
                affirming_sources.discard(statement.source)
    recorded: defaultdict[UUID, set[str]] = defaultdict(set)
    for (patient_id, name), affirming_sources in sources.items():
        if integration_id in affirming_sources if integration_id else affirming_sources:
            recorded[patient_id].add(name)
    return recorded


def _list_statements(visits: Iterable[list[Row]]) -> list[_Statement]:
    return [statement for rows in visits for statement in _iter_statements(rows)]


def _iter_statements(rows: list[Row]) -> Iterator[_Statement]:
    """Yield the statements of a visit's current revision and outcomes, from its joined `rows`."""
    revision = max(rows, key=itemgetter("number"))
    disease, answers = get_disease(revision["visit__disease"]), revision["answers"]
    date, patient_id = revision["visit__date"] or datetime.date.min, revision["visit__patient"]
    is_screening = revision[SCREENING_COLUMN] is not None
    diagnoses = read_diagnoses(disease, answers, is_screening=is_screening)
    yield _Statement((date, revision["visit"]), patient_id, _get_source(revision, ""), diagnoses)
    for source, outcome in _find_standing_outcomes(rows).items():
        is_diagnostic = outcome["visit__outcomes__status"] in DIAGNOSTIC_STATUSES
        if is_diagnostic and outcome["visit__outcomes__result"]:
            outcome_date = max(date, outcome["visit__outcomes__date"] or date)
            outcome_id = max(revision["visit"], outcome["visit__outcomes__id"])
            diagnoses = read_outcome_diagnoses(disease, answers)
            yield _Statement((outcome_date, outcome_id), patient_id, source, diagnoses)


def _find_standing_outcomes(rows: list[Row]) -> dict[object, Row]:
    """Return each source's latest outcome in `rows`. A clinician's replaces all earlier ones."""
    visible_rows = [
        row
        for row in rows
        if row["visit__outcomes__id"] and row["visit__outcomes__origin__status"] in VISIBLE_STATUSES
    ]
    outcomes: dict[object, Row] = {}
    for row in sorted(visible_rows, key=itemgetter("visit__outcomes__number")):
        if (source := _get_source(row, "visit__outcomes__")) is None:
            outcomes.clear()
        outcomes[source] = row
    return outcomes


def _get_source(row: Row, prefix: str) -> object:
    """Return the `_Statement.source` of the revision or outcome in the `prefix` columns."""
    if row[f"{prefix}origin__status"]:
        return FILE_SOURCE
    is_integration = row[f"{prefix}created_by__role"] == Role.INTEGRATION
    return row[f"{prefix}created_by"] if is_integration else None


def add_diagnosis_notes(result: Result, counted_names: Collection[str]) -> None:
    """Start the notes of `result` with one for each of `counted_names` that its disease has."""
    disease = get_disease(result["disease"])
    for field in reversed(list(disease.fields)):
        if not {field.name, FIELD_ALIASES.get(field.name)}.isdisjoint(counted_names):
            text = format_recorded_note(disease, field.name)
            parameters = {"field": field.name, "message": serialize_message(text)}
            result["notes"].insert(
                0, {"code": RECORDED_NOTE_CODE, "parameters": parameters, "text": text}
            )
