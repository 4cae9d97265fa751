"""Each column's heading match and existing answer, from which matching starts."""

from collections import Counter

from diseases.definition import Disease
from patients.parsing import column_contents as contents
from patients.parsing.column_matching.questions import get_column_question_id, offer_dataset_layout
from patients.parsing.derived import PRESSURES
from patients.parsing.disease_check import reject_other_disease
from patients.parsing.exceptions import InvalidMappingError
from patients.parsing.headings import (
    BARE_IDS,
    IGNORE,
    UNIT_SUFFIX,
    HeadingMatch,
    MatchRank,
    get_vocabulary,
    is_metadata,
    match_column,
)
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextColumn, TextTable
from patients.parsing.words import make_key

SOURCES = {"hospital", "public", "synthetic"}
NO_COLUMN = "none"


class MatchingState:
    """An unanswered column gets a target in `defaults`, or possible targets in `candidates`."""

    def __init__(
        self,
        disease: Disease,
        table: TextTable,
        decisions: MappingDecisions,
        *,
        ask_about_details: bool,
    ) -> None:
        self.disease, self.columns, self.decisions = disease, table.columns, decisions
        self.ask_about_details = ask_about_details
        self.matches = {
            column: _match_column_by_heading_and_cells(disease, column) for column in table.columns
        }
        self.mismatches = {
            column: mismatch
            for column, match in self.matches.items()
            if match and (mismatch := contents.find_mismatch(disease, column, match))
        }
        self._apply_field_answers()
        self._discard_outdated_answers()
        self.answers = {
            candidate: answer
            for candidate in self.columns
            if (answer := decisions.get_answer(get_column_question_id(candidate)))
        }
        if not any(target in disease.fields for target in self.answers.values()):
            reject_other_disease(disease, table)
        self.has_no_known_headings = not any(
            heading_match and heading_match.target in disease.fields
            for heading_match in self.matches.values()
        )
        if (
            self.has_no_known_headings
            and (positional_matches := offer_dataset_layout(disease, table, decisions)) is not None
        ):
            self.matches, self.mismatches, self.has_no_known_headings = (
                positional_matches,
                {},
                False,
            )
        self.defaults: dict[TextColumn, str] = {}
        self.candidates: dict[TextColumn, list[str]] = {}
        self.reasons: dict[TextColumn, str] = {}
        self.suggestions: dict[TextColumn, str] = {}

    def _apply_field_answers(self) -> None:
        """Convert each `field:` answer into the equivalent `column:` answer."""
        supplied_answers = self.decisions.supplied_answers
        headings = {column.heading.casefold(): column for column in self.columns}
        for name, heading in list(supplied_answers.items()):
            if not name.startswith("field:") or heading == NO_COLUMN:
                continue
            if heading.casefold() not in headings:
                raise InvalidMappingError(
                    f"The answer to {name} must be a heading, or {NO_COLUMN}.", name
                )
            target = name.removeprefix("field:")
            if target not in (
                answer_target
                for other, answer_target in supplied_answers.items()
                if other.startswith("column:")
            ):
                supplied_answers.setdefault(
                    get_column_question_id(headings[heading.casefold()]).casefold(), target
                )

    def _discard_outdated_answers(self) -> None:
        """Drop saved answers that conflict, or that ignore this file's only column for a target."""
        saved, supplied_answers = self.decisions.saved, self.decisions.supplied_answers
        names = {column: get_column_question_id(column).casefold() for column in self.columns}
        targets = {
            column: supplied_answers.get(name)
            or saved.get(name)
            or (match.target if match else IGNORE)
            for column, name in names.items()
            for match in [self.matches[column]]
        }
        answer_counts = Counter(
            supplied_answers.get(name) or saved.get(name) for name in names.values()
        )
        for column, name in names.items():
            answer, match = saved.get(name), self.matches[column]
            if name in supplied_answers or answer is None:
                continue
            if answer != IGNORE and answer_counts[answer] > 1:
                del saved[name]
                self.matches[column] = HeadingMatch(answer, MatchRank.LOOSE)
            elif (
                answer == IGNORE
                and match
                and column not in self.mismatches
                and match.target in ("patient", "outcome", *self.disease.required)
                and match.target not in targets.values()
            ):
                del saved[name]
                self.mismatches[column] = [match.target], " An earlier import left it out."

    def is_asked(self, target: str) -> bool:
        return self.ask_about_details or target.removesuffix(UNIT_SUFFIX) in self.disease.fields


def _match_column_by_heading_and_cells(disease: Disease, column: TextColumn) -> HeadingMatch | None:
    if not column.name and make_key(column.heading) in BARE_IDS:
        is_generated = is_metadata(column.heading) or column.is_row_counter()
        return None if is_generated else HeadingMatch("patient", MatchRank.LOOSE)
    match = match_column(disease, column)
    texts = [text for text, _ in column.count_values(contents.SAMPLE_SIZE)]
    if match is None:
        has_both_pressures = 2 * sum(bool(PRESSURES.fullmatch(text)) for text in texts) > len(texts)
        is_named = has_both_pressures and "systolic_bp" in get_vocabulary(
            disease
        ).find_similar_targets(column.heading)
        return HeadingMatch("systolic_bp", MatchRank.LOOSE) if is_named else None
    if match.target == "source" and not {text.casefold() for text in texts} <= SOURCES:
        return None
    # A synonym match also needs compatible cells: "Contact" may hold telephone numbers.
    if (
        match.rank > MatchRank.NAME
        and len(texts) > contents.MAX_CODE_COUNT
        and not contents.fits_target(disease, match.target, column)
    ):
        return match if match.target in ("outcome", *disease.required) else None
    return match
