"""The field types from which a disease definition is built."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

import numpy as np

from diseases.messages import Message
from diseases.messages import mark_text as _

Direction = Literal[-1, 0, 1]


class FieldUse(Enum):
    """Which consumers read a field: the starter, a local model, or guidelines alone."""

    STARTER = auto()  # the starter model, and any model that a hospital trains
    LOCAL = auto()  # only a model that a hospital trains on data that has it
    GUIDELINE = auto()  # guideline rules alone: never a predictor


@dataclass(frozen=True)
class Unit:
    """A unit of measurement, with its plausible range and its conversion to the stated unit."""

    name: str
    low: float
    high: float
    factor: float = 1.0
    offset: float = 0.0
    ucum: str = ""
    synonyms: tuple[str, ...] = ()

    def is_plausible(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Option:
    """An option of a `Choice`. `phrase` is its text in a rule; `code` is its number in files."""

    word: str
    label: str
    phrase: str = ""
    code: int | None = None
    synonyms: tuple[str, ...] = ()


class DisplayCondition(NamedTuple):
    """A comparison with another answer, in the API's form. `!=` and `not <` hold for unknown."""

    field: str
    op: Literal["==", "!=", "<", ">=", "not <"]
    value: bool | str | float


@dataclass(frozen=True)
class BaseField:
    """Attributes common to all field types.

    `test` is the key of the diagnostic test that yields it, and `derives` names a field that is
    computed from it. A form shows it when every condition in `shown_when` holds, with the first of
    `conditional_hints` whose condition holds in place of `hint`. A `confidential` answer could
    reveal HIV status, and is never printed on a patient's handout.
    """

    name: str
    label: str
    _: KW_ONLY
    use: FieldUse = FieldUse.LOCAL
    hint: str = ""
    test: str = ""
    derives: str = ""
    confidential: bool = False
    is_custom: bool = False  # defined by the site
    is_retired: bool = False  # stored answers stay valid, but forms and new models omit it
    shown_when: tuple[DisplayCondition, ...] = ()
    conditional_hints: tuple[tuple[DisplayCondition, str], ...] = ()
    synonyms: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class YesNo(BaseField):
    """A boolean field, stored as 1 or 0. `direction` 1 means that yes never lowers the risk."""

    direction: Direction = 1
    if_yes: str = ""
    if_no: str = ""

    def format_phrase(self, answer: bool) -> str:
        noun = lowercase_label(self.label)
        if answer:
            return self.if_yes or noun
        # Translators: in a rule. {finding} is any yes/no question's label, of any gender or
        # initial letter, so a form such as "{finding}: no" is safest.
        return self.if_no or _("no {finding}", finding=noun)

    def is_abnormal(self, value: float) -> bool:
        return value == 1 and self.direction > 0


@dataclass(frozen=True, kw_only=True)
class Choice(BaseField):
    """A categorical field, stored as an option index. Chains in `order` ascend in risk."""

    options: tuple[Option, ...]
    order: tuple[tuple[str, ...], ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(option.word for option in self.options)

    def format_phrase(self, index: int) -> str:
        option = self.options[index]
        return option.phrase or _(
            "{question}: {answer}",
            question=lowercase_label(self.label),
            answer=lowercase_label(option.label),
        )

    def is_abnormal(self, value: float) -> bool:
        return any(self.options[int(value)].word in chain[1:] for chain in self.order)


@dataclass(frozen=True, kw_only=True)
class Number(BaseField):
    """A numeric field, stored in `units[0]`, the stated unit. `cuts` are clinical thresholds."""

    units: tuple[Unit, ...]
    direction: Direction = 1
    is_integer: bool = False
    zero_is_unknown: bool = False  # in files, where registers write 0 for "not measured"
    cuts: tuple[float, ...] = ()
    normal_range: tuple[float, float] = (-math.inf, math.inf)  # inclusive, in the stated unit

    @property
    def unit(self) -> Unit:
        return self.units[0]

    def is_abnormal(self, value: float) -> bool:
        return not self.normal_range[0] <= value <= self.normal_range[1]


Field = YesNo | Choice | Number


@dataclass(frozen=True)
class Section:
    """Fields that the form shows together. A folded section is initially collapsed."""

    title: str
    fields: tuple[Field, ...]
    folded: bool = False
    hint: str = ""


class FieldSet:
    """A disease's fields in column order, with their limits as (field, unit) lookup tables."""

    def __init__(self, sections: tuple[Section, ...]) -> None:
        self._fields = tuple(field for section in sections for field in section.fields)
        self.names = tuple(field.name for field in self._fields)
        self.column = {name: column for column, name in enumerate(self.names)}
        self.columns = np.arange(len(self._fields))
        self.is_integer = np.array(
            [not isinstance(f, Number) or f.is_integer for f in self._fields]
        )
        unit_lists = [_list_units(field) for field in self._fields]
        width = max(map(len, unit_lists))
        padded = [units + units[:1] * (width - len(units)) for units in unit_lists]
        self.low, self.high, self.factor, self.offset = (
            np.array(
                [[getattr(unit, attribute) for unit in units] for units in padded], dtype=float
            )
            for attribute in ("low", "high", "factor", "offset")
        )

    def __iter__(self) -> Iterator[Field]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __contains__(self, name: object) -> bool:
        return name in self.column

    def __getitem__(self, key: str | int) -> Field:
        return self._fields[self.column[key] if isinstance(key, str) else key]


def _list_units(field: Field) -> tuple[Unit, ...]:
    if isinstance(field, Number):
        return field.units
    return (Unit("", 0, len(field.options) - 1 if isinstance(field, Choice) else 1),)


def lowercase_label(label: str) -> str:
    """Return `label` for use inside a sentence, keeping abbreviations such as BMI and HbA1c."""
    return Message("lowercase", label)


def capitalize_text(text: str) -> str:
    return Message("capital", text)
