"""Select each field's currently valid value, and record a `Gap` for each unusable value."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from assessments.integrations.extraction.alerts import build_alert_gaps, build_peak_gaps
from assessments.integrations.extraction.contradictions import resolve_contradictions
from assessments.integrations.extraction.effects import Effect, compute_effects
from assessments.integrations.extraction.gaps import MAX_EMERGENCY_AGE_DAYS, build_gap
from assessments.integrations.extraction.quantities import convert_to_field_unit
from assessments.integrations.extraction.values import ExtractedAnswers, ExtractedValue, ValueOrigin
from diseases.definition import Disease
from diseases.fields import Number
from diseases.formatting import (
    format_exact_quantity,
    format_number,
)
from diseases.guidelines import Band
from diseases.messages import (
    mark_plural,
)
from diseases.messages import mark_text as _
from diseases.value_sets.loader import get_policy

# The maximum age of a measurement that lowers the band which today's symptoms set.
MAX_CLEARING_AGE_DAYS = {Band.URGENT: 1, Band.HIGH: 14}
UNREADABLE_SUCCESSOR = _("A newer result cannot be read.")


def select_values(extracted: ExtractedAnswers, disease: Disease) -> None:
    """Move each of `extracted.candidates` to `used` or `ignored`, and fill `gaps`."""
    _ValueSelector(extracted, disease).select_values()
    extracted.used = {n: extracted.used[n] for n in disease.fields.names if n in extracted.used}
    extracted.gaps += [*build_alert_gaps(extracted), *build_peak_gaps(extracted, disease)]
    extracted.gaps.sort(key=lambda gap: -gap.severity)
    extracted.has_indication |= any(
        value.answer and get_policy(name).is_indication for name, value in extracted.used.items()
    )


class _ValueSelector:
    """Selects one value per field from `extracted.candidates`."""

    def __init__(self, extracted: ExtractedAnswers, disease: Disease) -> None:
        self._extracted, self._disease = extracted, disease
        self._by_field: defaultdict[str, list[ExtractedValue]] = defaultdict(list)
        for value in extracted.candidates:
            self._by_field[value.field.name].append(value)
        self._measurements: list[ExtractedValue] = []  # the newest of each numeric field
        self._unusable: dict[ExtractedValue, str] = {}  # unused values that may leave a gap

    def select_values(self) -> None:
        names = [name for name in self._by_field if not get_policy(name).qualifies]
        # Age is first, because it decides whether threshold codes apply.
        for name in sorted(names, key=lambda name: name != "age"):
            self._select_field(name)
        self._add_qualifiers()
        self._add_durations()
        self._select_measurements()
        self._unusable |= resolve_contradictions(self._extracted, self._disease)
        self._record_gaps()

    def _select_field(self, name: str) -> None:
        values = self._by_field[name]
        for origin in (ValueOrigin.RESPONSE, ValueOrigin.PATIENT):
            stated = [v for v in values if v.origin is origin and v.answer is not None]
            if stated and not _is_outdated(stated[0], values):
                # Of duplicate answers, which are rejected, a yes can still raise a red flag.
                self._select_value(max(stated, key=lambda value: value.answer is True), values)
                return
        for answer in (
            value
            for value in values
            if value.origin is ValueOrigin.RESPONSE and value.answer is not None
        ):
            self._extracted.ignore_value(answer, _("The record has a newer entry."))
        recorded = [value for value in values if value.origin is not ValueOrigin.RESPONSE]
        values = sorted(
            self._drop_inapplicable_values(name, recorded), key=_get_timestamp, reverse=True
        )
        readable = [v for v in values if v.answer is not None and not (v.uncertainty or v.error)]
        if readable and isinstance(readable[0].field, Number):
            newest = [v for v in readable if v.recorded_at == readable[0].recorded_at]
        else:
            newest = _select_category(readable)
        cutoff = _get_timestamp(newest[0]) if newest else -math.inf
        is_dominant, selected = get_policy(name).is_positive_dominant, set(newest)
        for value in (value for value in values if value not in selected):
            # A value with no usable date could be the newest.
            is_newest = not value.recorded_at or _get_timestamp(value) >= cutoff
            if (value.error or value.uncertainty) and (is_newest or (is_dominant and value.answer)):
                self._add_unreliable_value(value)
            else:
                self._extracted.supersede_value(value, newest[0])
        for value in newest:
            self._add_newest_value(value)

    def _drop_inapplicable_values(
        self, name: str, values: list[ExtractedValue]
    ) -> Iterable[ExtractedValue]:
        """Drop results that precede a cure, and threshold results that are outdated or unmet."""
        extracted, policy = self._extracted, get_policy(name)
        resolved_at = extracted.resolution_times.get(policy.resolved_by)
        age = extracted.used["age"].answer if "age" in extracted.used else None
        is_too_young = isinstance(age, int | float) and age < policy.threshold_min_patient_age
        newest_by_threshold = {
            v.threshold: _get_timestamp(v)
            for v in sorted(values, key=_get_timestamp)
            if v.threshold and v.answer is not None and not v.uncertainty
        }
        for value in values:
            is_superseded = bool(value.recorded_at) and (
                _get_timestamp(value) < newest_by_threshold.get(value.threshold, -math.inf)
                and not policy.is_positive_dominant
            )
            if resolved_at and value.recorded_at and value.recorded_at < resolved_at:
                extracted.ignore_value(value, _("The illness has resolved since."))
            elif value.threshold and (is_too_young or is_superseded or value.answer is False):
                extracted.ignore_resource(
                    value.source, _("It is superseded, or meets no threshold.")
                )
            elif value.answer is not None or value.error:
                yield value

    def _add_newest_value(self, value: ExtractedValue) -> None:
        if isinstance(value.field, Number):
            self._measurements.append(value)
        elif value.answer is not True and value.field.name in self._list_unreadable_fields():
            self._unusable[value] = UNREADABLE_SUCCESSOR
        elif value.is_expired:
            self._unusable[value] = _describe_expiry(value)
        else:
            self._extracted.used[value.field.name] = value

    def _add_unreliable_value(self, value: ExtractedValue) -> None:
        if value.other_bound and not value.uncertainty:
            self._measurements.append(value)  # it has no unit, but may be alarming in every unit
        else:
            self._unusable[value] = value.error or value.uncertainty

    def _select_value(
        self, selected_value: ExtractedValue, values: Iterable[ExtractedValue]
    ) -> None:
        self._extracted.used[selected_value.field.name] = selected_value
        for value in values:
            if value is not selected_value:
                self._extracted.supersede_value(value, selected_value)

    def _add_qualifiers(self) -> None:
        """Take a test's type and grade only from the Observation whose result was selected."""
        for name, values in self._by_field.items():
            if not (qualified_name := get_policy(name).qualifies):
                continue
            result = self._extracted.used.get(qualified_name)
            path = result.resource_path if result else None
            usable = [
                v
                for v in values
                if v.answer is not None
                and (v.origin is ValueOrigin.RESPONSE or v.resource_path == path)
            ]
            if usable:
                self._select_value(
                    min(usable, key=lambda v: v.origin is not ValueOrigin.RESPONSE), values
                )

    def _add_durations(self) -> None:
        used = self._extracted.used
        for field in self._disease.fields:
            symptoms = [
                value
                for name in get_policy(field.name).duration_of
                if name in used and used[name].answer is True
                for value in self._by_field[name]
                if value.duration_days is not None and not (value.is_expired or value.uncertainty)
            ]
            if not symptoms or field.name in used or not isinstance(field, Number):
                continue
            longest_symptom = max(symptoms, key=lambda value: value.duration_days or 0)
            if converted := convert_to_field_unit(field, longest_symptom.duration_days or 0, "d"):
                days, unit = converted
                answer = {"value": min(days, unit.high), "unit": unit.name}
                used[field.name] = replace(
                    longest_symptom, field=field, answer=answer, remark=_("at least")
                )

    def _select_measurements(self) -> None:
        extracted = self._extracted
        effects = compute_effects(self._disease, extracted.get_answers(), self._measurements)
        unreadable_fields = self._list_unreadable_fields()
        for name, group in groupby(self._measurements, key=lambda value: value.field.name):
            # Among results of one time, the most alarming is selected.
            ranked = sorted(group, key=lambda v: _rank_measurement(v, effects[v]), reverse=True)
            for value in ranked:
                if name in extracted.used and not value.error:
                    extracted.supersede_value(value, extracted.used[name])
                elif reason := _find_exclusion_reason(
                    value, effects[value], name in unreadable_fields
                ):
                    self._unusable[value] = reason
                else:
                    extracted.used.setdefault(name, value)

    def _list_unreadable_fields(self) -> set[str]:
        """Return the names of the fields whose newest dated result is unreadable."""
        values = (*self._unusable, *self._measurements)
        return {value.field.name for value in values if value.error and value.recorded_at}

    def _record_gaps(self) -> None:
        extracted, answers = self._extracted, self._extracted.get_answers()
        unusable = [value for value in self._unusable if answers.get(value.field.name) is not True]
        baseline = {n: a for n, a in answers.items() if n not in {v.field.name for v in unusable}}
        effects = compute_effects(self._disease, baseline, unusable)
        gaps = [gap for v in unusable if (gap := build_gap(v, effects[v], self._unusable[v]))]
        gaps.sort(key=lambda gap: gap.severity)
        extracted.gaps += {gap.field.name: gap for gap in gaps if gap.field}.values()
        for value, reason in self._unusable.items():
            extracted.ignore_value(value, reason)


