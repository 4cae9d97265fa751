"""Withdrawing a committed import, by replaying each affected visit's history without it.

A visit that the import created stays if another committed import holds it, or if a user has
entered anything on it.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, NamedTuple
from uuid import UUID

import orjson
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.db.bulk import insert_rows
from diagnosis_site.exceptions import ConflictError
from diseases import get_disease
from diseases.definition import Disease
from patients.imports.diff.history import (
    OUTCOME_FIELD,
    ImportIndex,
    VisitHistory,
    VisitRows,
    build_history,
    load_visit_rows,
)
from patients.imports.diff.merge import fold_outcomes
from patients.imports.diff.values import (
    AnswerValues,
    OutcomeValues,
    diff_answers,
    drop_contradictions,
    find_invalid_indexes,
    overlay_answers,
)
from patients.imports.writer import append_outcomes, append_revisions, list_direct_rows
from patients.locks import run_patient_transaction
from patients.models import Outcome, Patient, Revision, Visit
from patients.models.imports import Import, ImportStatus, MatchedRow, MatchKind, Restoration
from patients.selectors import ROWS_PER_QUERY

type ByOrigin[T] = defaultdict[UUID | None, dict[UUID, T]]


class RestoredAnswers(NamedTuple):
    """A restoration's answer sets as JSON, which takes a fifth of the memory of dicts."""

    answers: str
    inherited_answers: str


@dataclass
class WithdrawalPlan:
    """The writes of a withdrawal. Each mapping is by the new rows' origin, then by visit id.

    `imports`, `visit_origins` and `direct_ids` are the state that it was computed from.
    """

    imports: ImportIndex
    visit_origins: dict[UUID, UUID | None]
    direct_ids: set[UUID] = field(default_factory=set)
    created_count: int = 0
    reverted_count: int = 0
    retained_visits: ByOrigin[None] = field(default_factory=lambda: defaultdict(dict))
    restorations: ByOrigin[RestoredAnswers] = field(default_factory=lambda: defaultdict(dict))
    outcomes: ByOrigin[OutcomeValues] = field(default_factory=lambda: defaultdict(dict))
    unlinked_ids: list[UUID] = field(default_factory=list)

    def get_counts(self) -> dict[str, int]:
        """Return how many records are hidden, retained, and retained with other values."""
        retained_count = sum(map(len, self.retained_visits.values()))
        return {
            "hidden_records": self.created_count - retained_count,
            "retained_records": retained_count,
            "reverted_records": self.reverted_count,
        }


def plan_withdrawal(file_import: Import) -> WithdrawalPlan:
    """Compute the withdrawal of `file_import`, without writing or locking."""
    disease = get_disease(file_import.disease)
    plan = WithdrawalPlan(ImportIndex.load(disease), _load_visit_origins(file_import))
    created = Visit.objects.filter(origin=file_import)
    plan.created_count = created.count()
    remaining_imports = plan.imports.exclude_import(file_import.id)
    for visit_ids in batched(plan.visit_origins, ROWS_PER_QUERY, strict=False):
        for visit_id, rows in load_visit_rows(visit_ids).items():
            plan.direct_ids.update(rows.list_direct_ids())
            _plan_visit(
                plan, file_import, visit_id, rows, build_history(disease, rows, remaining_imports)
            )
    # A visit that a user corrected has no origin, although this import created it.
    corrected = Revision.objects.filter(origin=file_import, number=1, visit__origin=None)
    for visit_id in corrected.values_list("visit", flat=True):
        plan.created_count += visit_id not in plan.retained_visits[None]
        plan.retained_visits[None][visit_id] = None
    return plan


