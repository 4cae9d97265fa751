"""The provenance of a visit's values: what each import stated, and what users entered.

A revision is a snapshot of every answer, so an author's own changes are its difference from the
revision that was current when it was written.
"""

import datetime
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self
from uuid import UUID

from diseases.definition import Disease
from patients.imports.diff.values import (
    AnswerValues,
    OutcomeValues,
    diff_answers,
    overlay_answers,
    preserves_outcome,
    serialize_outcome,
)
from patients.models import Outcome, Revision
from patients.models.imports import Import, ImportStatus, MatchedRow, MatchKind
from patients.selectors import OUTCOME_PARTS

OUTCOME_FIELD = "outcome"


@dataclass(frozen=True)
class ImportIndex:
    """The imports whose rows are or were visible.

    Attributes:
        latest_dates: The latest visit date in each committed import's file.
        withdrawal_times: When each withdrawn import was hidden, if it predates restorations.
            Otherwise None, because a restoration marks that point in each history.
    """

    latest_dates: dict[UUID, datetime.date | None]
    withdrawal_times: dict[UUID, datetime.datetime | None]

    @classmethod
    def load(cls, disease: Disease) -> Self:
        index = cls({}, {})
        imports = Import.objects.filter(disease=disease.key)
        for file_import in imports.only("status", "latest_date", "changed_at", "has_matched_rows"):
            if file_import.status == ImportStatus.COMMITTED:
                index.latest_dates[file_import.id] = file_import.latest_date
            elif file_import.status == ImportStatus.WITHDRAWN:
                withdrawn_at = None if file_import.has_matched_rows else file_import.changed_at
                index.withdrawal_times[file_import.id] = withdrawn_at
        return index

    def exclude_import(self, import_id: UUID) -> ImportIndex:
        """Return the index as it will be after `import_id` is withdrawn."""
        latest_dates = {key: date for key, date in self.latest_dates.items() if key != import_id}
        return ImportIndex(latest_dates, self.withdrawal_times | {import_id: None})

    def is_visible(self, origin: UUID | None) -> bool:
        return origin is None or origin in self.latest_dates

    def was_visible(self, origin: UUID | None, time: datetime.datetime | None = None) -> bool:
        """Whether rows of `origin` were visible at `time`, or ever if `time` is None."""
        if origin is None or origin not in self.withdrawal_times:
            return self.is_visible(origin)
        withdrawn_at = self.withdrawal_times[origin]
        return time is None or withdrawn_at is None or time < withdrawn_at


class RevisionRow(NamedTuple):
    id: UUID
    origin: UUID | None
    answers: AnswerValues
    created_at: datetime.datetime
    inherited_answers: AnswerValues | None  # None unless the revision is a restoration


class OutcomeRow(NamedTuple):
    id: UUID
    origin: UUID | None
    values: OutcomeValues


class MatchRow(NamedTuple):
    origin: UUID
    kind: str
    answers: AnswerValues
    outcome: OutcomeValues | None
    unapplied_fields: list[str]


@dataclass
class VisitRows:
    """Every row stored for one visit, hidden ones included, in the order of writing."""

    revisions: list[RevisionRow] = field(default_factory=list)
    outcomes: list[OutcomeRow] = field(default_factory=list)
    matches: list[MatchRow] = field(default_factory=list)

    def list_direct_ids(self) -> list[UUID]:
        """Return the ids of the revisions and outcomes that no import wrote."""
        rows: list[RevisionRow | OutcomeRow] = [*self.revisions, *self.outcomes]
        return [row.id for row in rows if row.origin is None]


class ImportedValues(NamedTuple):
    """The answers, or the outcome, that a committed import's row gave for a visit."""

    import_id: UUID
    values: dict[str, Any]
    unapplied_fields: Collection[str] = ()


@dataclass
class VisitHistory:
    """A visit's current values and their provenance.

    Attributes:
        user_answers: Users' changes that no committed import has replaced. None is a removal.
        has_user_outcome: Whether a user entered the current outcome's result.
        answer_statements: Committed imports' answers, in commit order.
        outcome_statements: Committed imports' outcomes, in commit order.
        inherited_answers: Answers retained from the withdrawn import that created the visit.
    """

    answers: AnswerValues = field(default_factory=dict)
    outcome: OutcomeValues | None = None
    user_answers: AnswerValues = field(default_factory=dict)
    has_user_outcome: bool = False
    answer_statements: list[ImportedValues] = field(default_factory=list)
    outcome_statements: list[ImportedValues] = field(default_factory=list)
    inherited_answers: AnswerValues = field(default_factory=dict)
    is_user_created: bool = False
    has_user_revision: bool = False
    match_kinds: set[str] = field(default_factory=set)

    def get_base_answers(self) -> AnswerValues:
        """Return, for each field, the value in the last committed file that stated it."""
        return {
            name: value
            for imported_values in self.answer_statements
            for name, value in imported_values.values.items()
        }

    def list_holders(self) -> list[UUID]:
        """Return the ids of the committed imports that hold the visit."""
        statements = (*self.answer_statements, *self.outcome_statements)
        return list(dict.fromkeys(imported_values.import_id for imported_values in statements))

    @property
    def has_numbered_match(self) -> bool:
        return bool(self.match_kinds - {MatchKind.ANSWERS})