def _get_timestamp(value: ExtractedValue) -> float:
    """Return the sort key of `value`. An undated active Condition sorts as current."""
    if value.recorded_at:
        return value.recorded_at.timestamp()
    return math.inf if value.origin is ValueOrigin.CONDITION else -math.inf


def _is_outdated(answer: ExtractedValue, values: list[ExtractedValue]) -> bool:
    """Return whether one of `values` is from a later day than `answer`. False for a yes."""
    age_days = [v.age_days for v in values if v.age_days is not None and v.answer is not False]
    return answer.answer is not True and min(age_days, default=math.inf) < (answer.age_days or 0)


def _select_category(readable_values: list[ExtractedValue]) -> list[ExtractedValue]:
    """Return the yes/no or choice value, if any, from `readable_values` (newest first)."""
    if not readable_values:
        return []
    is_dominant = get_policy(readable_values[0].field.name).is_positive_dominant
    negatives = [_get_timestamp(value) for value in readable_values if value.answer is False]
    for value in readable_values:
        is_overridden = not is_dominant and any(t > _get_timestamp(value) for t in negatives[:1])
        if value.answer is not False and not (value.is_expired or is_overridden):
            return [value]
    return readable_values[:1]


def _rank_measurement(value: ExtractedValue, effect: Effect) -> tuple[Any, ...]:
    return effect.certain_band, not value.other_bound, value.answer["value"]


def _describe_expiry(value: ExtractedValue) -> str:
    days = value.max_age_days or 0
    return mark_plural(
        "It is over {count} day old.",
        "It is over {count} days old.",
        days,
        count=format_number(days, ","),
    )


def _find_exclusion_reason(
    value: ExtractedValue, effect: Effect, has_unreadable_successor: bool
) -> str:
    """Return why the newest readable measurement of a field cannot be used, or ""."""
    age_days, is_alarming = value.age_days or 0, effect.certain_band >= Band.HIGH
    if value.is_expired:
        return _describe_expiry(value)
    if effect.certain_band == Band.URGENT and age_days > MAX_EMERGENCY_AGE_DAYS:
        return _(
            "It would be an emergency today, but is over {age} old.",
            age=format_exact_quantity(MAX_EMERGENCY_AGE_DAYS, "days"),
        )
    if value.other_bound and not is_alarming:
        return value.error or _("It is only a limit, and the estimate needs an exact value.")
    if has_unreadable_successor and not is_alarming:
        return UNREADABLE_SUCCESSOR
    if age_days > MAX_CLEARING_AGE_DAYS.get(effect.cleared_band, math.inf) and not is_alarming:
        return _("It is too old to explain the present symptoms.")
    return ""
