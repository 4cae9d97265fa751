"""Resolves the proposals into each target's column, or into open questions."""

from patients.parsing import column_contents as contents
from patients.parsing.column_matching.questions import (
    format_column_question,
    get_column_question_id,
    get_open_question_ids,
)
from patients.parsing.column_matching.state import NO_COLUMN, MatchingState
from patients.parsing.exceptions import InvalidMappingError
from patients.parsing.headings import IGNORE, get_target_label, get_vocabulary, is_metadata
from patients.parsing.sputum_columns import RESULT as SPUTUM_RESULT
from patients.parsing.table import TextColumn

# Required fields for which other fields can substitute.
SUBSTITUTES = {"bmi": {"height", "weight"}, "age": {"birth_date", "date"}}


def resolve_columns(state: MatchingState) -> dict[str, TextColumn]:
    columns_by_target: dict[str, TextColumn] = {}
    is_layout_open = "layout" in get_open_question_ids(state.decisions)
    for column in state.columns:
        likely_targets = list(filter(state.is_asked, state.candidates.get(column, [])))
        is_unexplained = column not in state.defaults and not is_metadata(column.heading)
        is_unidentified = state.has_no_known_headings and is_unexplained and column.count_values(1)
        needs_answer = (likely_targets or is_unidentified) and not is_layout_open
        target = state.decisions.resolve(
            get_column_question_id(column),
            format_column_question(state.disease, column, likely_targets)
            + state.reasons.get(column, ""),
            dict.fromkeys([*likely_targets, IGNORE, *get_vocabulary(state.disease).targets]),
            None if needs_answer else state.defaults.get(column, IGNORE),
            column=column.heading,
            suggestion=_suggest_target(state, column, likely_targets),
            samples=()
            if needs_answer and contents.contains_names(column)
            else column.get_samples(),
            group="" if state.has_no_known_headings else "Which columns to use",
        )
        if target in columns_by_target:
            raise InvalidMappingError(
                f"Both “{columns_by_target[target].heading}” and “{column.heading}” are set to "
                f"{target}. Set one of them to {IGNORE}.",
                get_column_question_id(column),
            )
        if target and target != IGNORE:
            columns_by_target[target] = column
    return columns_by_target


def _suggest_target(
    state: MatchingState, column: TextColumn, likely_targets: list[str]
) -> str | None:
    """Suggest each target for one column only, so that all suggestions can be accepted."""
    if likely_targets and column not in state.suggestions:
        unused = [target for target in likely_targets if target not in state.suggestions.values()]
        is_outcome = "outcome" in unused and SPUTUM_RESULT not in unused
        state.suggestions[column] = "outcome" if is_outcome else next(iter(unused), IGNORE)
    return state.suggestions.get(column)


def resolve_missing_targets(state: MatchingState, columns_by_target: dict[str, TextColumn]) -> None:
    """Ask whether an unassigned column is the record number, outcome or a required field."""
    open_ids = get_open_question_ids(state.decisions)
    pending = {
        pending_target
        for candidate, targets in state.candidates.items()
        if get_column_question_id(candidate) in open_ids
        for pending_target in targets
    }
    unused_columns = [
        column
        for column in state.columns
        if state.decisions.recorded[get_column_question_id(column)].answer == IGNORE
        and column not in state.answers
        and not state.matches.get(column)
        and not is_metadata(column.heading)
        and column.count_values(1)
    ]
    present = columns_by_target.keys() | pending
    for target in filter(state.is_asked, ("patient", "outcome", *state.disease.required)):
        if target in present or SUBSTITUTES.get(target, {target}) <= present:
            continue
        candidates = [
            candidate
            for candidate in unused_columns
            if contents.is_candidate_for(state.disease, target, candidate)
        ]
        if not candidates:
            continue
        options = dict.fromkeys(column.heading for column in (*candidates, *unused_columns))
        is_likely = len(candidates) == 1 and target in ("patient", "outcome")
        answer = state.decisions.resolve(
            f"field:{target}",
            f"No heading names “{get_target_label(state.disease, target)}”. Does another column?",
            (NO_COLUMN, *options),
            suggestion=candidates[0].heading if is_likely else NO_COLUMN,
            samples=(
                f"{column.heading}: {', '.join(column.get_samples(3))}" for column in candidates
            ),
            group="Missing columns",
            labels={NO_COLUMN: "None of them"} | {heading: heading for heading in options},
        )
        if answer == NO_COLUMN:
            state.decisions.inferred |= {
                get_column_question_id(candidate).casefold(): IGNORE for candidate in candidates
            }