def _plan_visit(
    plan: WithdrawalPlan,
    file_import: Import,
    visit_id: UUID,
    rows: VisitRows,
    history: VisitHistory,
) -> None:
    disease = get_disease(file_import.disease)
    holder_ids = history.list_holders()
    has_user_entry = history.has_user_revision or any(row.origin is None for row in rows.outcomes)
    if plan.visit_origins[visit_id] == file_import.id:
        if not has_user_entry and not holder_ids:
            return
        plan.retained_visits[None if has_user_entry else holder_ids[0]][visit_id] = None
    before = build_history(disease, rows, plan.imports)
    inherited = _get_inherited_answers(file_import, before, history)
    answers, outcome = _replay_answers(disease, history, inherited), _replay_outcome(history)
    if (
        any(row.origin == file_import.id for row in rows.revisions)
        or inherited != history.inherited_answers
        or diff_answers(disease, history.answers, answers)
    ):
        origin = holder_ids[-1] if holder_ids else None
        plan.restorations[origin][visit_id] = RestoredAnswers(
            *(orjson.dumps(values).decode() for values in (answers, inherited))
        )
    if outcome and outcome != history.outcome:
        plan.outcomes[history.outcome_statements[-1].import_id][visit_id] = outcome
    was_linked = any(match.kind == MatchKind.LINK for match in rows.matches)
    if was_linked and not history.has_numbered_match and not has_user_entry:
        plan.unlinked_ids.append(visit_id)
    plan.reverted_count += outcome != before.outcome or bool(
        diff_answers(disease, before.answers, answers)
    )


def _get_inherited_answers(
    file_import: Import, old_history: VisitHistory, new_history: VisitHistory
) -> AnswerValues:
    """Return the answers retained after withdrawal of `file_import`, which created the visit.

    They are retained if a user's revision is based on them, or if no remaining file's whole row is
    known.
    """
    if old_history.inherited_answers or old_history.is_user_created:
        return old_history.inherited_answers
    is_needed = new_history.has_user_revision or not new_history.match_kinds
    first_statements = old_history.answer_statements[:1] if is_needed else []
    return next(
        (
            statement.values
            for statement in first_statements
            if statement.import_id == file_import.id
        ),
        {},
    )


def _replay_answers(
    disease: Disease, history: VisitHistory, inherited_answers: AnswerValues
) -> AnswerValues:
    """Return the answers that the remaining imports and the users' entries give."""
    imported: AnswerValues = {}
    for statement in history.answer_statements:
        for name, value in statement.values.items():
            if name not in statement.unapplied_fields or name not in imported:
                imported.pop(name, None)  # so that the order of keys is the order of statements
                imported[name] = value
    answers = overlay_answers(inherited_answers | imported, history.user_answers)
    sources = [
        history.answers,
        inherited_answers,
        *(statement.values for statement in history.answer_statements),
    ]
    if answers not in sources and find_invalid_indexes(disease, [answers]):
        return drop_contradictions(disease, answers, [*history.user_answers, *reversed(imported)])
    return answers


def _replay_outcome(history: VisitHistory) -> OutcomeValues | None:
    statements = history.outcome_statements
    if history.has_user_outcome or not statements:
        return history.outcome
    applied = [
        statement for statement in statements if OUTCOME_FIELD not in statement.unapplied_fields
    ]
    return fold_outcomes(statement.values for statement in applied or statements)


def _select_affected_visits(file_import: Import) -> QuerySet[Visit]:
    """Select the visits that have rows both from `file_import` and from elsewhere."""
    condition = Q(id__in=MatchedRow.objects.filter(origin=file_import).values("visit"))
    is_shared = Q(Exists(MatchedRow.objects.filter(visit=OuterRef("id"))))
    for model in (Revision, Outcome):
        own_rows = model.objects.filter(origin=file_import).exclude(visit__origin=file_import)
        condition |= Q(id__in=own_rows.values("visit"))
        is_shared |= Q(
            Exists(model.objects.filter(visit=OuterRef("id")).exclude(origin=file_import))
        )
    condition |= Q(id__in=Visit.objects.filter(is_shared, origin=file_import).values("id"))
    return Visit.objects.visible().filter(condition)


def _load_visit_origins(file_import: Import) -> dict[UUID, UUID | None]:
    return dict(_select_affected_visits(file_import).values_list("id", "origin"))


