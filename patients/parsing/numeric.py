"""Parsing numeric columns: decimal marks, units, detection limits and missing-value codes."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from diseases.answers import Mask
from diseases.fields import Number, Unit
from patients.parsing.body_size import BODY_SIZE_FIELDS, find_implied_units
from patients.parsing.cells import (
    MISSING_CODES,
    SEVERAL_VALUES_ERROR,
    VALUE_SEPARATOR,
    ParsedColumn,
    is_missing,
    normalize_digits,
    resolve_missing_markers,
)
from patients.parsing.headings import HeadingMatch
from patients.parsing.mapping import ERROR, UNKNOWN, MappingDecisions
from patients.parsing.quantities import LIMIT, METER_LIMITS, QUANTITY, parse_compound, remove_flags
from patients.parsing.table import TextColumn
from patients.parsing.typical_values import find_missing_codes
from patients.parsing.unit_inference import UnitInference
from patients.parsing.units import (
    DAYS_PER_UNIT,
    FEET,
    FEET_AND_INCHES,
    find_caption_unit,
    get_file_units,
    get_unit_indexes,
)
from patients.parsing.words import make_key

AS_WRITTEN, AT_LIMIT = "as_written", "at_limit"
AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be 1234 or 1.234
THOUSANDS_PATTERNS = {
    ".": re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?\d{1,3}(\.\d{3})+(,\d*)?"),
}
DATE_PATTERN = re.compile(
    r"\d{1,2}[-./ ]+[^\W\d]{3,9}\.?([-./ ]+\d{2,4})?|[^\W\d]{3,9}[-./ ]+\d{1,4}"
    r"|\d{4}-\d\d-\d\d([T ].*)?|\d{1,2}[./-]\d{1,2}[./-]\d{2,4}"
)
IMPERIAL_LENGTHS = {"in", FEET, FEET_AND_INCHES}
CONVERTED_DECIMALS = 2
# Rapid tests report only the side of a guideline's threshold, so "<200" must stay below 200.
LIMIT_STEPS = {"cd4": 1, "crp": 0.01}


def infer_decimal_mark(columns: Iterable[TextColumn]) -> str | None:
    """Return the decimal mark of the unambiguous numbers in `columns`, or None if they disagree."""
    marks: set[str] = set()
    for column in columns:
        for text, _ in column.count_values(2000):
            quantity = QUANTITY.fullmatch(text)
            if quantity and not AMBIGUOUS_NUMBER.fullmatch(number := quantity["number"]):
                marks.update(
                    mark for mark in re.findall("[.,]", number)[-1:] if number.count(mark) == 1
                )
    return marks.pop() if len(marks) == 1 else None


def parse_numeric_columns(
    columns: Mapping[Number, tuple[TextColumn, HeadingMatch | None]],
    decisions: MappingDecisions,
    captions: list[str],
    *,
    is_recoded: bool,
) -> dict[str, ParsedColumn]:
    """Return the parsed `columns`, each of which is given with its heading match.

    The columns are parsed together, because each is evidence of the others' units and codes, as are
    `captions`. If `is_recoded` is set, an out-of-range count may be a missing-value code.
    """
    mark = infer_decimal_mark(column for column, _ in columns.values())
    parsers = [
        NumericParser(field, column, match, decisions, mark)
        for field, (column, match) in columns.items()
    ]
    for parser in parsers:
        parser.parse_cells(is_recoded=is_recoded)
    units_in_use = {name for parser in parsers for name in parser.inference.get_evident_units()}
    if units_in_use & IMPERIAL_LENGTHS:
        units_in_use.add("lb")
    implied_units = find_implied_units(
        {
            parser.field.name: parser.inference.convert_rows(decisions)
            for parser in parsers
            if parser.field.name in BODY_SIZE_FIELDS
        }
    )
    for parser in parsers:
        caption_unit = find_caption_unit(captions, parser.field, parser.column.heading)
        parser.inference.implied_unit = caption_unit or implied_units.get(parser.field.name)
    codes = {parser: parser.find_missing_codes() for parser in parsers}
    has_codes = any(any(column_codes.values()) for column_codes in codes.values())
    for parser in parsers:
        parser.resolve_missing_codes(
            [code for code, is_suspect in codes[parser].items() if is_suspect or has_codes]
        )
        parser.resolve_unit(units_in_use)
    return {parser.field.name: parser.cells for parser in parsers}


class NumericParser:
    """Parses `column` as values of `field`.

    Until `resolve_unit` returns, `cells.units` are indexes into `get_file_units(field)`.
    """

    def __init__(
        self,
        field: Number,
        column: TextColumn,
        match: HeadingMatch | None,
        decisions: MappingDecisions,
        mark: str | None,
    ) -> None:
        self.field, self.column, self.decisions, self.mark = field, column, decisions, mark
        self.cells = ParsedColumn.create_empty(column)
        self.units, self.unit_indexes = get_file_units(field), get_unit_indexes(field)
        self.is_unitless: Mask = np.zeros(
            len(column.texts), bool
        )  # numbers with no unit of their own
        self.inference = UnitInference(field, self.cells, self.is_unitless, match)

    def parse_cells(self, *, is_recoded: bool) -> None:
        missing_markers = resolve_missing_markers(
            self.decisions, self.field.name, self.column.heading
        )
        marker_numbers = np.array(
            [_parse_float(marker.replace(",", ".")) for marker in missing_markers], float
        )
        meter_limits = METER_LIMITS if self.field.name.endswith("_glucose") else {}
        limits = []
        for index, text in enumerate(self.column.texts.tolist()):
            if not self.column.counts[index]:
                continue
            if is_missing(text) or text.casefold() in missing_markers or text.casefold() == "none":
                self.cells.count_unknown_rows(index)
            elif limit := LIMIT.fullmatch(text):
                self._parse_cell(index, limit[1])
                sign = 0 if "=" in text else {"<": -1, ">": 1}.get(text[0], 0)
                step = sign * LIMIT_STEPS.get(self.field.name, 0)
                self.cells.values[index] = round(self.cells.values[index] + step, 9)
                limits.append(index)
            elif meter_limit := meter_limits.get(text.casefold()):
                self._parse_cell(index, meter_limit)
                limits.append(index)
            else:
                self._parse_cell(index, normalize_digits(text))
        self._resolve_limits([index for index in limits if index not in self.cells.errors])
        for index in np.flatnonzero(np.isin(self.cells.values, marker_numbers)).tolist():
            self.cells.values[index] = np.nan
            self.cells.count_unknown_rows(index)
        defaults: dict[float, str | None] = dict.fromkeys(MISSING_CODES, UNKNOWN)
        if self.field.zero_is_unknown:
            defaults[0] = UNKNOWN
        if self.field.is_integer and self.field.unit.high < 9:
            out_of_range = range(int(self.field.unit.high) + 1, 10)
            defaults |= dict.fromkeys(out_of_range, None if is_recoded else AS_WRITTEN)
        self._resolve_sentinels(defaults)

    def _parse_cell(self, value_index: int, text: str) -> None:
        if self._parse_quantity(value_index, text):
            return
        if compound := parse_compound(text, self.field):
            self.cells.values[value_index], self.cells.units[value_index] = compound
        elif self.field.unit.name in DAYS_PER_UNIT or not self._parse_quantity(
            value_index, remove_flags(text)
        ):
            self.cells.errors[value_index] = self._describe_error(text)

    def _parse_quantity(self, index: int, text: str) -> bool:
        """Read a number with an optional unit. Return whether `text` is one."""
        quantity = QUANTITY.fullmatch(text)
        unit = (
            self.unit_indexes.get(make_key(quantity["unit"]))
            if quantity and quantity["unit"]
            else None
        )
        if not quantity or (unit is None and quantity["unit"]):
            return False
        number = re.sub("[ '’]", "", quantity["number"]).replace("−", "-").replace("–", "-")
        mark = self._resolve_decimal_mark(number)
        if mark is None:
            self.cells.pending_questions[index] = "decimal_mark"
            return True
        if THOUSANDS_PATTERNS[mark].fullmatch(number):
            number = number.replace("," if mark == "." else ".", "")
        if (value := _parse_float(number.replace(mark, "."))) is None:
            return False
        self.cells.values[index], self.cells.units[index] = value, unit or 0
        self.is_unitless[index] = unit is None
        return True

    def _resolve_decimal_mark(self, number: str) -> str | None:
        if not AMBIGUOUS_NUMBER.fullmatch(number):
            return "," if number.rfind(",") > number.rfind(".") else "."
        separator = number[-4]
        if abs(int(number.replace(separator, ""))) > max(
            unit.high for unit in self._get_possible_units()
        ):
            return separator
        answer = self.decisions.resolve(
            "decimal_mark",
            f"Is the decimal mark a point or a comma? “{number}” in the column "
            f"“{self.column.heading}” can be read either way.",
            ("point", "comma"),
            {".": "point", ",": "comma"}.get(self.mark or ""),
            samples=self.column.get_samples(),
        )
        return {"point": ".", "comma": ","}.get(answer or "")

    def _get_possible_units(self) -> tuple[Unit, ...]:
        stated = self.inference.stated_index
        return self.field.units if stated is None else (*self.field.units, self.units[stated])

    def _describe_error(self, text: str) -> tuple[str, str]:
        if VALUE_SEPARATOR in text:
            return SEVERAL_VALUES_ERROR
        if DATE_PATTERN.fullmatch(text) and not re.fullmatch(r"\d+ [^\W\d]+", text):
            return "date_for_number", (
                "A spreadsheet has turned this number into a date, as it does with 2.3. Export "
                "the file again from its source, with the column formatted as text or as a number."
            )
        if (quantity := QUANTITY.fullmatch(text)) and quantity["unit"] and self.field.unit.name:
            names = " or ".join(unit.name for unit in self.field.units)
            return "unknown_unit", f"Give a number in {names}, or clear the cell."
        return "invalid_type", "This is not a number. Correct it, or clear it if it is unknown."

    def _resolve_limits(self, indexes: list[int]) -> None:
        """Resolve the cells at `indexes`, which hold a detection limit such as ">500".

        These are the most abnormal results, so rejecting their rows by default would bias the data.
        """
        if not indexes:
            return
        name, heading = f"limits:{self.field.name}", self.column.heading
        answer = self.decisions.resolve(
            name,
            f"The column “{heading}” has limits, such as {self.column.texts[indexes[0]]}, in place "
            "of measurements. How should they be read?",
            (AT_LIMIT, UNKNOWN, ERROR),
            column=heading,
            rows=int(self.column.counts[indexes].sum()),
            suggestion=AT_LIMIT,
            samples=self.column.texts[indexes].tolist(),
        )
        if answer is None:
            # The number stays meanwhile, so that a glucose of >500 still raises its red flag.
            self.cells.pending_questions |= dict.fromkeys(indexes, name)
        elif answer != AT_LIMIT:
            self.cells.values[indexes] = np.nan
            for index in indexes:
                if answer == UNKNOWN:
                    self.cells.count_unknown_rows(index)
                else:
                    remedy = "A limit is not a measurement. Give a number, or clear the cell."
                    self.cells.errors[index] = ("invalid_type", remedy)

    def find_missing_codes(self) -> dict[float, bool]:
        known = ~np.isnan(self.cells.values)
        unit = self.units[self.inference.get_likeliest_index()]
        values, counts = self.cells.values[known], self.column.counts[known]
        return find_missing_codes(self.field, unit, values, counts)

    def resolve_missing_codes(self, suspected_codes: list[float]) -> None:
        """Ask about `suspected_codes`, and apply the answers given for any others."""
        prefix = f"code:{self.field.name}:"
        names = (
            self.decisions.supplied_answers | self.decisions.saved
        ).keys() - self.decisions.recorded.keys()
        answered = (
            _parse_float(name.removeprefix(prefix)) for name in names if name.startswith(prefix)
        )
        self._resolve_sentinels(dict.fromkeys([*suspected_codes, *filter(None, answered)]))

    def _resolve_sentinels(self, defaults: Mapping[float, str | None]) -> None:
        """Resolve whether each number in `defaults` is a missing-value sentinel."""
        values, heading = self.cells.values, self.column.heading
        for number, default in defaults.items():
            indexes = np.flatnonzero(values == number).tolist()
            if not indexes:
                continue
            name = f"code:{self.field.name}:{number:g}"
            answer = self.decisions.resolve(
                name,
                f"Does {number:g} stand for “unknown” in the column “{heading}”?",
                (UNKNOWN, AS_WRITTEN),
                default,
                column=heading,
                rows=int(self.column.counts[indexes].sum()),
                suggestion=UNKNOWN,
                samples=self.column.get_samples(),
                group="Numbers that may stand for unknown",
            )
            if answer is None:
                self.cells.pending_questions |= dict.fromkeys(indexes, name)
                # A glucose of 888 may be real, so it still raises its red flag meanwhile.
                if not self.units[self.inference.get_likeliest_index()].is_plausible(number):
                    values[indexes] = np.nan
            elif answer == UNKNOWN:
                values[indexes] = np.nan
                for index in indexes:
                    self.cells.count_unknown_rows(index)

    def resolve_unit(self, units_in_use: set[str]) -> None:
        """Assign each unitless number its unit, and convert units that the field itself lacks."""
        if len(self.units) < 2:
            return
        self.inference.resolve_units(self.decisions, units_in_use)
        cells = self.cells
        known = ~np.isnan(cells.values)
        for index in np.unique(cells.units[known & (cells.units > 0)]).tolist():
            unit, selected = self.units[index], known & (cells.units == index)
            cells.converted_rows[unit.name] = int(self.column.counts[selected].sum())
            if unit.name == FEET_AND_INCHES:
                self._parse_feet_and_inches(np.flatnonzero(selected).tolist())
            elif index >= len(self.field.units):
                cells.values[selected] = (cells.values[selected] * unit.factor).round(
                    CONVERTED_DECIMALS
                )
        cells.units[cells.units >= len(self.field.units)] = 0

    def _parse_feet_and_inches(self, indexes: list[int]) -> None:
        has_two_digits = any(re.search(r"[.,]10", self.column.texts[index]) for index in indexes)
        for index in indexes:
            text = re.sub("[.,]", " ft ", str(self.column.texts[index]))
            compound = parse_compound(text if " " in text else f"{text} ft 0", self.field)
            # A spreadsheet shortens 5.10 to 5.1.
            if compound and (has_two_digits or not text.endswith(" 1")):
                inches, unit_index = compound
                self.cells.values[index] = round(inches * self.units[unit_index].factor, 9)
            else:
                self.cells.values[index] = np.nan
                self.cells.errors[index] = ("ambiguous_unit", "Write feet and inches as 5'10\".")


def _parse_float(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    if abs(value) < 1e-70:  # -0, and the 5.4e-79 that pandas makes of a zero from SAS
        return 0.0
    return value if abs(value) < 1e300 else None
