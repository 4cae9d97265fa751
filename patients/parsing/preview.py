"""The JSON preview of a parsed file, for the page, the API and the command line."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from diseases.fields import Choice, Field, Number
from patients.parsing.cells import ParsedColumn, convert_to_default_unit
from patients.parsing.headings import get_field
from patients.parsing.parsed_table import ParsedTable
from patients.parsing.typical_values import compute_median
from patients.parsing.validation import ValidatedTable

MAX_BIN_COUNT = 12
MAX_LISTED_ITEMS = 8


def serialize_mapping(parsed_table: ParsedTable) -> dict[str, Any]:
    """Return the column targets and decisions of `parsed_table`, without ignored columns' cells."""
    return {
        "columns": [
            {
                "heading": column.heading,
                "field": parsed_table.targets_by_heading.get(column.heading),
            }
            for column in parsed_table.table.columns
        ],
        "decisions": [asdict(decision) for decision in parsed_table.decisions.recorded.values()],
        "reused": sorted(parsed_table.decisions.reused),
    }


def build_preview(validated_table: ValidatedTable) -> dict[str, Any]:
    parsed_table = validated_table.parsed_table
    outcome = parsed_table.get_numbers("outcome")[
        ~validated_table.is_invalid & ~validated_table.is_duplicate
    ]
    known_count, positive_count = int(np.count_nonzero(~np.isnan(outcome))), int(np.nansum(outcome))
    return {
        "rows": len(parsed_table),
        "good_rows": int(validated_table.is_importable.sum()),
        "bad_rows": int(validated_table.is_invalid.sum()),
        "with_outcome": known_count,
        "with_disease": positive_count,
        "outcome_share": positive_count / known_count if known_count else None,
        "repeated_rows": validated_table.anonymous_duplicate_count
        + int(validated_table.is_duplicate.sum()),
        "left_out": list_ignored_columns(parsed_table),
        "fields": [
            _summarize_field(field, parsed_table.cells[field.name])
            for field in parsed_table.disease.fields
            if field.name in parsed_table.cells
        ],
        "warnings": [*validated_table.warnings, *_describe_duplicates(validated_table)],
        "notes": [*generate_notes(parsed_table), *_generate_import_notes(validated_table)],
    }


def list_ignored_columns(parsed_table: ParsedTable) -> list[str]:
    """Return the headings that have no target and no open question."""
    asked = {question.id for question in parsed_table.decisions.questions}
    columns = [
        column
        for column in parsed_table.table.columns
        if column.heading not in parsed_table.targets_by_heading
        and not asked & {"layout", f"column:{column.heading}"}
    ]
    return [
        column.heading
        for column in columns
        if column.count_values(1) or not column.heading.startswith("column ")
    ]


def generate_notes(parsed_table: ParsedTable) -> Iterator[str]:
    """Yield a note for each conversion or assumption that was applied without a question."""
    if reused_count := len(parsed_table.decisions.reused):
        yield (
            f"{format_count(reused_count, 'answer')} came from the mapping saved for files of "
            "this layout."
        )
    if parsed_table.decisions.recorded.get("sheet"):
        yield f"The workbook has several sheets. Only “{parsed_table.table.sheet}” is read."
    if lines := parsed_table.table.skipped_lines:
        line_list = ", ".join(map(str, lines[:MAX_LISTED_ITEMS])) + (
            " and more" if lines[MAX_LISTED_ITEMS:] else ""
        )
        yield f"Passed over as totals, notes or repeats of the header: row {line_list}."
    yield from parsed_table.table.notes
    if "birth_date" in parsed_table.cells:
        yield "Where no age is given, it is worked out from the date of birth and the visit date."
    for target, cells in parsed_table.cells.items():
        yield from _describe_column(parsed_table, target, cells)