def _is_current(plan: WithdrawalPlan, file_import: Import) -> bool:
    direct_rows = list_direct_rows(_select_affected_visits(file_import).values("id"))
    return (
        plan.imports == ImportIndex.load(get_disease(file_import.disease))
        and plan.visit_origins == _load_visit_origins(file_import)
        and plan.direct_ids == {row_id for row_id, _ in direct_rows}
    )


def withdraw_import(*, user: User, file_import: Import) -> None:
    """Hide what only `file_import` holds, and revert its changes, in one transaction.

    The hidden rows remain until they are purged, because datasets reference them.
    """
    with use_clinic(file_import.clinic_id):
        _plan_and_withdraw(user, file_import)


def _plan_and_withdraw(user: User, file_import: Import) -> None:
    _check_withdrawal_preconditions(file_import)
    initial_plan = plan_withdrawal(
        file_import
    )  # before the lock, which blocks every other patient write

    def write() -> None:
        _check_withdrawal_preconditions(file_import)
        plan = (
            initial_plan if _is_current(initial_plan, file_import) else plan_withdrawal(file_import)
        )
        Import.objects.filter(id=file_import.id).update(
            status=ImportStatus.WITHDRAWN,
            changed_at=timezone.now(),
            preview=file_import.preview | {"withdrawal": plan.get_counts()},
        )
        _apply_plan(user, file_import, plan)
        record_audit_entry(user, "import.withdrawn", subject=file_import.id)

    run_patient_transaction(write, exclusive=True)


def _check_withdrawal_preconditions(file_import: Import) -> None:
    file_import.refresh_from_db(fields=["status", "preview"])
    if file_import.status != ImportStatus.COMMITTED:
        raise ConflictError(
            f"This import cannot be withdrawn, because its status is {file_import.status}."
        )
    if Import.objects.filter(status=ImportStatus.COMMITTING).exists():
        raise ConflictError("Another import is being committed. Try again when it has finished.")


def _apply_plan(user: User, file_import: Import, plan: WithdrawalPlan) -> None:
    for origin, visits in plan.retained_visits.items():
        for visit_ids in batched(visits, ROWS_PER_QUERY, strict=False):
            Visit.objects.filter(id__in=visit_ids).update(origin=origin)
    for visit_ids in batched(plan.unlinked_ids, ROWS_PER_QUERY, strict=False):
        Visit.objects.filter(id__in=visit_ids).update(patient=None)
    for origin, restorations in plan.restorations.items():
        for chunk in batched(restorations.items(), ROWS_PER_QUERY, strict=False):
            answers = {visit_id: restored.answers for visit_id, restored in chunk}
            columns: dict[str, list[Any]] = {
                "revision_id": append_revisions(user, origin, answers),
                "inherited_answers": [restored.inherited_answers for _, restored in chunk],
            }
            insert_rows(Restoration, columns)
    for origin, outcomes in plan.outcomes.items():
        for items in batched(outcomes.items(), ROWS_PER_QUERY, strict=False):
            append_outcomes(user, origin, dict(items))
    # A patient that the import created stays visible while one of their visits is visible.
    own_visits = Visit.objects.visible().filter(patient=OuterRef("id"))
    next_origin = own_visits.order_by(F("origin").asc(nulls_first=True)).values("origin")[:1]
    Patient.objects.filter(Exists(own_visits), origin=file_import).update(
        origin=Subquery(next_origin)
    )


def list_untracked_overlaps(file_import: Import) -> list[Import]:
    """Return later imports that repeated stored records before `MatchedRow` recorded which."""
    later_imports = Import.objects.filter(
        disease=file_import.disease,
        source=file_import.source,
        status=ImportStatus.COMMITTED,
        has_matched_rows=False,
        changed_at__gt=file_import.changed_at,
    )
    return [
        later for later in later_imports.defer("mapping") if later.preview.get("unchanged_records")
    ]
