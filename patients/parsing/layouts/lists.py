"""Columns that list several findings in one cell, such as "cough, fever"."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial

from diseases.definition import Disease
from diseases.fields import YesNo
from patients.parsing.cells import is_missing
from patients.parsing.codebooks import YES_WORDS
from patients.parsing.headings import (
    IGNORE,
    REPEAT_MARKER,
    get_field,
    get_target,
    get_target_label,
    get_vocabulary,
)
from patients.parsing.mapping import UNKNOWN, MappingDecisions
from patients.parsing.table import TextColumn, TextTable, combine_columns
from patients.parsing.words import make_key, split_words

LIST_HEADING = re.compile(
    r".*(?P<symptoms>symptoms?|sx|complaints?)(list|reported|present)?"
    r"|.*(comorbidit(y|ies)|riskfactors|conditions|medicalhistory|pmh)"
)
SEPARATOR = re.compile(r"\s*(?:[,;|+&/\n]|\band\b)\s*")
NEGATION = re.compile(r"(?:no|denies|without|nil)\s+(.+)")
EMPTY_LIST = {"none", "no", "nil", "nosymptoms", "asymptomatic", "noneoftheabove", "nocomplaints"}
MAX_ITEM_QUESTIONS = 12


@dataclass
class ListedFindings:
    """The answers that one cell states. It is complete if no item could be another field."""

    answers: dict[str, str]
    is_complete: bool = True


def expand_list_columns(disease: Disease, table: TextTable, decisions: MappingDecisions) -> None:
    """Replace each list column with a yes/no column per finding that has none of its own."""
    _merge_numbered_lists(table)
    for column in list(table.columns):
        heading = LIST_HEADING.fullmatch(make_key(column.heading))
        is_mapped = decisions.get_answer(f"column:{column.heading}") or get_target(disease, column)
        if heading and not is_mapped:
            _expand_column(disease, table, column, decisions, is_symptoms=bool(heading["symptoms"]))


def _merge_numbered_lists(table: TextTable) -> None:
    """Join "Symptom 1" and "Symptom 2" into one list, unless they are indicator columns."""
    groups = defaultdict(list)
    for column in table.columns:
        stem = REPEAT_MARKER.sub("", column.heading)
        if LIST_HEADING.fullmatch(make_key(stem)) and not any(map(_is_tick, column.get_samples())):
            groups[stem].append(column)
    for stem, columns in groups.items():
        if len(columns) > 1:
            merged = combine_columns(stem, columns, lambda *cells: ", ".join(filter(None, cells)))
            table.replace_columns(columns, [merged])


def _is_tick(text: str) -> bool:
    return text.isdigit() or text.casefold() in YES_WORDS


def _expand_column(
    disease: Disease,
    table: TextTable,
    column: TextColumn,
    decisions: MappingDecisions,
    *,
    is_symptoms: bool,
) -> None:
    items_by_cell = {
        text: _split_items(disease, text)
        for text, _ in column.count_values()
        if not is_missing(text)
    }
    item_counts: Counter[str] = Counter()
    for text, count in column.count_values():
        item_counts.update(dict.fromkeys(items_by_cell.get(text, ()), count))
    present = {get_target(disease, other) for other in table.columns}
    parsed = {item: _parse_item(disease, item) for item in item_counts}
    if not any(finding and finding[0] not in present for finding in parsed.values()):
        return
    unknown_counts = {item: count for item, count in item_counts.most_common() if not parsed[item]}
    answers = _resolve_items(disease, column, unknown_counts, decisions)
    unresolved = {item for item, answer in answers.items() if answer is None}
    parsed |= {
        item: (answer, "yes") for item, answer in answers.items() if answer and answer != IGNORE
    }
    findings = {
        text: ListedFindings(
            dict(finding for item in items if (finding := parsed[item])),
            unresolved.isdisjoint(items),
        )
        for text, items in items_by_cell.items()
    }
    named = {finding[0] for finding in parsed.values() if finding}
    named |= set(disease.required) if is_symptoms else set()
    targets = [
        field.name
        for field in disease.fields
        if isinstance(field, YesNo) and field.name in named - present
    ]
    unlisted = decisions.resolve(
        f"unlisted:{column.heading}",
        f"“{column.heading}” lists findings. Where a cell does not list one of these, is the "
        f"answer no or unknown? "
        f"{', '.join(get_target_label(disease, target) for target in targets)}.",
        ("no", UNKNOWN),
        column=column.heading,
        suggestion="no",
        samples=column.get_samples(),
    )

    def get_answer(target: str, text: str) -> str:
        if text not in findings:
            return ""
        is_no = unlisted == "no" and findings[text].is_complete
        return findings[text].answers.get(target, "no" if is_no else "")

    expanded = [
        replace(
            column.map_texts(partial(get_answer, target)),
            heading=f"{column.heading}: {get_target_label(disease, target)}",
            name=target,
        )
        for target in targets
    ]
    table.replace_columns([column], expanded)
    if unread_count := sum(not parsed[item] for item in unknown_counts):
        table.notes.append(f"Items in “{column.heading}” that are no field: {unread_count:,}.")


def _split_items(disease: Disease, text: str) -> list[str]:
    if make_key(text) in EMPTY_LIST:
        return []
    items: list[str] = []
    for part in filter(None, SEPARATOR.split(text.casefold().strip(" ."))):
        # Kobo and ODK separate the selected choices with spaces.
        words = part.split()
        is_choice_list = not _parse_item(disease, part) and (
            "_" in part or all(_parse_item(disease, word) for word in words)
        )
        items += words if is_choice_list else [part]
    return items


def _parse_item(disease: Disease, item: str) -> tuple[str, str] | None:
    """Return the yes/no field that `item` names, and its answer."""
    negated = NEGATION.fullmatch(item)
    match = None if "?" in item else get_vocabulary(disease).match(negated[1] if negated else item)
    if match and isinstance(get_field(disease, match.target), YesNo):
        return match.target, "no" if negated else "yes"
    return None


def _find_candidates(disease: Disease, item: str) -> list[str]:
    vocabulary = get_vocabulary(disease)
    matches = filter(None, map(vocabulary.match, split_words(item)))
    targets = dict.fromkeys(
        [*vocabulary.find_similar_targets(item), *(match.target for match in matches)]
    )
    return [target for target in targets if isinstance(get_field(disease, target), YesNo)]


def _resolve_items(
    disease: Disease, column: TextColumn, item_counts: dict[str, int], decisions: MappingDecisions
) -> dict[str, str | None]:
    """Return the field, `IGNORE` or None for each item that resembles a field."""
    fields = [field.name for field in disease.fields if isinstance(field, YesNo)]
    answers: dict[str, str | None] = {}
    for item, row_count in item_counts.items():
        if not (candidates := _find_candidates(disease, item)):
            continue
        answers[item] = None
        if len(answers) <= MAX_ITEM_QUESTIONS:
            options = dict.fromkeys([*candidates, IGNORE, *fields])
            answers[item] = decisions.resolve(
                f"item:{item[:60]}",
                f"Which finding does “{item[:60]}” report in the column “{column.heading}”?",
                options,
                column=column.heading,
                rows=row_count,
                suggestion=IGNORE if NEGATION.fullmatch(item) else candidates[0],
                labels={option: get_target_label(disease, option) for option in options},
            )
    return answers
