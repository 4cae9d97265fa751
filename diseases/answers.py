"""Patients' answers as NumPy columns. A single patient is one row."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from diseases.fields import Choice, Field, FieldSet, Number

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# NumPy compares with an array in half the time that it takes for a Python number.
YES, NO = np.array(1.0), np.array(0.0)


def replace_nan_with_zero(values: Floats) -> Floats:
    """As `np.nan_to_num` for finite `values`, which takes five times as long on one row."""
    return np.where(np.isnan(values), NO, values)


@dataclass(frozen=True)
class Answers:
    """Three (patients, fields) matrices, made by `validate_answers`. NaN is unknown.

    `entered` holds the input values and `units` the index of its unit. `values` is what models
    read: each field's stated unit, with derived answers filled in. `rejected` holds the most
    probable interpretation of each implausible value, used only for red flags.
    """

    fields: FieldSet
    entered: Floats
    units: NDArray[np.int8]
    values: Floats
    rejected: Floats | None = None
    cache: dict[object, Any] = dataclasses.field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> Floats:
        return self.values[:, self.fields.column[name]]

    def get_matrix(self, names: Sequence[str]) -> Floats:
        return self.values[:, [self.fields.column[name] for name in names]]

    def take(self, rows: Mask | NDArray[np.intp] | slice) -> Answers:
        rejected = None if self.rejected is None else self.rejected[rows]
        return Answers(
            self.fields, self.entered[rows], self.units[rows], self.values[rows], rejected
        )

    def with_values(
        self, changes: Mapping[str, float | Floats | Callable[[Answers], Floats]]
    ) -> Answers:
        """Return a copy for estimation, with `changes` made to `values` and not to `entered`."""
        values = self.values.copy()
        for name, value in changes.items():
            values[:, self.fields.column[name]] = value(self) if callable(value) else value
        return Answers(self.fields, self.entered, self.units, values)

    def drop_fields(self, names: Sequence[str]) -> Answers:
        """Return a copy in which the fields `names` are unknown."""
        is_removed = np.isin(self.fields.columns, [self.fields.column[name] for name in names])
        entered, values = (np.where(is_removed, np.nan, m) for m in (self.entered, self.values))
        return Answers(self.fields, entered, self.units, values)

    def with_rejected_values(self) -> Answers:
        """Return a copy in which each implausible value is replaced by its `rejected` entry."""
        if self.rejected is None:
            return self
        is_rejected = ~np.isnan(self.rejected)
        entered, values = (
            np.where(is_rejected, self.rejected, matrix) for matrix in (self.entered, self.values)
        )
        return Answers(self.fields, entered, np.where(is_rejected, 0, self.units), values)

    @staticmethod
    def stack(parts: Sequence[Answers]) -> Answers:
        """Return the rows of all `parts` in order."""
        matrices = zip(*((part.entered, part.units, part.values) for part in parts), strict=True)
        return Answers(parts[0].fields, *map(np.concatenate, matrices))

    def is_yes(self, name: str, *others: str) -> Mask:
        """Return the rows in which any of the named fields is yes."""
        values, columns = self.values.T, self.fields.column
        is_yes = values[columns[name]] == YES
        for other in others:
            is_yes |= values[columns[other]] == YES
        return is_yes

    def is_derived(self, name: str) -> Mask:
        """Return the mask of rows in which the field `name` was computed from other answers."""
        return np.isnan(self.entered[:, self.fields.column[name]]) & self.is_known(name)

    def is_no(self, name: str) -> Mask:
        return self[name] == NO

    def is_known(self, name: str, *others: str) -> Mask:
        """Return the rows in which any of the named fields is known."""
        unknown = np.isnan(self[name])
        for other in others:
            unknown &= np.isnan(self[other])
        return ~unknown

    def has_choice(self, name: str, word: str) -> Mask:
        field = self.fields[name]
        assert isinstance(field, Choice)
        return self[name] == field.words.index(word)

    def reaches_threshold(self, name: str, thresholds: Floats) -> Mask:
        """Return the rows in which the field `name` is at least its unit's entry in `thresholds`.

        The comparison is in the unit entered, because guidelines round each unit separately.
        """
        column = self.fields.column[name]
        return self.entered[:, column] >= thresholds[self.units[:, column]]

    def serialize_rows(self) -> list[dict[str, Any]]:
        """Return each row's entered answers in the API's form, which is also the stored form."""
        rows: list[dict[str, Any]] = [{} for _ in range(len(self))]
        columns = zip(self.fields, self.entered.T.tolist(), self.units.T.tolist(), strict=True)
        for field, values, units in columns:
            name = field.name
            serialized: dict[float, Any] = {}  # most columns hold few distinct answers
            for row, value, unit in zip(rows, values, units, strict=True):
                if math.isnan(value):
                    continue
                if unit:
                    row[name] = serialize_answer(field, value, unit)
                elif value in serialized:
                    row[name] = serialized[value]
                else:
                    row[name] = serialized[value] = serialize_answer(field, value)
        return rows

    def serialize_json_rows(self) -> list[str]:
        """Return `serialize_rows()` as JSON texts, encoding each distinct answer only once.

        Keys are ordered by length, then bytewise, which PostgreSQL's jsonb stores without sorting.
        """
        columns = []
        for name in sorted(self.fields.names, key=lambda name: (len(name), name)):
            field, column = self.fields[name], self.fields.column[name]
            values, units = self.entered[:, column], self.units[:, column]
            keys = values + 1j * units if units.any() else values
            distinct_keys, indexes = np.unique(keys, return_inverse=True)
            members = [
                "" if math.isnan(key.real) else _encode_member(field, key.real, int(key.imag))
                for key in distinct_keys.tolist()
            ]
            columns.append(np.array(members, object)[indexes].tolist())
        return [f"{{{text[1:]}}}" for text in map("".join, zip(*columns, strict=True))]


def _encode_member(field: Field, value: float, unit: int) -> str:
    """Return a comma, followed by the JSON object member of `field`'s `value` in `unit`."""
    return "," + orjson.dumps({field.name: serialize_answer(field, value, unit)}).decode()[1:-1]


Predicate = Callable[[Answers], Mask]


def trace_fields(fields: FieldSet, function: Callable[[Answers], object]) -> set[str]:
    """Return the names of the fields that `function` reads.

    Rules work on whole columns and skip nothing for unknown values, so one call reads them all.
    """
    names: set[str] = set()

    class TracingColumns(dict[str, int]):
        def __getitem__(self, name: str) -> int:
            names.add(name)
            return super().__getitem__(name)

    traced = copy(fields)
    traced.column = TracingColumns(fields.column)
    unknown = np.full((1, len(fields)), np.nan)
    function(Answers(traced, unknown, np.zeros(unknown.shape, dtype=np.int8), unknown))
    return names


def cache_per_answers[T](function: Callable[[Answers], T]) -> Callable[[Answers], T]:
    """Memoize `function` on each `Answers` instance, for values that several rules read."""

    @wraps(function)
    def get_cached(answers: Answers) -> T:
        if function not in answers.cache:
            answers.cache[function] = function(answers)
        return answers.cache[function]

    return get_cached


def serialize_answer(field: Field, value: float, unit: int = 0) -> Any:
    """Return the known `value` of `field` in the API's form. `unit` is an index into its units."""
    if isinstance(field, Number):
        number = int(value) if value.is_integer() else value
        return {"value": number, "unit": field.units[unit].name} if unit else number
    if isinstance(field, Choice):
        return field.options[int(value)].word
    return value == 1
