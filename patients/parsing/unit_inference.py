"""Deciding the unit of the numbers in a column that do not state one."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Floats, Mask
from diseases.fields import Number
from patients.parsing.cells import ParsedColumn
from patients.parsing.headings import HeadingMatch, MatchRank
from patients.parsing.mapping import MappingDecisions
from patients.parsing.typical_values import (
    CONVENTIONAL_CODES,
    compute_median,
    compute_unit_distance,
    is_credible,
    is_plausible,
)
from patients.parsing.units import FEET, FEET_AND_INCHES, find_heading_unit, get_file_units

# Pounds and inches can pass for kilograms and centimetres, but not at most patients' sizes.
MAX_MEDIAN = {"weight": 105}
MIN_MEDIAN = {"height": 100, "waist": 60}
MAX_CRP_MG_DL = 35  # a column that stays below this could be in either unit
MAX_SAVED_UNIT_DISTANCE = 0.4  # beyond the likeliest unit's, as a log ratio
UNIT_LABELS = {
    FEET: "Decimal feet: 5.5 is 5 ft 6 in",
    FEET_AND_INCHES: "Feet.inches: 5.7 is 5 ft 7 in",
}


class UnitInference:
    """Infers the unit of the values of `cells` that `is_unitless` marks.

    Unit indexes refer to `get_file_units(field)`.
    """

    def __init__(
        self, field: Number, cells: ParsedColumn, is_unitless: Mask, match: HeadingMatch | None
    ) -> None:
        self.field, self.cells, self.is_unitless, self.match = field, cells, is_unitless, match
        self.units, self.heading = get_file_units(field), cells.column.heading
        is_matched = match is not None and match.unit is not None
        self.stated_index = (
            match.unit if match and is_matched else find_heading_unit(self.heading, field)
        )
        self.implied_unit: str | None = None  # by a caption or by the other columns

    @cached_property
    def _value_counts(self) -> tuple[Floats, NDArray[np.intp]]:
        """The unitless values and counts, without possible missing codes if others remain."""
        selected = self.is_unitless & ~np.isnan(self.cells.values)
        is_code = np.isin(self.cells.values, CONVENTIONAL_CODES)
        for excluded in (is_code & (self.cells.values > 100), is_code):
            if (selected & ~excluded).any():
                selected &= ~excluded
        return self.cells.values[selected], self.cells.column.counts[selected]

    @cached_property
    def _plausible_indexes(self) -> list[int]:
        """The units in which most values are plausible."""
        values, counts = self._value_counts
        return [
            index
            for index, unit in enumerate(self.units)
            if 2 * counts[is_plausible(unit, values)].sum() > counts.sum()
        ]

    @cached_property
    def _candidate_indexes(self) -> list[int]:
        """The indexes of the field's own plausible units, or else of the converted units."""
        own = [index for index in self._plausible_indexes if index < len(self.field.units)]
        if not own:
            return self._plausible_indexes if self._value_counts[1].sum() > 1 else []
        # Concentrations in g/L overlap the lowest plausible values in mmol/L.
        closest = min(self._plausible_indexes, key=self._compute_distance)
        return [*own, closest] if self.units[closest].name == "g/L" else own

    def _compute_distance(self, unit_index: int) -> float:
        return compute_unit_distance(
            self.field, self.units[unit_index], compute_median(*self._value_counts)
        )

    def get_likeliest_index(self) -> int:
        index = self.stated_index or 0
        if self.stated_index not in self._plausible_indexes and self._candidate_indexes:
            index = min(self._candidate_indexes, key=self._compute_distance)
        return index + (self.units[index].name == FEET)  # `FEET_AND_INCHES`, the commoner habit

    def convert_rows(self, decisions: MappingDecisions) -> Floats:
        """Return each row's value in the default unit, or NaN where its unit is ambiguous."""
        names = [unit.name for unit in self.units]
        answer = decisions.get_answer(f"unit:{self.field.name}")
        index = names.index(answer) if answer in names else self.stated_index or 0
        factors = np.array([unit.factor for unit in self.units])
        values = self.cells.values * factors[np.where(self.is_unitless, index, self.cells.units)]
        if answer not in names and len(self._value_counts[0]) and self._is_doubtful(set()):
            values[self.is_unitless] = np.nan
        return values[self.cells.column.codes]

    def _get_written_indexes(self) -> set[int]:
        return set(self.cells.units[~self.is_unitless & ~np.isnan(self.cells.values)].tolist())

    def get_evident_units(self) -> set[str]:
        """Return the names of the units, other than the stated unit, that this column uses."""
        indexes = {*self._get_written_indexes(), self.get_likeliest_index()} - {0}
        return {self.units[index].name for index in indexes}

    def _is_doubtful(self, units_in_use: set[str]) -> bool:
        candidates = self._candidate_indexes
        values, counts = self._value_counts
        row_counts = [counts[is_plausible(unit, values)].sum() for unit in self.units]
        # Another unit explains clearly more rows. A few implausible cells are only bad cells.
        threshold = row_counts[self.stated_index or 0] + 0.05 * counts.sum()
        if any(row_counts[index] > threshold for index in candidates):
            return True
        if self.stated_index is not None:
            is_decimal_feet = self.units[self.stated_index].name == FEET and (values % 1).any()
            is_letter = self.heading.casefold().rstrip(")").endswith((" m", "(m", "_m"))
            return bool(
                is_decimal_feet
                or (is_letter and self.stated_index >= len(self.field.units))
                or (candidates and self.stated_index not in self._plausible_indexes)
            )
        if candidates in ([], [0]) or 0 not in candidates:
            return candidates not in ([], [0])
        # Only the field's exact name implies its default unit. "Duration" could be in any.
        implies_default_unit = self.match is not None and self.match.rank is MatchRank.NAME
        high_count = counts[values > MAX_MEDIAN.get(self.field.name, np.inf)].sum()
        low_count = counts[values < MIN_MEDIAN.get(self.field.name, -np.inf)].sum()
        return bool(
            not implies_default_unit
            or not self._get_written_indexes().isdisjoint(candidates[1:])
            or (self.field.name == "weight" and "lb" in units_in_use)
            or (self.field.name == "crp" and self.heading != "crp" and values.max() < MAX_CRP_MG_DL)
            or high_count > max(2, counts.sum() / 2)
            or low_count > counts.sum() / 2
        )

    def _contradicts_unit(self, unit_index: int) -> bool:
        """Return whether the values rule out the saved unit at `unit_index`."""
        if not self._plausible_indexes:
            return False
        excess = self._compute_distance(unit_index) - self._compute_distance(
            self.get_likeliest_index()
        )
        return unit_index not in self._plausible_indexes or excess > MAX_SAVED_UNIT_DISTANCE

    def resolve_units(self, decisions: MappingDecisions, units_in_use: set[str]) -> None:
        """Set `cells.units` of the unitless values, or mark them as pending a question."""
        cells, name = self.cells, f"unit:{self.field.name}"
        selected = np.flatnonzero(self.is_unitless & ~np.isnan(cells.values))
        if not len(selected):
            return
        names, values = [unit.name for unit in self.units], self._value_counts[0]
        implied_unit = self.implied_unit if self.stated_index is None else None
        is_doubtful = self._is_doubtful(units_in_use) or implied_unit is not None
        if (saved := decisions.saved.get(name)) in names and self._contradicts_unit(
            names.index(saved)
        ):
            decisions.discard_saved_answers(name)
            is_doubtful |= names.index(saved) in self._plausible_indexes
        likeliest = self.get_likeliest_index()
        suggestion = "lb" if "lb" in units_in_use.intersection(names) else names[likeliest]
        answer = decisions.resolve(
            name,
            f"Which unit is the column “{self.heading}” in? Its values run from {values.min():g} "
            f"to {values.max():g}.",
            (
                unit_name
                for index, unit_name in enumerate(names)
                if index < len(self.field.units)
                or index in (self.stated_index, *self._candidate_indexes)
                or (unit_name == saved and index in self._plausible_indexes)
                or unit_name in (implied_unit, decisions.get_answer(name))
            ),
            None if is_doubtful else names[self.stated_index or 0],
            column=self.heading,
            suggestion=implied_unit or suggestion,
            samples=cells.column.get_samples(),
            labels={unit: text for unit, text in UNIT_LABELS.items() if unit in names},
        )
        if answer is None:
            cells.values[selected] = np.nan
            cells.pending_questions |= dict.fromkeys(selected.tolist(), name)
            return
        cells.units[selected] = names.index(answer)
        self._reject_ambiguous_values(selected, names.index(answer), units_in_use)

    def _reject_ambiguous_values(
        self, selected_rows: NDArray[np.intp], unit_index: int, units_in_use: set[str]
    ) -> None:
        """Mark `selected_rows` as invalid if they are plausible in two units that the file uses.

        For example, among glucose values of 162 and 5.4, 24.5 is either very low or very high.
        """
        values, unit = self.cells.values[selected_rows], self.units[unit_index]
        for other_index, other in enumerate(self.field.units):
            if other_index == unit_index or other_index in self._plausible_indexes:
                continue
            suits_unit, suits_other = (
                is_plausible(unit, values),
                is_credible(self.field, other, values),
            )
            is_used_elsewhere = self.stated_index is None and other.name in units_in_use
            if is_used_elsewhere or (suits_other & ~suits_unit).any():
                ambiguous = selected_rows[suits_unit & suits_other]
                self.cells.values[ambiguous] = np.nan
                remedy = (
                    f"This file has values in both {unit.name} and {other.name}, and this one "
                    "could be either. Write its unit in the cell."
                )
                self.cells.errors |= dict.fromkeys(ambiguous.tolist(), ("ambiguous_unit", remedy))
