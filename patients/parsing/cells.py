"""Parsed values of a column, stored once per distinct cell text, and missing-value markers."""

import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Floats, Mask
from diseases.fields import Field, Number
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextColumn

MISSING_MARKERS = {
    *("", "na", "n/a", "n.a.", "n.a", "#n/a", "<na>", "nan", "nat", "null", "(null)", "\\n", "?"),
    *(".", "-", "--", "---", "–", "—", "unknown", "unk", "not known", "missing", "no info"),
    *("(blank)", "blank", "no data", "#null!"),
    *("not done", "not tested", "not recorded", "not measured", "not available", "not asked"),
    *("not applicable", "not stated", "don't know", "dont know", "refused", "declined", "pending"),
    *("not performed", "test not performed", "tnp", "qns", "hemolyzed", "haemolysed"),
    *(f".{letter}" for letter in ascii_lowercase),  # Stata's extended missing values
}
MISSING_CODES = (-9, -99, -999, -9999)  # never a valid measurement or code
VALUE_SEPARATOR = " | "  # joins the values of a merged cell whose sources disagree
SEVERAL_VALUES_ERROR = (
    "several_values",
    "This visit has more than one value. Keep the correct one.",
)
ARABIC_MARKS = str.maketrans({"\u066b": ".", "\u066c": None})


def normalize_digits(text: str) -> str:
    """Return `text` in NFKC, with the digits and decimal mark of any script in ASCII."""
    if text.isascii():
        return text
    normalized = unicodedata.normalize("NFKC", text).translate(ARABIC_MARKS)
    return "".join(str(unicodedata.decimal(character, character)) for character in normalized)


def is_missing(text: str) -> bool:
    return text.casefold().replace("_", " ") in MISSING_MARKERS


@dataclass(eq=False)
class ParsedColumn:
    """The parsed values of `column`.

    Arrays and dictionary keys are indexed like `column.texts`. An invalid or pending value is NaN.
    """

    column: TextColumn
    values: Floats
    units: NDArray[np.int8]
    errors: dict[int, tuple[str, str]] = field(default_factory=dict)  # code and remedy
    pending_questions: dict[int, str] = field(default_factory=dict)  # question id
    unknown_counts: dict[str, int] = field(default_factory=dict)  # row count by text
    converted_rows: dict[str, int] = field(default_factory=dict)  # by the unit's name

    @classmethod
    def create_empty(cls, column: TextColumn) -> ParsedColumn:
        size = len(column.texts)
        return cls(column, np.full(size, np.nan), np.zeros(size, np.int8))

    @cached_property
    def has_error(self) -> Mask:
        mask = np.zeros(len(self.values), bool)
        mask[list(self.errors)] = True
        return mask

    def get_row_values(self) -> Floats:
        return self.values[self.column.codes]

    def count_unknown_rows(self, value_index: int) -> None:
        """Add the rows of the distinct value at `value_index` to `unknown_counts`."""
        text, row_count = str(self.column.texts[value_index]), int(self.column.counts[value_index])
        if text and row_count:
            self.unknown_counts[text] = self.unknown_counts.get(text, 0) + row_count


def convert_to_default_unit(cells: ParsedColumn, field: Field) -> Floats:
    """Return `cells.values` in the default unit of `field`, with NaN where implausible."""
    if not isinstance(field, Number):
        return cells.values
    low, high, factor, offset = np.array(
        [(unit.low, unit.high, unit.factor, unit.offset) for unit in field.units]
    )[cells.units].T
    is_plausible = (cells.values >= low) & (cells.values <= high)
    return np.where(is_plausible, cells.values * factor + offset, np.nan)


def resolve_missing_markers(
    decisions: MappingDecisions, target: str = "", heading: str = ""
) -> set[str]:
    """Return the user-defined missing-value markers, both file-wide and for `target`."""
    marker_list = decisions.resolve(
        "missing", "Other ways that any column writes “unknown”", (), ""
    )
    if target:
        text = f"Other ways that “{heading}” writes “unknown”"
        marker_list = (
            f"{marker_list};{decisions.resolve(f'missing:{target}', text, (), '', column=heading)}"
        )
    return {marker.strip().casefold() for marker in (marker_list or "").split(";")} - {""}
