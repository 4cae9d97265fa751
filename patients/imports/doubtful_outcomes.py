"""Detection of imported outcomes that are valid but fail the plausibility checks."""

from collections.abc import Iterator

import numpy as np

from diseases.answers import Mask
from patients.imports.diff.history import OUTCOME_FIELD
from patients.imports.diff.merge import RowChange
from patients.imports.diff.values import format_answer, format_outcome, read_stated_outcomes
from patients.imports.resolutions import Resolutions, build_question_id
from patients.models import OutcomeStatus
from patients.models.imports import ChangeKind
from patients.parsing.parsed_table import ParsedTable
from patients.selectors import ROWS_PER_QUERY
from patients.validators import find_outcome_warnings


def find_doubtful_outcomes(
    parsed_table: ParsedTable, is_stored: Mask, resolutions: Resolutions
) -> Iterator[tuple[int, RowChange]]:
    """Apply the outcome form's checks to the rows in `is_stored`, and yield each that fails."""
    is_candidate = parsed_table.has_value("outcome_status")
    is_candidate |= parsed_table.get_numbers("outcome_date") < parsed_table.get_numbers("date")
    candidates = np.flatnonzero(is_stored & is_candidate)
    for start in range(0, len(candidates), ROWS_PER_QUERY):
        rows = candidates[start : start + ROWS_PER_QUERY]
        for row, number, visit_date, outcome_date, outcome in zip(
            rows.tolist(),
            parsed_table.get_texts("patient", rows),
            parsed_table.get_dates("date", rows),
            parsed_table.get_dates("outcome_date", rows),
            read_stated_outcomes(parsed_table, rows),
            strict=True,
        ):
            if outcome is None:
                continue
            status = outcome["status"] or OutcomeStatus.CONFIRMED
            if warnings := find_outcome_warnings(
                outcome["result"], status, outcome_date, visit_date
            ):
                values = (OUTCOME_FIELD, format_answer(visit_date), format_outcome(outcome))
                question_id = build_question_id(ChangeKind.DOUBT, number or row, *values)
                resolution = resolutions.resolve(question_id)
                kind, reason = ChangeKind.DOUBT.value, warnings[0].code
                yield row, RowChange(kind, *values, reason, question_id, resolution)
