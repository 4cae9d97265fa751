"""Formatting parsed rows as normalized CSV, which parses again with no question."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from diseases.answers import Answers, Floats
from diseases.fields import Choice, Field, Number
from patients.parsing.hashing import RowIndexes
from patients.parsing.parsed_table import ParsedTable

YES_NO = {True: "yes", False: "no", None: ""}
QUALIFIERS = ("outcome_status", "outcome_test", "outcome_date", "outcome_type")


def format_values(field: Field, values: Floats) -> list[Any]:
    """Return the cells for `values` of `field`. Numbers stay numeric, so "-" is not escaped."""
    if isinstance(field, Number):
        return [
            "" if math.isnan(value) else int(value) if value.is_integer() else value
            for value in values.tolist()
        ]
    words = np.array([*(field.words if isinstance(field, Choice) else ("no", "yes")), ""])
    return words[np.nan_to_num(values, nan=-1).astype(int)].tolist()


def format_answer_columns(answers: Answers) -> list[list[Any]]:
    """Return one column per field of `answers`, in default units. Derived values are left blank."""
    values = np.where(np.isnan(answers.entered), np.nan, answers.values)
    return [format_values(field, values[:, index]) for index, field in enumerate(answers.fields)]


def build_normalized_header(parsed_table: ParsedTable) -> list[str]:
    qualifiers = [name for name in QUALIFIERS if name in parsed_table.cells]
    return ["patient", "date", "site", *parsed_table.disease.fields.names, "outcome", *qualifiers]


def iter_normalized_rows(parsed_table: ParsedTable, rows: RowIndexes) -> Iterator[tuple[Any, ...]]:
    def get_detail(name: str, rows: RowIndexes) -> list[Any]:
        return (
            parsed_table.get_dates(name, rows)
            if name.endswith("date")
            else parsed_table.get_texts(name, rows)
        )

    for batch in parsed_table.iter_batches(rows):
        yield from zip(
            *(get_detail(name, batch.rows) for name in ("patient", "date", "site")),
            *format_answer_columns(batch.answers),
            [YES_NO[result] for result in parsed_table.get_results(batch.rows)],
            *(get_detail(name, batch.rows) for name in QUALIFIERS if name in parsed_table.cells),
            strict=True,
        )
