"""Answer validation. Form, API and file input all pass through `validate_answers`."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Answers, Floats
from diseases.definition import Disease
from diseases.fields import Field, Number, Unit
from diseases.formatting import (
    format_exact_quantity,
    format_number,
    format_range,
    format_unit,
    join_phrases,
)
from diseases.messages import mark_text as _


@dataclass(frozen=True, slots=True)
class AnswerError:
    """A validation error in one answer. `row` is zero-based, and `detail` is for the user."""

    row: int
    field: str
    code: str
    detail: str


def validate_answers(
    disease: Disease, entered_values: Floats, units: NDArray[np.int8] | None = None
) -> tuple[Answers, list[AnswerError]]:
    """Check a (patients, fields) matrix, where NaN is unknown and `units` default to the stated.

    An implausible value becomes unknown in the answers returned, so that the patient's other
    answers can still raise a red flag.
    """
    fields = disease.fields
    units = np.zeros(entered_values.shape, dtype=np.int8) if units is None else units
    cell = (fields.columns, units if units.any() else 0)
    is_invalid = (entered_values < fields.low[cell]) | (entered_values > fields.high[cell])
    is_invalid |= fields.is_integer & (entered_values > np.floor(entered_values))
    errors, rejected = [], None
    if is_invalid.any():
        rejected = np.full(entered_values.shape, np.nan)
        for row, column in np.argwhere(is_invalid).tolist():
            field = fields[column]
            value, unit_index = float(entered_values[row, column]), int(units[row, column])
            errors.append(
                AnswerError(row, field.name, *_describe_invalid_value(field, value, unit_index))
            )
            rejected[row, column] = _guess_intended_value(field, value, unit_index)
        entered_values = np.where(is_invalid, np.nan, entered_values)

    # Rounding drops conversion noise, so that 4 weeks sits on the same side of a cut as 28 days.
    values = (entered_values * fields.factor[cell] + fields.offset[cell]).round(9)
    answers = Answers(fields, entered_values, units, values, rejected)
    for derive in disease.derivations:
        derive(answers)
    for contradiction in disease.contradictions:
        errors += [
            AnswerError(row, contradiction.field, "contradiction", contradiction.detail)
            for row in contradiction.when(answers).nonzero()[0].tolist()
        ]
    return answers, errors


def _describe_invalid_value(field: Field, value: float, unit_index: int) -> tuple[str, str]:
    if not isinstance(field, Number):
        detail = _("{value} is not one of this field's answers.", value=format_number(value))
        return "invalid_choice", detail
    unit = field.units[unit_index]
    limits = _format_limits(unit)
    if unit.is_plausible(value):
        # Translators: {range} is a range such as "0 to 3".
        return "not_whole", _("Enter a whole number from {range}.", range=limits)
    quantity = format_exact_quantity(value, unit.name)
    plausible_units = [
        format_unit(other.name) for other in field.units if other.is_plausible(value)
    ]
    if value > 0 and plausible_units:
        # Translators: {range} is a range such as "20 to 2000 mg/dL".
        return "wrong_unit", _(
            "{quantity} is not plausible, but would be in {units}. Change the unit, or enter "
            "{range}.",
            quantity=quantity,
            units=join_phrases(plausible_units, "or"),
            range=limits,
        )
    # Translators: {range} is a range such as "0 to 120 years".
    return "out_of_range", _(
        "{quantity} is not plausible. Enter {range}, or leave it unknown.",
        quantity=quantity,
        range=limits,
    )


def _guess_intended_value(field: Field, value: float, unit_index: int) -> float:
    """Return `value` in the stated unit, read in the first unit that makes it plausible.

    If no unit does, a positive value is read as given, since it may be a true extreme.
    """
    if not isinstance(field, Number) or value <= 0:
        return np.nan
    unit = next((unit for unit in field.units if unit.is_plausible(value)), field.units[unit_index])
    return value * unit.factor + unit.offset


@lru_cache
def _format_limits(unit: Unit) -> str:
    return format_range(format_number(unit.low), format_exact_quantity(unit.high, unit.name))
