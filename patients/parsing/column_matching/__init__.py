"""Matching a table's columns to fields and visit details."""

from diseases.definition import Disease
from patients.parsing.column_matching.proposals import propose_targets, propose_unit_columns
from patients.parsing.column_matching.questions import get_open_question_ids
from patients.parsing.column_matching.resolution import resolve_columns, resolve_missing_targets
from patients.parsing.column_matching.state import MatchingState
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextColumn, TextTable


def match_columns(
    disease: Disease, table: TextTable, decisions: MappingDecisions, *, ask_about_details: bool
) -> dict[str, TextColumn]:
    """Return the column of each field or visit detail that `table` holds."""
    state = MatchingState(disease, table, decisions, ask_about_details=ask_about_details)
    propose_targets(state)
    propose_unit_columns(state)
    columns_by_target = resolve_columns(state)
    if not state.has_no_known_headings and "layout" not in get_open_question_ids(decisions):
        resolve_missing_targets(state, columns_by_target)
    return columns_by_target
