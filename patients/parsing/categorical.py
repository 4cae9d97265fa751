"""Parsing categorical columns: yes/no fields, choice fields and the outcome."""

import re
from collections import Counter
from collections.abc import Iterator

from diseases.definition import Disease
from patients.parsing.cells import (
    MISSING_CODES,
    SEVERAL_VALUES_ERROR,
    VALUE_SEPARATOR,
    ParsedColumn,
    is_missing,
    resolve_missing_markers,
)
from patients.parsing.codebooks import (
    CHECK_MARKS,
    INTEGER,
    get_codebook,
    normalize_value,
    uses_xpert_codes,
)
from patients.parsing.lab_results import (
    GRADE,
    TRACE,
    parse_resistance,
    parse_sputum_result,
)
from patients.parsing.mapping import ERROR, UNKNOWN, MappingDecisions
from patients.parsing.table import TextColumn
from patients.parsing.words import split_words

MAX_LISTED_VALUES = 30
MAX_CAPTION_LENGTH = 300
# Letters that are only clear as a pair: P alone could be "pending", and NR "not recorded".
LETTER_PAIRS = ({"p": "yes", "n": "no"}, {"r": "yes", "nr": "no"})
# What survey codes usually mean. These are only ever suggested.
USUAL_CODES = {"1": ("yes", "male"), "2": ("no", "female"), "0": ("no", "female"), "x": ("yes",)}
GRADED = re.compile(rf"(pos(itive)?\W*)?\(?({GRADE}|grade [1-4])\)?")
LEGEND = re.compile(r"(\d+)\s*=\s*([^,;/=)\]\d]+)|([^,;/=(\[\d]+)=\s*(\d+)")


