"""Three-way merge of a file's row into a stored visit.

The base is what the last committed file stated. A blank cell changes nothing. A stored value is
protected if a user entered it or a newer file stated it: a cell that equals the base leaves it
unchanged, and a cell that differs from both is a conflict.
"""

import datetime
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple
from uuid import UUID

from diseases.definition import Disease
from patients.imports.diff.history import OUTCOME_FIELD, ImportIndex, VisitHistory
from patients.imports.diff.values import (
    AnswerValues,
    OutcomeValues,
    are_answers_equal,
    diff_answers,
    drop_contradictions,
    find_invalid_indexes,
    format_answer,
    format_outcome,
    overlay_outcome,
    preserves_outcome,
)
from patients.imports.resolutions import Resolutions, build_question_id
from patients.models.imports import ChangeKind, ChangeReason, Resolution


class RowChange(NamedTuple):
    """A difference between a row and stored data. The fields are those of `PreviewChange`."""

    kind: str
    field: str
    stored_value: str
    file_value: str
    reason: str = ""
    question_id: str = ""
    resolution: str = ""

    @property
    def is_unresolved(self) -> bool:
        return bool(self.question_id and not self.resolution)

    @property
    def is_applied(self) -> bool:
        """Whether a commit replaces `stored_value` with `file_value`."""
        return not self.question_id or self.resolution == Resolution.USE_FILE


@dataclass
class RowMerge:
    """One row and its visit. `answers` and `outcome` are the result, or None if unchanged."""

    row: int
    visit_id: UUID
    history: VisitHistory
    file_answers: AnswerValues
    file_outcome: OutcomeValues | None
    answers: AnswerValues | None = None
    outcome: OutcomeValues | None = None
    changes: list[RowChange] = field(default_factory=list)
    unapplied_fields: list[str] = field(default_factory=list)

    @property
    def is_revised(self) -> bool:
        return self.answers is not None or self.outcome is not None


