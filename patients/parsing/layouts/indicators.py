"""Answers that are encoded as indicator columns, such as "Cough No" and "Cough Yes"."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from diseases.answers import Mask
from diseases.definition import Disease
from diseases.fields import Number
from patients.parsing.cells import VALUE_SEPARATOR, is_missing
from patients.parsing.codebooks import CHECK_MARKS, NO_WORDS, get_codebook, normalize_value
from patients.parsing.column_contents import fits_target
from patients.parsing.headings import (
    CHOICE_SUFFIX,
    REPEAT_MARKER,
    get_field,
    get_target,
    get_vocabulary,
)
from patients.parsing.lab_results import find_test_type, parse_sputum_result
from patients.parsing.mapping import UNKNOWN
from patients.parsing.table import TextColumn, TextTable, combine_columns

TICKED = {*CHECK_MARKS, "1", "x", "y", "yes", "true", "checked", "*", "/", "v", "+"}
UNTICKED = {"0", "n", "no", "false", "unchecked"}
BOUNDARY = re.compile(r"[\s_/:.(-]+")
AGE_AND_SEX = re.compile(r"(?i)(\d.*?)\s*[/,]\s*([^\W\d]+)|([^\W\d]+)\s*[/,]\s*(\d.*)")


def merge_indicator_columns(disease: Disease, table: TextTable) -> None:
    """Replace each set of columns named after one question's answers with a single column."""
    groups: defaultdict[str, dict[TextColumn, str]] = defaultdict(dict)
    for column in table.columns:
        for stem, suffix in _split_heading(column.name or column.heading):
            if answer := _find_answer(disease, stem, suffix):
                groups[stem][column] = answer
                break
    for stem, answers in groups.items():
        columns = list(answers)
        if len(set(answers.values())) < 2 or not all(map(_is_tick_column, columns)):
            continue
        answers |= _find_other_options(table, stem, columns)
        columns = list(answers)
        merged = combine_columns(stem, columns, partial(_get_ticked_answer, list(answers.values())))
        table.replace_columns(columns, [merged])
        table.notes.append(f"“{stem}” is read from {len(columns)} tick columns.")


def _find_other_options(
    table: TextTable, stem: str, columns: list[TextColumn]
) -> dict[TextColumn, str]:
    """Return the other columns under `stem` that are checked only where `columns` are not."""
    is_answered = np.logical_or.reduce(list(map(_get_ticks, columns)))
    return {
        column: suffix
        for column in table.columns
        for other_stem, suffix in _split_heading(column.name or column.heading)
        if other_stem == stem
        and column not in columns
        and _is_tick_column(column)
        and not (_get_ticks(column) & is_answered).any()
    }


def _get_ticks(column: TextColumn) -> Mask:
    return np.array([normalize_value(text) in TICKED for text in column.texts.tolist()])[
        column.codes
    ]


def _split_heading(heading: str) -> Iterator[tuple[str, str]]:
    """Yield each split into a question and an answer, longest answer first."""
    if choice := CHOICE_SUFFIX.fullmatch(heading):
        yield choice[1], choice[2]
    for boundary in BOUNDARY.finditer(heading, 1):
        yield heading[: boundary.start()], heading[boundary.end() :].rstrip(")")
    if heading[-1] in "+-":
        yield heading[:-1].strip(), {"+": "pos", "-": "neg"}[heading[-1]]


def _find_answer(disease: Disease, stem: str, suffix: str) -> str | None:
    match = get_vocabulary(disease).match(stem)
    field = get_field(disease, match.target) if match else None
    if isinstance(field, Number) or not suffix:
        return None
    target = field.name if field else "outcome"
    if match and suffix in ("0", "1"):
        return suffix
    if find_test_type(stem) is not None and parse_sputum_result(
        normalize_value(suffix), allow_codes=True
    ):
        return suffix
    answer = get_codebook(disease, target).get_answer(normalize_value(suffix))
    return answer or (UNKNOWN if is_missing(suffix) else None)


