"""Proposes a target, or the candidates for a question, for each column without an answer."""

from collections import defaultdict

from diseases.fields import Number
from patients.parsing import column_contents as contents
from patients.parsing.column_matching.questions import get_column_question_id
from patients.parsing.column_matching.state import MatchingState
from patients.parsing.headings import (
    BARE_IDS,
    IGNORE,
    OTHER_SUBJECT,
    UNIT_HEADING,
    UNIT_SUFFIX,
    get_field,
    get_target_label,
    get_vocabulary,
    is_metadata,
)
from patients.parsing.lab_results import find_test_type
from patients.parsing.sputum_columns import RESULT as SPUTUM_RESULT
from patients.parsing.table import TextColumn
from patients.parsing.words import make_key, split_words


def propose_targets(state: MatchingState) -> None:
    vocabulary = get_vocabulary(state.disease)
    answered_targets = set(state.answers.values())
    columns_by_match: defaultdict[str, list[TextColumn]] = defaultdict(list)
    unanswered = [column for column in state.columns if column not in state.answers]
    for column in unanswered:
        if (match := state.matches.get(column)) and column not in state.mismatches:
            columns_by_match[match.target].append(column)
    for target, columns in columns_by_match.items():
        if target in answered_targets:
            _propose_columns_for_answered_target(state, target, columns)
        else:
            _propose_duplicate_columns(state, target, columns)
    unassigned_targets = set(vocabulary.targets) - answered_targets - set(state.defaults.values())
    for column in unanswered:
        if column in state.mismatches:
            targets, state.reasons[column] = state.mismatches[column]
            is_contested = targets == ["outcome"] and "outcome" not in answered_targets
            state.candidates[column] = [
                target for target in targets if target in unassigned_targets or is_contested
            ]
            is_test = contents.TEST_HEADING.fullmatch(make_key(column.heading))
            if is_test or targets in (["patient"], ["outcome"]):
                state.suggestions[column] = IGNORE
        elif not state.matches.get(column):
            _propose_targets_for_column(state, column, unassigned_targets)


def _propose_duplicate_columns(
    state: MatchingState, target: str, columns: list[TextColumn]
) -> None:
    """Assign `target` to its only column, or ask if several `columns` have different cells."""
    filled = [column for column in columns if column.count_values(1)] or columns
    named = [column for column in filled if make_key(column.heading) not in BARE_IDS] or filled
    first, *others = sorted(named, key=lambda column: _rank_column(state, target, column))
    competitors = [other for other in others if not _has_equal_cells(first, other)]
    if target == "site" or not competitors:
        state.defaults[first] = target
    elif not state.is_asked(target):
        # Scoring ignores the outcome, but not a test result that it is taken from.
        tests = [column for column in (first, *competitors) if _is_sputum_test(state, column)]
        is_claimed = any(
            heading_match and heading_match.target == SPUTUM_RESULT
            for heading_match in state.matches.values()
        )
        state.defaults |= zip(
            tests, (target, IGNORE if is_claimed else SPUTUM_RESULT), strict=False
        )
    else:
        for column in (first, *competitors):
            other = competitors[0] if column is first else first
            state.candidates[column] = [target]
            state.reasons[column] = f" So may “{other.heading}”, and only one can be."
            state.suggestions[column] = target if column is first else IGNORE


def _rank_column(state: MatchingState, target: str, column: TextColumn) -> tuple[float, int]:
    """Return a sort key that prefers the most readable cells, then the best heading match."""
    match, field = state.matches[column], get_field(state.disease, target)
    assert match
    if target == "outcome" or (field and not isinstance(field, Number)):
        readable_count = contents.count_readable_rows(state.disease, target, column)
        is_coded = all(text.isdigit() for text, _ in contents.get_values(column))
        if not is_coded:
            return -round(readable_count / len(column.codes), 1), match.rank
    return -round(float(column.get_non_empty_mask().mean()), 1), match.rank


def _is_sputum_test(state: MatchingState, column: TextColumn) -> bool:
    return SPUTUM_RESULT in state.disease.fields and find_test_type(column.heading) is not None