class CategoricalParser:
    """Maps each distinct value of `column` to an answer for `target`, or to a question."""

    def __init__(
        self,
        disease: Disease,
        target: str,
        column: TextColumn,
        decisions: MappingDecisions,
        captions: list[str],
    ) -> None:
        self.target, self.column, self.decisions = target, column, decisions
        self.codebook = get_codebook(disease, target)
        self.normalized_values = [normalize_value(text) for text in column.texts.tolist()]
        self.test_results = self._parse_test_results(disease)
        # All variants of a trace result share one question.
        self.normalized_values = [
            TRACE if self.test_results.get(value) == TRACE else value
            for value in self.normalized_values
        ]
        self.row_counts: Counter[str] = Counter()
        for value, row_count in zip(self.normalized_values, column.counts.tolist(), strict=True):
            if value and row_count:
                self.row_counts[value] += row_count
        self.markers = set(
            map(normalize_value, resolve_missing_markers(decisions, target, column.heading))
        )
        self.legend = dict(self._parse_legend(column.heading))
        self.literal_answers = {value: self._get_literal_answer(value) for value in self.row_counts}
        unrecognized = [value for value, answer in self.literal_answers.items() if answer is None]
        self.numeric_codes = {value for value in unrecognized if INTEGER.fullmatch(value)}
        self.unrecognized_words = set(unrecognized) - self.numeric_codes
        self.answered_count = sum(
            count
            for value, count in self.row_counts.items()
            if self.literal_answers[value] != UNKNOWN
        )
        # A key outside the table may be about any column, so it is only a reason to ask.
        self.conflicting_caption = next(filter(self._contradicts_codes, captions), "")

    def _parse_legend(self, text: str) -> Iterator[tuple[str, str | None]]:
        """Yield each code in a key such as "1=No, 2=Yes" with its answer, if that is known."""
        for code, label, leading_label, trailing_code in LEGEND.findall(text):
            yield (
                code or trailing_code,
                self.codebook.get_answer(normalize_value(label or leading_label)),
            )

    def _contradicts_codes(self, caption: str) -> bool:
        """Return whether `caption` gives one of this column's codes an undocumented meaning."""
        return any(
            code in self.numeric_codes
            and answer not in (None, self.codebook.documented_codes.get(code, answer))
            for code, answer in self._parse_legend(caption[:MAX_CAPTION_LENGTH])
        )

    def _parse_test_results(self, disease: Disease) -> dict[str, str]:
        """Return the answer, or `TRACE`, for each value that is a laboratory result text."""
        values, target = set(self.normalized_values), self.target
        results = {}
        if (
            target in ("outcome", "sputum_test_positive")
            and "sputum_test_positive" in disease.fields
        ):
            allow_codes = uses_xpert_codes(self.column.heading, values)
            for value in values:
                if result := parse_sputum_result(value, allow_codes=allow_codes):
                    is_positive = result.answer == TRACE and target != "outcome"
                    results[value] = "yes" if is_positive else result.answer
        elif target.endswith("_positive"):
            results = dict.fromkeys(filter(GRADED.fullmatch, values), "yes")
            results |= {TRACE: TRACE}
        elif target == "rifampicin_resistant":
            results = {
                value: parse_resistance(value) or UNKNOWN
                for value in values
                if value.startswith("rif")
            }
        if self.codebook.answers == ("no", "yes") and "y" not in values:
            for pair in LETTER_PAIRS:
                results |= pair if pair.keys() <= values else {}
        return results

    def _get_literal_answer(self, value: str) -> str | None:
        if value in self.markers:
            return UNKNOWN
        if result := self.test_results.get(value):
            return None if result == TRACE else result
        if answer := self.codebook.get_answer(value) or self.legend.get(value):
            return answer
        if value == "-" and "+" in self.row_counts and "no" in self.codebook.answers:
            return "no"
        if value == "none" and any(
            self.codebook.get_answer(other) == "no" or other == "0" for other in self.row_counts
        ):
            return UNKNOWN  # in a column with an explicit no, "None" is a serialized null
        return UNKNOWN if is_missing(value) or value in map(str, MISSING_CODES) else None

    @property
    def is_recoded(self) -> bool:
        """Whether the numeric codes differ from the documented coding scheme."""
        documented = self.codebook.documented_codes
        if self.legend or not documented:
            return bool(self.numeric_codes)
        if self.target == "outcome" and "2" in self.numeric_codes and "0" not in self.numeric_codes:
            return True  # 1 and 2 is the other common way to write no and yes
        # An offset scheme adds an adjacent code. A distant code is a typo or a missing-value code.
        adjacent_codes = range(min(map(int, documented)) - 3, max(map(int, documented)) + 2)
        undocumented_count = sum(
            self.row_counts[code]
            for code in self.numeric_codes - documented.keys()
            if int(code) in adjacent_codes
        )
        if documented.keys() <= self.numeric_codes:
            return undocumented_count > max(1, 0.02 * self.answered_count)
        return undocumented_count > 0.02 * self.answered_count

    @property
    def is_negated(self) -> bool:
        """Whether the heading negates the field, as "Non-smoker" does."""
        if self.column.name == self.target:
            return False  # a generated column, whose cells are the field's own answers
        heading_words = {word for word in split_words(self.column.heading) if len(word) > 1}
        lists_both_answers = self.legend or "/" in self.column.heading or "yes" in heading_words
        if len(self.codebook.answers) > 2 or lists_both_answers:
            return False
        return not heading_words.isdisjoint(
            ("not", "ruled", "excluded", "free", "without")
        ) or self.codebook.answers[0] in map(self.codebook.get_answer, heading_words)

    @property
    def has_unmapped_codes(self) -> bool:
        """Whether the saved mapping covers several of this column's numeric codes but not all."""
        prefix = f"code:{self.target}:"
        saved = {name.removeprefix(prefix) for name in self.decisions.saved if prefix in name}
        return len(saved & self.numeric_codes) > 1 and bool(
            (self.numeric_codes - saved) & self.codebook.documented_codes.keys()
        )

    def parse(self, *, confirm_codes: bool) -> ParsedColumn:
        """Return the parsed column. With `confirm_codes`, documented codes need an answer too."""
        defaults = self._compute_defaults(
            confirm_codes or self.is_recoded or bool(self.conflicting_caption)
        )
        frequent_values = {value for value, _ in self.row_counts.most_common(MAX_LISTED_VALUES)}
        answers = {
            value: self._resolve_value(value, defaults[value])
            if value in frequent_values or self.decisions.get_answer(self._get_question_id(value))
            else defaults[value] or ERROR
            for value in sorted(self.row_counts)
        }
        cells = ParsedColumn.create_empty(self.column)
        remedy = (
            f"This is not one of: {', '.join(self.codebook.answers)}. "
            "Correct it, clear it, or say what it means in the mapping."
        )
        for index, value in enumerate(self.normalized_values):
            answer = answers.get(value, UNKNOWN)
            if answer is None:
                cells.pending_questions[index] = self._get_question_id(value)
            elif answer == ERROR:
                is_conflict = VALUE_SEPARATOR in value
                cells.errors[index] = (
                    SEVERAL_VALUES_ERROR if is_conflict else ("invalid_choice", remedy)
                )
            elif answer == UNKNOWN:
                cells.count_unknown_rows(index)
            else:
                cells.values[index] = self.codebook.answers.index(answer)
        self._resolve_blanks(cells)
        return cells

    def _resolve_blanks(self, cells: ParsedColumn) -> None:
        """Ask whether a blank means no, if the column has only check marks, and update `cells`."""
        blank_count = len(self.column.codes) - self.row_counts.total()
        is_ticks = (
            self.row_counts.keys() <= {*CHECK_MARKS, "x", "checked", "1"} and not self.is_negated
        )
        if not (self.row_counts and is_ticks and blank_count) or self.codebook.answers != (
            "no",
            "yes",
        ):
            return
        name, heading = f"blank:{self.target}", self.column.heading
        answer = self.decisions.resolve(
            name,
            f"“{heading}” holds only ticks. Does a blank cell mean no?",
            ("no", UNKNOWN),
            column=heading,
            rows=blank_count,
            suggestion="no",
            samples=self.column.get_samples(),
            group="Columns of ticks",
        )
        blanks = [index for index, value in enumerate(self.normalized_values) if not value]
        if answer is None:
            cells.pending_questions |= dict.fromkeys(blanks, name)
        elif answer == "no":
            cells.values[blanks] = 0

    def _compute_defaults(self, confirm_codes: bool) -> dict[str, str | None]:
        """Return the default answer of each distinct value.

        A rare unrecognized value maps to `ERROR`. Frequent ones map to None, which opens a
        question.
        """
        defaults = dict(self.literal_answers)
        if self.is_negated:
            confirm_codes = True
            defaults |= {
                value: None
                for value, other in self.literal_answers.items()
                if other in ("no", "yes")
            }
        if not confirm_codes:
            defaults |= {n: self.codebook.documented_codes.get(n) for n in self.numeric_codes}
        conflicts = {value for value in defaults if VALUE_SEPARATOR in value}
        defaults |= dict.fromkeys(conflicts, ERROR)
        always_asked = {TRACE} & set(self.test_results.values())
        unrecognized = {
            value for value, answer in defaults.items() if answer is None
        } - always_asked
        row_count = sum(self.row_counts[value] for value in unrecognized)
        is_systematic = (
            row_count > max(len(unrecognized), 0.1 * self.answered_count)
            or row_count == self.answered_count > 1
        )
        is_systematic |= "other" in self.codebook.answers  # any word may be a valid answer
        if len(unrecognized) > MAX_LISTED_VALUES // 2:
            return defaults | dict.fromkeys(unrecognized, ERROR)
        if not is_systematic:
            return defaults | dict.fromkeys(
                self.unrecognized_words - always_asked if confirm_codes else unrecognized, ERROR
            )
        if self.target == "sex" and any(len(word) == 1 for word in self.unrecognized_words):
            # Beside H, an M may be "mujer".
            defaults |= dict.fromkeys(self.row_counts.keys() & {"m", "f"})
        elif not {"t", "f"} <= self.row_counts.keys() and any(
            len(other) < 3 for other in self.unrecognized_words
        ):
            # Among other letter codes, F may be "failed" and T "transferred".
            defaults |= dict.fromkeys(
                self.row_counts.keys() & {"t", "f"} - self.test_results.keys()
            )
        return defaults

    def _suggest_answer(self, value: str) -> str | None:
        if value == TRACE:
            return "yes" if self.target == "outcome" else None
        if self.is_negated or self.conflicting_caption:
            return None
        if re.fullmatch(r"-?(9+|8+|7{2,})", value) and value not in self.codebook.documented_codes:
            return UNKNOWN
        if len(self.codebook.answers) == 2 and not {"0", "2"} <= self.row_counts.keys():
            for answer in USUAL_CODES.get(value, ()):
                if answer in self.codebook.answers:
                    return answer
        first_word, _, comment = value.partition(" ")
        return self.codebook.get_answer(first_word.strip(",;:")) if comment else None

    def _get_question_id(self, value: str) -> str:
        return f"code:{self.target}:{value[:60]}"

    def _resolve_value(self, value: str, default: str | None) -> str | None:
        heading = self.column.heading
        text = f"What does “{value[:60]}” mean in the column “{heading}”?"
        if self.target == "outcome":
            text += " Answer yes if the patient has the disease."
        if self.conflicting_caption:
            text += f" The file says: “{self.conflicting_caption[:MAX_CAPTION_LENGTH].strip()}”"
        options = (*self.codebook.answers, UNKNOWN, ERROR)
        return self.decisions.resolve(
            self._get_question_id(value),
            text,
            options,
            default,
            column=heading,
            rows=self.row_counts[value],
            suggestion=self._suggest_answer(value) if default is None else None,
            samples=self.column.get_samples(),
        )


