"""Parse the result of an Observation or of one of its components."""

import operator
import re
from dataclasses import replace
from typing import NamedTuple

from assessments.integrations.extraction.concepts import ConceptMatcher
from assessments.integrations.extraction.elements import Element
from assessments.integrations.extraction.quantities import (
    convert_to_field_unit,
    convert_value,
    get_stated_unit,
)
from assessments.integrations.extraction.values import ExtractedValue
from diseases.fields import Number, Unit
from diseases.formatting import (
    format_exact_quantity,
    format_number,
)
from diseases.messages import (
    join_messages,
)
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import Code, Concept, ConceptRole
from diseases.value_sets.loader import get_policy

MAX_RESULT_LENGTH = 200
STRICT_BOUND_MARGIN = 0.01
NO_RESULT = _("It has no result in a known form.")
COMPARATORS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}
# A comma before three digits is ambiguous, and does not match.
NUMERIC_TEXT = re.compile(
    r"(?P<comparator>[<>]=?)?\s*(?P<value>\d+(\.\d+|,\d\d?)?)(?![\d.,])\s*(?P<unit>.*?)"
    r"(\s*(?<![/\w])\(?(HH?|LL?)\)?)?"
)
PRESSURE_TEXT = re.compile(r"(\d{2,3})\s*/\s*(\d{2,3})\s*(.*)")
POSITIVE_TEXT = re.compile(
    r"(hiv\S* |afb )?(pos(itive)?|(?:repeatedly )?reactive|detected|present|yes|[1-4]\+|\+{1,4})"
)
NEGATIVE_TEXT = re.compile(
    r"(hiv\S* |afb |mtb )?(neg(ative)?|non.?reactive|not (detected|seen)|absent|no( growth)?)"
    r"|no afb seen"
)
CRITICAL_TEXT = re.compile(r"hi|lo|(critical|panic)(ly)?\b.*|(very|too) (high|low)")
CRITICAL_FLAGS = {"HH", "LL", "AA", ">", "<", "positive-infinity", "negative-infinity"}
HIGH_FLAGS = {"H", "HH", "HU", "A", "AA", ">", "positive-infinity"}


class Measurement(NamedTuple):
    value: float
    unit: str
    comparator: str = ""


def get_coded_result(part: Element) -> Element:
    """Return the CodeableConcept that holds the result of `part`."""
    if conclusions := part.list_children("conclusionCode"):
        return conclusions[0]
    return part.get_child("valueCodeableConcept")


def has_result(part: Element) -> bool:
    return any(key.startswith(("value", "conclusion")) and key in part for key in part.data)


def is_flagged_critical(part: Element) -> bool:
    text = _get_text(part).casefold()
    return bool(_list_flags(part) & CRITICAL_FLAGS or CRITICAL_TEXT.fullmatch(text))


def is_abnormal(matcher: ConceptMatcher, part: Element) -> bool:
    """Return whether the result in `part` is positive, flagged high, or over its stated range."""
    value = part.get_child("valueQuantity").get_number("value")
    limits = [
        limit_range.get_child("high").get_number("value")
        for limit_range in part.list_children("referenceRange")
    ]
    if any(value > limit for limit in limits if value is not None and limit is not None):
        return True
    answers = parse_coded_answers(matcher, part, Concept("", Code("", ""), ConceptRole.OBSERVATION))
    return "yes" in answers or bool(_list_flags(part) & HIGH_FLAGS)


def _list_flags(part: Element) -> set[str]:
    concepts = [*part.list_children("interpretation"), part.get_child("dataAbsentReason")]
    return {
        coding.get_string("code")
        for concept in concepts
        for coding in concept.list_children("coding")
    }


def parse_number(empty_value: ExtractedValue, part: Element, concept: Concept) -> ExtractedValue:
    """Return `empty_value` with the measurement in `part`, or with the `error` that prevents it."""
    field = empty_value.field
    assert isinstance(field, Number)
    if not (measurement := _parse_measurement(part, concept)):
        return replace(empty_value, error=NO_RESULT)
    value, unit, comparator = measurement
    if converted := convert_to_field_unit(field, value, unit):
        value, target = converted
        if comparator:
            return _build_range(empty_value, field, target, [value], comparator)
        answer = {"value": value, "unit": target.name}
        if target.is_plausible(value):
            return replace(empty_value, answer=answer)
        error = _(
            "{quantity} is not plausible.", quantity=format_exact_quantity(value, target.name)
        )
        return replace(empty_value, rejected_answer=answer, error=error)
    if unit:
        return replace(empty_value, error=_("Its unit is not one that this field converts."))
    alternatives = [value * target.factor + target.offset for target in field.units]
    unitless = _build_range(empty_value, field, field.unit, alternatives, comparator)
    remark = _(
        "reported as {value} with no unit",
        value=join_messages("", (comparator, format_number(value))),
    )
    return replace(unitless, remark=remark, error=_("It has no unit."))