def _propose_columns_for_answered_target(
    state: MatchingState, target: str, columns: list[TextColumn]
) -> None:
    """Handle further `columns` for an answered `target`: ask only if the answer was saved."""
    assigned_column = next(column for column, answer in state.answers.items() if answer == target)
    is_saved = (
        get_column_question_id(assigned_column).casefold() not in state.decisions.supplied_answers
    )
    for column in columns:
        is_bare_id = make_key(column.heading) in BARE_IDS
        if is_saved and target != "site" and column.count_values(1) and not is_bare_id:
            state.candidates[column] = [target]
            state.reasons[column] = f" In earlier files, “{assigned_column.heading}” held that."
            state.suggestions[column] = IGNORE
            continue
        used = {*state.answers.values(), *state.defaults.values()}
        used |= {match.target for match in state.matches.values() if match}
        is_test = target == "outcome" and _is_sputum_test(state, column)
        state.defaults[column] = SPUTUM_RESULT if is_test and SPUTUM_RESULT not in used else IGNORE
        state.decisions.inferred[get_column_question_id(column).casefold()] = state.defaults[column]


def _propose_targets_for_column(
    state: MatchingState, column: TextColumn, unassigned_targets: set[str]
) -> None:
    """Propose the unassigned or contested targets that resemble the heading of `column`."""
    vocabulary, name = get_vocabulary(state.disease), column.name or column.heading
    repeat = vocabulary.match_repeat(name)
    contested_targets = {"outcome", repeat.target if repeat else ""} - {"site"}
    supplied_targets = {
        answer_target
        for candidate, answer_target in state.answers.items()
        if get_column_question_id(candidate).casefold() in state.decisions.supplied_answers
    }
    targets = [
        target
        for target in vocabulary.find_similar_targets(name)
        if target in unassigned_targets | contested_targets
        and contents.fits_target(state.disease, target, column)
    ]
    if repeat and (mismatch := contents.find_mismatch(state.disease, column, repeat)):
        targets = mismatch[0]
    subjects = {subject[0].casefold() for subject in OTHER_SUBJECT.finditer(name)}
    if targets and not subjects <= set(split_words(get_target_label(state.disease, targets[0]))):
        state.suggestions[column] = IGNORE
    if targets and contents.is_other_measurement(state.disease, targets[0], name):
        state.suggestions[column] = IGNORE
    state.candidates[column] = [target for target in targets if target not in supplied_targets]
    if targets and not state.candidates[column]:
        state.decisions.inferred[get_column_question_id(column).casefold()] = IGNORE
    if state.candidates[column] and state.candidates[column][0] not in unassigned_targets:
        state.suggestions[column] = IGNORE
        state.reasons[column] = " Another column holds that too."


def propose_unit_columns(state: MatchingState) -> None:
    """Assign each unit column to an adjacent measurement, preferring the one on its left."""
    targets = state.defaults | state.answers
    for index, column in enumerate(state.columns):
        if column in targets or state.matches.get(column) or is_metadata(column.heading):
            continue
        possible = {
            other: unit_targets[0]
            for other in state.columns
            if other in targets
            and (
                unit_targets := contents.list_unit_targets(state.disease, column, [targets[other]])
            )
            and unit_targets[0] in get_vocabulary(state.disease).targets
            and unit_targets[0] not in targets.values()
        }
        neighbors = state.columns[max(index - 1, 0) : index + 2]
        if adjacent_targets := [possible[other] for other in neighbors if other in possible]:
            targets[column] = state.defaults[column] = adjacent_targets[0]
            state.candidates.pop(column, None)
        elif possible:
            state.candidates[column] = list(possible.values())
        elif index and _may_hold_unit_codes(column, state.columns[index - 1]):
            target = targets.get(state.columns[index - 1], "") + UNIT_SUFFIX
            if target in get_vocabulary(state.disease).targets and target not in targets.values():
                state.candidates[column] = [target]


def _may_hold_unit_codes(column: TextColumn, measurement: TextColumn) -> bool:
    key = make_key(column.heading)
    is_named = UNIT_HEADING.fullmatch(key) or key == make_key(measurement.heading) + "type"
    return bool(is_named and contents.get_values(column))


def _has_equal_cells(first_column: TextColumn, second_column: TextColumn) -> bool:
    return bool(
        (first_column.texts[first_column.codes] == second_column.texts[second_column.codes]).all()
    )