def parse_categorical_columns(
    disease: Disease,
    columns: dict[str, TextColumn],
    decisions: MappingDecisions,
    captions: list[str],
) -> tuple[dict[str, ParsedColumn], bool]:
    """Return the parsed `columns`, and whether a choice column has undocumented codes.

    The columns are parsed together: if one is recoded, the others' codes may match the documented
    codes by chance.
    """
    parsers = [
        CategoricalParser(disease, target, column, decisions, captions)
        for target, column in columns.items()
    ]
    if any(column.has_unmapped_codes for column in parsers):
        decisions.discard_saved_answers("code:")
    recoded_parsers = [
        column for column in parsers if column.codebook.documented_codes and column.is_recoded
    ]
    has_recoded_choices = any(len(column.codebook.answers) > 2 for column in recoded_parsers)
    is_one_based = any(
        column.target in disease.fields
        and column.target != "sex"
        and "0" not in column.numeric_codes
        for column in recoded_parsers
        if len(column.codebook.answers) == 2
    )
    cells = {}
    for column in parsers:
        if len(column.codebook.answers) > 2:
            confirm_codes = has_recoded_choices
        else:
            confirm_codes = is_one_based and "0" not in column.numeric_codes
        cells[column.target] = column.parse(confirm_codes=confirm_codes)
    return cells, has_recoded_choices