def _is_tick_column(column: TextColumn) -> bool:
    cells = [
        (normalize_value(text), count)
        for text, count in column.count_values(50)
        if not is_missing(text)
    ]
    tick_count = sum(count for text, count in cells if text in TICKED | UNTICKED)
    return 2 * tick_count >= sum(count for _, count in cells)


def _get_ticked_answer(answers: list[str], *cells: str) -> str:
    """Return the checked answer. Two check marks, or another mark, give an invalid cell."""
    marked = [
        answer if normalize_value(cell) in TICKED else f"{answer} marked {cell}"
        for answer, cell in zip(answers, cells, strict=True)
        if not is_missing(cell) and normalize_value(cell) not in UNTICKED
    ]
    return VALUE_SEPARATOR.join(dict.fromkeys(marked))


def split_age_and_sex(disease: Disease, table: TextTable) -> None:
    """Read "Age/Sex" cells such as "34/M", and ages entered under "Age M" or "Age F"."""
    ages_by_sex = {}
    for column in list(table.columns):
        if re.fullmatch(r"(?i)age ?[/&] ?(sex|gender)|(sex|gender) ?[/&] ?age", column.heading):
            parts = [
                replace(
                    column.map_texts(partial(_extract_age_or_sex, name)), heading=heading, name=name
                )
                for name in ("age", "sex")
                for heading in [f"{column.heading}: {name}"]
            ]
            table.replace_columns([column], parts)
        elif match := re.fullmatch(r"(?i)age\W*(?:\w+\W+)?([mf])(?:ale|emale)?\)?", column.heading):
            ages_by_sex[match[1].casefold()] = column
    if len(ages_by_sex) == 2:
        columns = [ages_by_sex["m"], ages_by_sex["f"]]
        stem = re.sub(r"(?i)\W+m(ale)?\)?$", "", columns[0].heading)
        parts = [combine_columns(stem, columns, lambda *ages: _join_non_missing_values(ages, ages))]
        if not any(get_target(disease, column) == "sex" for column in table.columns):
            parts.append(
                combine_columns("Sex", columns, lambda *ages: _join_non_missing_values("MF", ages))
            )
        table.replace_columns(columns, parts)


def _extract_age_or_sex(name: str, text: str) -> str:
    if match := AGE_AND_SEX.fullmatch(text):
        return (match[1] or match[4]) if name == "age" else (match[2] or match[3])
    return text if text[:1].isdigit() == (name == "age") else ""


def _join_non_missing_values(values: tuple[str, ...] | str, cells: tuple[str, ...]) -> str:
    pairs = zip(values, cells, strict=True)
    return VALUE_SEPARATOR.join(value for value, cell in pairs if not is_missing(cell))


def merge_serial_smears(disease: Disease, table: TextTable) -> None:
    """Merge "Smear 1" and "Smear 2" into one result, which is positive if any specimen is."""
    groups = defaultdict(list)
    for column in table.columns:
        stem = REPEAT_MARKER.sub("", column.heading).strip()
        if find_test_type(stem) is not None and not get_target(disease, column):
            groups[stem].append(column)
    for stem, columns in groups.items():
        if len(columns) > 1 and all(
            fits_target(disease, "outcome", candidate) or not candidate.count_values(1)
            for candidate in columns
        ):
            merged = combine_columns(stem, columns, lambda *cells: min(cells, key=_rank_specimen))
            table.replace_columns(columns, [merged])
            table.notes.append(f"“{stem}” is positive if any of its {len(columns)} specimens is.")


def _rank_specimen(cell: str) -> int:
    """Return a sort key for `cell`: positive, unparsable, negative, then missing."""
    result = parse_sputum_result(normalize_value(cell), allow_codes=False)
    if is_missing(cell) or (result and result.answer == UNKNOWN):
        return 3
    if normalize_value(cell) in (*NO_WORDS, "0") or (result and result.answer == "no"):
        return 2
    return 0 if result else 1