@dataclass(frozen=True)
class RowMerger:
    """Merges the rows of one file, whose latest visit date is `latest_date`."""

    disease: Disease
    imports: ImportIndex
    latest_date: datetime.date | None
    resolutions: Resolutions

    def merge_rows(self, merges: Sequence[RowMerge]) -> None:
        """Fill in the result of each of `merges`."""
        for merge in merges:
            self._merge_answers(merge)
        revised = [merge for merge in merges if merge.answers is not None]
        for index in find_invalid_indexes(self.disease, [merge.answers or {} for merge in revised]):
            self._resolve_contradiction(revised[index])
        for merge in merges:
            self._merge_outcome(merge)

    def _merge_answers(self, merge: RowMerge) -> None:
        history, updates = merge.history, {}
        for name, value in merge.file_answers.items():
            stored = history.answers.get(name)
            if stored == value or are_answers_equal(self.disease, name, stored, value):
                continue
            are_equal = partial(are_answers_equal, self.disease, name)
            stated = [
                (statement.import_id, statement.values[name])
                for statement in history.answer_statements
                if name in statement.values
            ]
            reason = self._get_protection(
                name in history.user_answers, stated, stored, value, are_equal
            )
            if reason and stated and are_equal(stated[-1][1], value):
                merge.unapplied_fields.append(name)
                continue
            texts = format_answer(stored), format_answer(value)
            if self._add_change(merge, name, *texts, reason, is_addition=stored is None):
                updates[name] = value
        merge.answers = history.answers | updates if updates else None

    def _merge_outcome(self, merge: RowMerge) -> None:
        history, stored = merge.history, merge.history.outcome
        if merge.file_outcome is None:
            return
        if (outcome := overlay_outcome(stored, merge.file_outcome)) == stored:
            return
        statements = history.outcome_statements
        reason = self._get_protection(
            history.has_user_outcome,
            [(statement.import_id, statement.values) for statement in statements],
            stored,
            outcome,
            lambda stated, other: overlay_outcome(other, stated) == other,
        )
        base = fold_outcomes(statement.values for statement in statements)
        if reason and overlay_outcome(base, merge.file_outcome) == base:
            merge.unapplied_fields.append(OUTCOME_FIELD)
            return
        is_addition = preserves_outcome(stored, outcome)
        texts = format_outcome(stored), format_outcome(outcome)
        if self._add_change(
            merge, OUTCOME_FIELD, *texts, "" if is_addition else reason, is_addition=is_addition
        ):
            merge.outcome = outcome

    def _get_protection(
        self,
        is_user_entry: bool,
        stated_values: list[tuple[UUID, Any]],
        stored_value: Any,
        incoming_value: Any,
        agrees: Callable[[Any, Any], bool],
    ) -> str:
        """Return why `stored_value` is protected from `incoming_value`, or "".

        `stated_values` has each committed import's cell value. If the files' latest visit dates
        do not order them, this file is older when it repeats a value that was superseded.
        """
        if is_user_entry:
            return ChangeReason.USER_ENTRY.value
        is_superseded = False
        for import_id, value in stated_values:
            if not agrees(value, stored_value):
                is_superseded |= agrees(value, incoming_value)
                continue
            other_date = self.imports.latest_dates[import_id]
            if other_date and self.latest_date and other_date != self.latest_date:
                is_older = self.latest_date < other_date
            else:
                is_older = is_superseded
            if is_older:
                return ChangeReason.OLDER_FILE.value
        return ""

    def _add_change(
        self,
        merge: RowMerge,
        name: str,
        stored_value: str,
        file_value: str,
        reason: str,
        *,
        is_addition: bool = False,
    ) -> bool:
        """Record a change, which is a conflict if it has a `reason`. Return whether it applies."""
        values = (name, stored_value, file_value)
        if reason:
            question_id = build_question_id(ChangeKind.CONFLICT, merge.visit_id, *values)
            resolution = self.resolutions.resolve(question_id)
            change = RowChange(ChangeKind.CONFLICT.value, *values, reason, question_id, resolution)
        else:
            kind = ChangeKind.LATE_RESULT if is_addition else ChangeKind.REVISION
            change = RowChange(kind.value, *values)
        merge.changes.append(change)
        if not change.is_applied:
            merge.unapplied_fields.append(name)
        return change.is_applied

    def _resolve_contradiction(self, merge: RowMerge) -> None:
        """Remove the stored answers that the row contradicts. Removing a user's is a conflict."""
        assert merge.answers is not None
        history, base = merge.history, merge.history.get_base_answers()
        updates = diff_answers(self.disease, history.answers, merge.answers)
        answers = drop_contradictions(
            self.disease, merge.answers, [*updates, *history.user_answers]
        )
        removed_fields = sorted(history.answers.keys() - answers.keys())
        user_fields = [name for name in removed_fields if name in history.user_answers]
        if user_fields and not diff_answers(self.disease, base, base | updates):
            approvals = [False]  # the row has not changed since the last import
        else:
            reason = ChangeReason.CONTRADICTION.value
            approvals = [self._add_removal(merge, name, reason) for name in user_fields]
        if not all(approvals):
            self._apply_compatible_updates(merge, updates)
            return
        for name in removed_fields:
            if name not in user_fields:
                self._add_removal(merge, name, "")
        merge.answers = answers

    def _apply_compatible_updates(self, merge: RowMerge, updates: AnswerValues) -> None:
        answers = merge.history.answers
        for name, value in updates.items():
            if find_invalid_indexes(self.disease, [answers | {name: value}]):
                merge.unapplied_fields.append(name)
            else:
                answers = answers | {name: value}
        merge.changes = [
            change
            for change in merge.changes
            if change.question_id or change.field not in merge.unapplied_fields
        ]
        merge.answers = None if answers is merge.history.answers else answers

    def _add_removal(self, merge: RowMerge, name: str, reason: str) -> bool:
        stored_value = format_answer(merge.history.answers[name])
        return self._add_change(merge, name, stored_value, format_answer(None), reason)


def fold_outcomes(stated_outcomes: Iterable[OutcomeValues]) -> OutcomeValues | None:
    initial: OutcomeValues | None = None
    return reduce(overlay_outcome, stated_outcomes, initial)


def format_difference(change: RowChange) -> str:
    if change.kind == ChangeKind.DOUBT:
        return f"outcome {change.file_value}, visit date {change.stored_value}"
    source = "in an earlier row" if change.reason == ChangeReason.EARLIER_ROW else "stored"
    return f"{change.field} {change.stored_value} {source}, {change.file_value} here".lstrip()
