"""The decisions made while parsing a file. A decision with no safe default is an open question.

The answers, as `{id: option}`, are the mapping, which has the same format on the page, in the API
and in a file.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from patients.parsing.exceptions import InvalidMappingError
from patients.parsing.headings import IGNORE

UNKNOWN, ERROR = "unknown", "error"
# Answers to these questions apply to one file only, and are never saved.
SINGLE_FILE_IDS = (
    *("sheet", "layout", "overlap", "outcome_direction", "short_rows", "repeats", "bad_rows"),
    "instances",
)
SINGLE_FILE_PREFIXES = ("date_cells:", "field:")
MIN_SHARED_HEADINGS = 0.7  # proportion from which two files count as the same register
MAX_SAMPLES = 5
MAX_SAMPLE_LENGTH = 60


@dataclass
class MappingDecision:
    """One decision. It takes free text if `options` is empty, and is open if `answer` is None.

    Only an open question has a `suggestion` (the most probable option) and `samples` (cells of the
    file). Questions with the same `group` are shown together; `labels` holds the options' display
    texts.
    """

    id: str
    text: str
    options: tuple[str, ...]
    answer: str | None
    column: str = ""
    rows: int = 0
    suggestion: str | None = None
    samples: tuple[str, ...] = ()
    group: str = ""
    labels: dict[str, str] = field(default_factory=dict)


class MappingDecisions:
    """Resolves and records decisions.

    `supplied_answers` are those for this file, and `saved` those stored by earlier imports.
    """

    def __init__(self, supplied_answers: Mapping[str, str]) -> None:
        self.supplied_answers = merge_answers({}, supplied_answers)
        self.saved: dict[str, str] = {}
        self.recorded: dict[str, MappingDecision] = {}
        self.reused: set[str] = set()
        self.inferred: dict[str, str] = {}  # answers that this file's cells prove
        self.source_headings: set[str] = set()
        self._heading_mappings: Mapping[str, Mapping[str, Any]] = {}
        self._suggestions: dict[str, str] = {}

    def load_saved_answers(self, saved_answers: Mapping[str, str]) -> None:
        answers = merge_answers(saved_answers, self.supplied_answers)
        self.saved = {
            name: option for name, option in answers.items() if name not in self.supplied_answers
        }

    def load_heading_mappings(self, heading_mappings: Mapping[str, Mapping[str, Any]]) -> None:
        """Register the stored results of `collect_heading_mappings`, by casefolded heading."""
        self._heading_mappings = heading_mappings

    def load_heading_answers(self, heading: str, target: str | None = None) -> None:
        """Add the answers stored for `heading` to `saved`.

        With `target`, load those about its cells, if the heading held that field before. Codes,
        units and date orders vary between sources, so in another register they are suggestions.
        """
        stored = self._heading_mappings.get(heading.casefold())
        if stored is None or target not in (None, stored["target"]):
            return
        shared_count = len(self.source_headings.intersection(stored["headings"]))
        heading_count = min(len(self.source_headings), len(stored["headings"]))
        is_same_register = shared_count >= MIN_SHARED_HEADINGS * heading_count
        for name, option in stored["answers"].items():
            is_about_column = name.startswith(("column:", "unlisted:", "item:"))
            if is_about_column != (target is None) or name in self.supplied_answers:
                continue
            if name.startswith("column:") and option != IGNORE and self._is_supplied(option):
                continue
            if is_same_register or (name.startswith("column:") and option != IGNORE):
                self.saved[name] = option
            else:
                self._suggestions[name] = option

    def _is_supplied(self, target: str) -> bool:
        return f"field:{target}" in self.supplied_answers or any(
            name.startswith("column:") and option == target
            for name, option in self.supplied_answers.items()
        )

    def get_answer(self, name: str) -> str | None:
        return self.supplied_answers.get(name.casefold(), self.saved.get(name.casefold()))

    def resolve(
        self,
        name: str,
        text: str,
        options: Iterable[str],
        default: str | None = None,
        *,
        column: str = "",
        rows: int = 0,
        suggestion: str | None = None,
        samples: Iterable[str] = (),
        group: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> str | None:
        """Record the decision `name`, and return its given or saved answer, or else `default`.

        A result of None leaves the question open.
        """
        options, answer = tuple(options), self.get_answer(name)
        is_supplied = name.casefold() in self.supplied_answers
        if answer is not None and options and answer not in options:
            if is_supplied:
                raise build_option_error(name, options)
            answer = None
        if answer is not None and answer != default and not is_supplied:
            self.reused.add(name)
        answer = default if answer is None else answer
        decision = self.recorded[name] = MappingDecision(name, text, options, answer, column, rows)
        decision.group, decision.labels = group, dict(labels or {})
        if answer is None:
            suggestion = self._suggestions.get(name.casefold(), suggestion)
            decision.suggestion = suggestion if suggestion in options else None
            decision.samples = tuple(
                sample[:MAX_SAMPLE_LENGTH] for sample in islice(samples, MAX_SAMPLES)
            )
        return answer

    def reopen_question(self, name: str, text: str) -> None:
        self.recorded[name].answer, self.recorded[name].text = None, text

    def discard_saved_answers(self, prefix: str) -> None:
        """Discard the saved answers whose ids start with `prefix`."""
        self.saved = {
            name: value for name, value in self.saved.items() if not name.startswith(prefix)
        }

    @property
    def questions(self) -> list[MappingDecision]:
        return [decision for decision in self.recorded.values() if decision.answer is None]

    def get_reusable_answers(self) -> dict[str, str]:
        """Return the saved, inferred and given answers that also apply to later files."""
        return {
            name: option
            for name, option in (self.saved | self.inferred | self.supplied_answers).items()
            if name not in SINGLE_FILE_IDS and not name.startswith(SINGLE_FILE_PREFIXES)
        }


def build_option_error(name: str, options: Iterable[str]) -> InvalidMappingError:
    return InvalidMappingError(f"The answer to {name} must be one of: {', '.join(options)}.", name)


def merge_answers(earlier: Mapping[str, str], later: Mapping[str, str]) -> dict[str, str]:
    """Return `earlier` overridden by `later`. A reassigned field's earlier column is unset."""
    reassigned_targets = {value for name, value in later.items() if name.startswith("column:")} - {
        IGNORE
    }
    retained = {
        name: option
        for name, option in earlier.items()
        if not (name.startswith("column:") and option in reassigned_targets)
    }
    return retained | {name.casefold(): option for name, option in later.items()}


def parse_mapping(document: object) -> dict[str, str]:
    """Return the answers in the JSON `document`, or raise `InvalidMappingError`."""
    answers = document.get("answers") if isinstance(document, dict) else None
    if not isinstance(answers, dict) or not all(
        isinstance(value, str) for value in answers.values()
    ):
        raise InvalidMappingError('A mapping looks like {"answers": {"QUESTION ID": "OPTION"}}.')
    return answers