def load_visit_rows(visit_ids: Sequence[UUID]) -> dict[UUID, VisitRows]:
    """Return the rows of each of `visit_ids`. Erased visits are omitted."""
    rows: defaultdict[UUID, VisitRows] = defaultdict(VisitRows)
    revisions = Revision.objects.filter(visit__in=visit_ids).order_by("number")
    for row in revisions.values_list(
        "visit", "id", "origin", "answers", "created_at", "restoration__inherited_answers"
    ):
        rows[row[0]].revisions.append(RevisionRow(*row[1:]))
    outcomes = Outcome.objects.filter(visit__in=visit_ids).order_by("number")
    for visit_id, row_id, origin, *parts in outcomes.values_list(
        "visit", "id", "origin", *OUTCOME_PARTS
    ):
        outcome = serialize_outcome(dict(zip(OUTCOME_PARTS, parts, strict=True)))
        rows[visit_id].outcomes.append(OutcomeRow(row_id, origin, outcome))
    matches = MatchedRow.objects.filter(visit__in=visit_ids).order_by("id")
    for visit_id, *values in matches.values_list("visit", *MatchRow._fields):
        rows[visit_id].matches.append(MatchRow(*values))
    return dict(rows)


def build_history(disease: Disease, rows: VisitRows, imports: ImportIndex) -> VisitHistory:
    """Derive the history that `rows` give when only `imports.latest_dates` are committed."""
    history = VisitHistory()
    matches = [match for match in rows.matches if imports.is_visible(match.origin)]
    matched_imports = {match.origin for match in matches}
    _add_revisions(disease, history, rows.revisions, imports, matched_imports)
    _add_outcomes(history, rows.outcomes, imports, matched_imports)
    for match in matches:
        history.match_kinds.add(match.kind)
        unapplied_fields = match.unapplied_fields
        history.answer_statements.append(
            ImportedValues(match.origin, match.answers, unapplied_fields)
        )
        if match.outcome:
            imported_values = ImportedValues(match.origin, match.outcome, unapplied_fields)
            history.outcome_statements.append(imported_values)
    return history


def _add_revisions(
    disease: Disease,
    history: VisitHistory,
    revisions: list[RevisionRow],
    imports: ImportIndex,
    matched_imports: set[UUID],
) -> None:
    revisions = [revision for revision in revisions if imports.was_visible(revision.origin)]
    for index, revision in enumerate(revisions):
        is_restoration = revision.inherited_answers is not None
        if revision.inherited_answers is not None:
            history.inherited_answers = revision.inherited_answers
        elif index == 0 and revision.origin is None:
            history.is_user_created = True
        elif index == 0 and revision.origin and imports.withdrawal_times.get(revision.origin):
            history.inherited_answers = revision.answers
        if not imports.is_visible(revision.origin):
            continue
        history.answers = revision.answers
        if is_restoration:
            continue
        predecessors = (
            earlier.answers
            for earlier in reversed(revisions[:index])
            if imports.was_visible(earlier.origin, revision.created_at)
        )
        changes = diff_answers(disease, next(predecessors, {}), revision.answers)
        if revision.origin is None:
            history.user_answers |= changes
            history.has_user_revision = True
            continue
        for name in changes:
            history.user_answers.pop(name, None)
        if revision.origin not in matched_imports:
            imported_values = ImportedValues(revision.origin, overlay_answers({}, changes))
            history.answer_statements.append(imported_values)


def _add_outcomes(
    history: VisitHistory,
    outcomes: list[OutcomeRow],
    imports: ImportIndex,
    matched_imports: set[UUID],
) -> None:
    stated_imports = set(matched_imports)
    user_outcome = None
    for outcome in outcomes:
        if not imports.is_visible(outcome.origin):
            continue
        history.outcome = outcome.values
        if outcome.origin is None:
            user_outcome = outcome.values
            continue
        if not preserves_outcome(user_outcome, outcome.values):
            user_outcome = None
        # An import's later rows for the visit were written by withdrawals, not by its file.
        if outcome.origin not in stated_imports:
            stated_imports.add(outcome.origin)
            history.outcome_statements.append(ImportedValues(outcome.origin, outcome.values))
    history.has_user_outcome = user_outcome is not None
