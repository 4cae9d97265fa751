"""Formatting of answers, rule conditions and probabilities, as translatable English messages."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, reduce
from typing import Any, Literal

from diseases.fields import Choice, Field, FieldSet, Number, lowercase_label
from diseases.messages import (
    Message,
    format_message,
    join_messages,
    mark_in_context,
    mark_plural,
)
from diseases.messages import mark_text as _

COMPARISON_TEMPLATES = {
    # Translators: a condition in a rule, such as "age 40 years".
    "==": _("{label} {quantity}"),
    ">=": _("{label} {quantity} or more"),
    ">": _("{label} over {quantity}"),
    "<=": _("{label} up to {quantity}"),
    "<": _("{label} under {quantity}"),
}
# The units whose name depends on the language. Any other is a symbol, or was typed by a site.
UNIT_LABELS = {
    "days": mark_in_context("unit", "days"),
    "weeks": mark_in_context("unit", "weeks"),
    "years": mark_in_context("unit", "years"),
    # Translators: inches.
    "in": mark_in_context("unit", "in"),
    "bpm": mark_in_context("unit", "bpm"),
    "cells/µL": mark_in_context("unit", "cells/µL"),
}
YES, NO, UNKNOWN = _("Yes"), _("No"), _("Unknown")
LIST_TEMPLATES = {
    # Translators: ends a list. {items} is one item, or several separated by commas.
    "and": _("{items} and {last}"),
    "or": _("{items} or {last}"),
}
# What could start inline markup, HTML, an entity, an automatic link or a block.
MARKDOWN_SYNTAX = re.compile(
    r"[\\`*_\[\]~|]|<(?=[A-Za-z/!?])|&(?=#?\w+;)|:(?=//)|(?<=www)\.|^[-+#>]"
)


def escape_markdown(text: str) -> str:
    """Return the single line `text`, escaped so that Markdown renders it literally."""
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", MARKDOWN_SYNTAX.sub(r"\\\g<0>", text))


def format_number(value: float, format_spec: str = "g") -> str:
    """Return `format(value, format_spec)`. A translation has its own language's separators."""
    return Message("number", format(value, format_spec))


def format_percent(percent: float, format_spec: str = "g") -> str:
    return _("{number}%", number=format_number(percent, format_spec))


def format_unit(unit: str) -> str:
    """Return the display name of the unit whose `Unit.name` is `unit`."""
    return UNIT_LABELS.get(unit, unit)


def format_exact_quantity(value: float, unit: str) -> str:
    """Return `value` with `unit`, in the singular or plural where the unit is a word."""
    number = format_number(value)
    match unit:
        case "":
            return number
        case "days":
            return mark_plural("{number} day", "{number} days", value, number=number)
        case "weeks":
            return mark_plural("{number} week", "{number} weeks", value, number=number)
        case "years":
            return mark_plural("{number} year", "{number} years", value, number=number)
    return join_messages(" ", (number, format_unit(unit)))


@lru_cache(maxsize=4096)
def format_quantity(value: float, unit: str) -> str:
    """Return `value` with `unit`, rounded to 2 decimals, or to 2 significant digits under 0.1."""
    rounded = float(f"{value:.2g}") if abs(value) < 0.1 else round(value, 2)
    rounded += 0.0  # -0.0 and 0.0 share a cache entry
    return format_percent(rounded) if unit == "%" else format_exact_quantity(rounded, unit)


def format_answer(field: Field, answer: Any) -> str:
    """Return `answer`, given in the API's form, as display text: "Yes", "Typical", "7.8 mmol/L"."""
    if answer is None:
        return UNKNOWN
    if isinstance(field, Number):
        if isinstance(answer, dict):
            return format_quantity(answer["value"], answer["unit"])
        return format_quantity(answer, field.unit.name)
    if isinstance(field, Choice):
        return field.options[field.words.index(answer)].label
    return YES if answer else NO


def format_condition(field: Field, op: str, value: float) -> str:
    """Return a rule condition as text, such as "HIV-positive", "BMI 30 kg/m² or more"."""
    if isinstance(field, Number):
        return format_message(
            COMPARISON_TEMPLATES[op],
            label=lowercase_label(field.label),
            quantity=format_quantity(value, field.unit.name),
        )
    if isinstance(field, Choice):
        return field.format_phrase(int(value))
    return field.format_phrase(value == 1)


def format_premise(fields: FieldSet, conditions: Sequence[tuple[str, str, float]]) -> str:
    """Return `conditions` joined by AND, with a number's two bounds as one range."""
    by_field: dict[str, list[tuple[float, str]]] = {}
    for name, op, value in conditions:
        by_field.setdefault(name, []).append((value, op))
    parts: list[str] = []
    for name, bounds in by_field.items():
        field = fields[name]
        match sorted(bounds):
            case [(low, ">="), (high, "<")] if isinstance(field, Number):
                span = _(
                    "{label} {low} to under {high}",
                    label=lowercase_label(field.label),
                    low=format_quantity(low, ""),
                    high=format_quantity(high, field.unit.name),
                )
                parts.append(span)
            case ordered:
                parts += [format_condition(field, op, value) for value, op in ordered]
    return reduce(
        lambda first, second: _("{first} AND {second}", first=first, second=second), parts
    )


def join_phrases(phrases: Sequence[str], conjunction: Literal["and", "or"] = "and") -> str:
    """Return the non-empty list `phrases` as "a, b and c"."""
    *others, last = phrases
    if not others:
        return last
    return Message("list", LIST_TEMPLATES[conjunction], join_messages(", ", others), last)


def end_sentence(text: str) -> str:
    # Translators: the full stop that ends a sentence.
    return _("{sentence}.", sentence=text)


def join_labels(fields: FieldSet, names: Iterable[str]) -> str:
    """Return the labels of the fields `names` as a list inside a sentence."""
    return join_phrases([lowercase_label(fields[name].label) for name in names])


def format_frequency(probability: float) -> str:
    if probability < 0.01:
        return _("under 1 in 100")
    if probability > 0.99:
        return _("over 99 in 100")
    return _format_count_in_100(round(probability * 100))


@cache
def _format_count_in_100(count: int) -> str:
    return _("about {count} in 100", count=str(count))


def format_probability(probability: float) -> str:
    """Return `probability` as an integer percentage, bounded at <1% and >99%."""
    if probability < 0.01:
        return format_message("<{percent}", percent=format_percent(1))
    if probability > 0.99:
        return format_message(">{percent}", percent=format_percent(99))
    return format_percent(round(probability * 100))


def format_range(low: str, high: str) -> str:
    # Translators: a range of numbers, such as "5% to 12%" or "0 to 120 years".
    return _("{low} to {high}", low=low, high=high)


def format_interval(low: float, high: float) -> str:
    start, end = format_probability(low), format_probability(high)
    if start != end:
        return format_range(start, end)
    if high < 0.01:
        return _("under 1%")
    return _("over 99%") if low > 0.99 else _("close to {percent}", percent=start)