def _describe_column(parsed_table: ParsedTable, target: str, cells: ParsedColumn) -> Iterator[str]:
    heading, field = cells.column.heading, get_field(parsed_table.disease, target)
    for text, rows in list(cells.unknown_counts.items())[:MAX_LISTED_ITEMS]:
        yield f"In “{heading}”, {text[:40]} is read as unknown in {format_count(rows, 'row')}."
    if isinstance(field, Number):
        for unit_name, row_count in cells.converted_rows.items():
            conversion = f"converted from {unit_name} to {field.unit.name}"
            if row_count == cells.column.counts[~np.isnan(cells.values)].sum() > 1:
                yield f"“{heading}” is {conversion}."
            else:
                verb = "is" if row_count == 1 else "are"
                yield f"In “{heading}”, {format_count(row_count, 'cell')} {verb} {conversion}."
    elif field and parsed_table.targets_by_heading.get(heading, target) != target:
        yield f"“{field.label}” is also read from “{heading}”."


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun`, pluralized by appending "s"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _generate_import_notes(validated_table: ValidatedTable) -> Iterator[str]:
    parsed_table = validated_table.parsed_table
    if parsed_table.decisions.questions:
        return
    if "outcome" not in parsed_table.cells:
        yield "No column holds the outcome, so these records cannot train a model yet."
    if "patient" not in parsed_table.cells:
        yield "No column holds a record number, so these records belong to no patient."
    if missing_fields := [
        name for name in parsed_table.disease.required if name not in parsed_table.cells
    ]:
        answered = parsed_table.build_batch(
            np.flatnonzero(validated_table.is_importable)[:1000]
        ).answers
        if missing_fields := [name for name in missing_fields if not answered.is_known(name).any()]:
            yield f"No column holds {', '.join(missing_fields)}, which the starter model needs."


def _describe_duplicates(validated_table: ValidatedTable) -> Iterator[str]:
    if duplicate_count := int(validated_table.is_duplicate.sum()):
        yield (
            f"Repeated rows: {duplicate_count:,}. Each is the same as an earlier row, and is "
            "stored once."
        )
    if anonymous_count := validated_table.anonymous_duplicate_count:
        distinct_count = (
            int((~validated_table.is_invalid & ~validated_table.is_duplicate).sum())
            - anonymous_count
        )
        yield (
            f"Repeated rows: {anonymous_count:,}, which leaves {distinct_count:,} distinct. "
            "With no record "
            "number they may be different people who answered alike, so all are kept unless the "
            "mapping says otherwise. Validation never puts them on both sides of a fold."
        )


def _summarize_field(field: Field, cells: ParsedColumn) -> dict[str, Any]:
    values, row_counts = convert_to_default_unit(cells, field), cells.column.counts
    is_known = ~np.isnan(values) & (row_counts > 0)
    values, row_counts, total = values[is_known], row_counts[is_known], len(cells.column.codes)
    summary: dict[str, Any] = {
        "field": field.name,
        "label": field.label,
        "column": cells.column.heading,
        "missing_share": 1 - int(row_counts.sum()) / total,
        "distribution": [],
    }
    if not len(values):
        return summary
    if isinstance(field, Number):
        low, high = float(values.min()), float(values.max())
        statistics = {"lowest": low, "median": compute_median(values, row_counts), "highest": high}
        summary |= {name: round(statistic, 2) for name, statistic in statistics.items()} | {
            "unit": field.unit.name
        }
        bins = min(MAX_BIN_COUNT, int(high - low) + 1) if (values % 1 == 0).all() else MAX_BIN_COUNT
        counts, edges = np.histogram(values, bins, weights=row_counts)
        labels = [f"from {edge:.4g}" for edge in edges[:-1]]
    else:
        labels = list(field.words) if isinstance(field, Choice) else ["no", "yes"]
        counts = np.bincount(values.astype(int), row_counts, len(labels)).astype(np.int64)
    summary["distribution"] = [
        {"label": label, "rows": int(count)} for label, count in zip(labels, counts, strict=True)
    ]
    return summary
