"""The parsing pipeline, from a file to a `ParsedTable`."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from hashlib import sha256
from pathlib import Path

import numpy as np

from diseases.answers import Mask
from diseases.definition import Disease
from diseases.fields import Number
from patients.parsing.categorical import parse_categorical_columns
from patients.parsing.cells import ParsedColumn
from patients.parsing.column_matching import match_columns
from patients.parsing.dates import parse_date_column
from patients.parsing.derived import (
    compute_ages,
    fill_missing_ages,
    join_unit_columns,
    select_needed_birth_dates,
    split_blood_pressure,
)
from patients.parsing.exceptions import InvalidMappingError, UnreadableFileError
from patients.parsing.formats import read_sheets
from patients.parsing.headings import get_vocabulary, match_column
from patients.parsing.layouts.reshaping import reshape_table
from patients.parsing.mapping import SINGLE_FILE_IDS, MappingDecisions
from patients.parsing.numeric import parse_numeric_columns
from patients.parsing.parsed_table import ParsedTable
from patients.parsing.sputum_columns import derive_sputum_columns
from patients.parsing.summary_rows import remove_summary_rows
from patients.parsing.table import TextColumn, TextTable, build_table
from patients.parsing.text_columns import TEXT_DETAILS, parse_text_column

DATE_TARGETS = ("date", "outcome_date", "birth_date")
TARGET_QUESTIONS = (
    "code",
    "unit",
    "missing",
    "limits",
    "date_order",
    "date_cells",
    "field",
    "blank",
    "source",
)


def open_table(disease: Disease, path: Path, decisions: MappingDecisions) -> TextTable:
    """Return the patient table in the file at `path`, skipping sheets of notes or code lists."""
    count_headings = get_vocabulary(disease).count_headings
    notes = defaultdict(list)
    all_sheets = read_sheets(path, count_headings, lambda sheet, note: notes[sheet].append(note))
    sheet_tables = (build_table(name, rows, count_headings) for name, rows in all_sheets)
    tables = [remove_summary_rows(table) for table in sheet_tables if table is not None]
    for table in tables:
        table.notes = notes[table.sheet]
    if not tables:
        raise UnreadableFileError("The file is empty. Export it again.")
    if not (tables := [table for table in tables if len(table)]):
        raise UnreadableFileError("The file has a header but no rows of patients.")
    if len(tables) == 1:
        return tables[0]
    heading_counts = [
        count_headings([column.heading for column in table.columns]) for table in tables
    ]
    candidates = [
        table
        for table, count in zip(tables, heading_counts, strict=True)
        if 2 * count >= max(heading_counts)
    ]
    answer = decisions.resolve(
        "sheet",
        "Which sheet holds the patients? To take several, import the workbook once for each.",
        [table.sheet for table in tables],
        candidates[0].sheet if len(candidates) == 1 else None,
        suggestion=max(candidates, key=len).sheet,
    )
    return next((table for table in tables if table.sheet == answer), candidates[0])


def compute_layout_hash(disease: Disease, table: TextTable) -> str | None:
    """Return a hash of the headings of `table`, or None if they are absent or only numbered."""
    headings = [column.heading.casefold() for column in table.columns]
    if not table.has_header or all(heading[-1].isdigit() for heading in headings):
        return None
    return sha256("\n".join([disease.key, *sorted(headings)]).encode()).hexdigest()


def parse_table(
    disease: Disease,
    table: TextTable,
    decisions: MappingDecisions,
    *,
    today: date,
    to_score: bool = False,
) -> ParsedTable:
    """Parse `table` as records of `disease`, and record each question in `decisions`.

    With `to_score`, only the columns that an estimate depends on are parsed.
    """
    source = table
    decisions.source_headings = {column.heading.casefold() for column in source.columns}
    table = reshape_table(disease, source, decisions, to_score=to_score)
    headings = [column.heading for column in (*source.columns, *table.columns)]
    validate_question_ids(disease, headings, decisions.supplied_answers)
    columns = match_columns(disease, table, decisions, ask_about_details=not to_score)
    for target, column in columns.items():
        decisions.load_heading_answers(column.heading, target)
    if "date" not in columns:
        columns.pop("birth_date", None)
    targets_by_heading = {column.heading: target for target, column in columns.items()}
    columns = split_blood_pressure(disease, join_unit_columns(disease, columns, decisions))
    columns = derive_sputum_columns(disease, columns, to_score=to_score)
    if {"age", "birth_date"} <= columns.keys():
        columns["birth_date"] = select_needed_birth_dates(columns, decisions)
        if not columns["birth_date"].count_values(1):
            del targets_by_heading[columns.pop("birth_date").heading]
    if to_score:
        needed = {*disease.fields.names, "patient", "birth_date"}
        needed |= {"date"} if "birth_date" in columns else set()
        columns = {target: column for target, column in columns.items() if target in needed}

    cells = {
        target: parse_date_column(target, columns[target], decisions, today)
        for target in DATE_TARGETS
        if target in columns
    }
    if "birth_date" in cells and "age" in disease.fields:
        computed = compute_ages(cells["birth_date"], cells["date"])
        columns["age"] = (
            fill_missing_ages(columns["age"], computed) if "age" in columns else computed
        )
    cells |= {
        target: parse_text_column(disease, target, columns[target])
        for target in TEXT_DETAILS
        if target in columns
    }
    answer_columns = {target: column for target, column in columns.items() if target not in cells}
    cells |= _parse_answer_columns(disease, answer_columns, decisions, source.captions)
    is_ragged = _find_ragged_rows(source.columns, table, decisions)
    return ParsedTable(disease, table, decisions, targets_by_heading, cells, is_ragged)


def validate_question_ids(
    disease: Disease, headings: list[str], answers: Mapping[str, str]
) -> None:
    """Raise `InvalidMappingError` if an id in `answers` is invalid for `headings`."""
    targets, columns = get_vocabulary(disease).targets, {heading.casefold() for heading in headings}
    for name in answers:
        kind, _, rest = name.casefold().partition(":")
        if kind == "column":
            is_known = rest in columns
        elif kind in ("item", "unlisted"):
            is_known = bool(rest)
        elif rest:
            is_known = kind in TARGET_QUESTIONS and rest.partition(":")[0] in targets
        else:
            is_known = kind in (*SINGLE_FILE_IDS, "missing", "decimal_mark")
        if not is_known:
            raise InvalidMappingError(f"No question about this file has the id {name[:150]}.", name)


def _parse_answer_columns(
    disease: Disease,
    columns: dict[str, TextColumn],
    decisions: MappingDecisions,
    captions: list[str],
) -> dict[str, ParsedColumn]:
    numeric_columns = {}
    for field in disease.fields:
        if isinstance(field, Number) and (column := columns.get(field.name)):
            match = match_column(disease, column)
            numeric_columns[field] = column, match if match and match.target == field.name else None
    categorical_columns = {
        target: column
        for target, column in columns.items()
        if target not in {field.name for field in numeric_columns}
    }
    cells, recoded = parse_categorical_columns(disease, categorical_columns, decisions, captions)
    return cells | parse_numeric_columns(numeric_columns, decisions, captions, is_recoded=recoded)


def _find_ragged_rows(
    header: list[TextColumn], table: TextTable, decisions: MappingDecisions
) -> Mask:
    """Return a mask of the rows with more or fewer cells than `header`."""
    named_positions = [
        position
        for position, column in enumerate(header, 1)
        if column.heading != f"column {position}"
    ]
    min_width = named_positions[-1] if named_positions else len(header)
    is_short, is_long = table.widths < min_width, table.widths > len(header)
    if is_short.any():
        answer = decisions.resolve(
            "short_rows",
            "Are rows with fewer cells than the header errors, or are their last cells blank?",
            ("error", "blank"),
            "error",
            rows=int(np.count_nonzero(is_short)),
        )
        is_short &= answer == "error"
    return is_short | is_long
