"""Converts a rule's predicate to a JSON expression, which static/js/red_flags.js evaluates.

The predicate runs once on symbolic answers that record each operation. An operation with no JSON
form raises an exception, so a predicate is never converted in part.

| Expression                       | Holds when                                                    |
|----------------------------------|---------------------------------------------------------------|
| `["and", ...]`, `["or", ...]`    | All, or any, of the operands hold                             |
| `["not", operand]`               | The operand does not hold                                     |
| `["known", name]`                | The field has an answer                                       |
| `["==", name, value]`, `<`, `>=` | Its value compares so, in the stated unit. Unknown never does |
| `["reaches", name, thresholds]`  | Its entered value is at least the threshold of its unit       |
"""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, cast

from diseases.answers import Answers, Floats, Predicate
from diseases.fields import FieldSet

type Expression = tuple[Any, ...]


@dataclass(frozen=True)
class _SymbolicMask:
    expression: Expression

    def __and__(self, other: _SymbolicMask) -> _SymbolicMask:
        return self._combine_operands("and", other)

    def __or__(self, other: _SymbolicMask) -> _SymbolicMask:
        return self._combine_operands("or", other)

    def __invert__(self) -> _SymbolicMask:
        return _SymbolicMask(("not", self.expression))

    def __bool__(self) -> bool:
        raise TypeError("A traced predicate must combine masks with `&`, `|` and `~` only.")

    def _combine_operands(self, operator: str, other: _SymbolicMask) -> _SymbolicMask:
        operands = self.expression[1:] if self.expression[0] == operator else (self.expression,)
        return _SymbolicMask((operator, *operands, other.expression))


@dataclass(frozen=True, eq=False)
class _SymbolicColumn:
    name: str

    def __eq__(self, value: Any) -> Any:
        return _SymbolicMask(("==", self.name, float(value)))

    def __lt__(self, value: float) -> _SymbolicMask:
        return _SymbolicMask(("<", self.name, float(value)))

    def __ge__(self, value: float) -> _SymbolicMask:
        return _SymbolicMask((">=", self.name, float(value)))


class _SymbolicAnswers:
    """The part of the interface of `Answers` that has a JSON form."""

    def __init__(self, fields: FieldSet) -> None:
        self.fields = fields
        self.cache: dict[object, Any] = {}

    def __getitem__(self, name: str) -> _SymbolicColumn:
        return _SymbolicColumn(name)

    def is_yes(self, *names: str) -> _SymbolicMask:
        return reduce(or_, (self[name] == 1 for name in names))

    def is_known(self, *names: str) -> _SymbolicMask:
        return _SymbolicMask(("or", *(("known", name) for name in names)))

    def reaches_threshold(self, name: str, thresholds: Floats) -> _SymbolicMask:
        return _SymbolicMask(("reaches", name, tuple(thresholds.tolist())))


def trace_expression(fields: FieldSet, predicate: Predicate) -> Expression:
    """Return the expression that `predicate` computes from the answers to `fields`."""
    mask = predicate(cast(Answers, _SymbolicAnswers(fields)))
    return cast(_SymbolicMask, mask).expression