def parse_threshold(empty_value: ExtractedValue, part: Element, concept: Concept) -> ExtractedValue:
    """Return whether the measurement in `part` meets the comparison in `concept.value`."""
    comparator, limit, unit = concept.value.split()
    empty_value = replace(empty_value, threshold=concept.value)
    measurement = _parse_measurement(part, concept)
    if not measurement or (value := convert_value(*measurement[:2], unit)) is None:
        return replace(empty_value, error=NO_RESULT)
    is_met = COMPARATORS[comparator](value, float(limit)) and "<" not in measurement.comparator
    return replace(
        empty_value,
        answer=is_met,
        remark=_("measured as {value} {unit}", value=format_number(value, ".4g"), unit=unit),
    )


def parse_coded_answers(matcher: ConceptMatcher, part: Element, concept: Concept) -> set[str]:
    """Return each answer that `part` states: "yes", "no", "unknown", or a choice's word."""
    name, accepts_shared = concept.field_name, concept.role is not ConceptRole.CODED
    roles = {
        ConceptRole.RESULT,
        ConceptRole.UNKNOWN,
        ConceptRole.HISTORY,
        ConceptRole.DIAGNOSIS,
        ConceptRole.EPISODE,
    }
    answers = {
        match.value or ("unknown" if match.role is ConceptRole.UNKNOWN else "yes")
        for coded in (get_coded_result(part), *part.list_children("interpretation"))
        for match in matcher.find_concepts(coded, roles)
        if match.field_name == name or (accepts_shared and not match.field_name)
    }
    if accepts_shared and (flag := part.get_boolean("valueBoolean")) is not None:
        answers.add("yes" if flag else "no")
    text, own_pattern = _get_text(part).casefold(), get_policy(name).positive_text
    if own_pattern and re.fullmatch(own_pattern, text):
        answers.add("yes")
    elif accepts_shared and not answers - {"unknown"}:
        patterns = {"yes": POSITIVE_TEXT, "no": NEGATIVE_TEXT}
        answers |= {answer for answer, pattern in patterns.items() if pattern.fullmatch(text)}
    return answers


def _get_text(part: Element) -> str:
    coded = get_coded_result(part)
    displays = (coding.get_string("display") for coding in coded.list_children("coding"))
    text = (
        part.get_string("valueString")
        or coded.get_string("text")
        or next(filter(None, displays), "")
    )
    return (text or part.get_string("conclusion"))[:MAX_RESULT_LENGTH].strip()


def _parse_measurement(part: Element, concept: Concept) -> Measurement | None:
    text = _get_text(part).replace("≥", ">=").replace("≤", "<=")
    if concept.role is ConceptRole.PANEL:
        match = PRESSURE_TEXT.fullmatch(text)
        return Measurement(float(match[int(concept.value) + 1]), match[3]) if match else None
    quantity = part.get_child("valueQuantity")
    if (value := quantity.get_number("value")) is not None:
        if (comparator := quantity.get_string("comparator")) and comparator not in COMPARATORS:
            return None
        return Measurement(value, get_stated_unit(quantity), comparator)
    if (value := part.get_number("valueInteger")) is not None:
        return Measurement(value, "")
    for name, comparator in (("low", ">="), ("high", "<=")):
        if (
            value := (bound := part.get_child("valueRange").get_child(name)).get_number("value")
        ) is not None:
            return Measurement(value, get_stated_unit(bound), comparator)
    if match := NUMERIC_TEXT.fullmatch(text):
        value = float(match["value"].replace(",", "."))
        return Measurement(value, match["unit"], match["comparator"] or "")
    return None


def _build_range(
    empty_value: ExtractedValue, field: Number, unit: Unit, bounds: list[float], comparator: str
) -> ExtractedValue:
    """Return the plausible range that `comparator` allows around `bounds`, which are in `unit`."""
    low, high = min(bounds), max(bounds)
    if comparator.startswith(">"):
        ends = (low, unit.high)
    elif comparator:
        margin = 1 if field.is_integer else STRICT_BOUND_MARGIN
        ends = (high - margin if comparator == "<" else high, unit.low)
    else:
        ends = (low, high)
    near, far = (
        {"value": round(min(max(end, unit.low), unit.high), 2), "unit": unit.name} for end in ends
    )
    remark = _(
        "reported as {value}",
        value=join_messages("", (comparator, format_number(round(bounds[0], 2)))),
    )
    return replace(empty_value, answer=near, other_bound=far, remark=remark)
