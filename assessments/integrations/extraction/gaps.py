"""Determine whether an unused value causes a `Gap`, and its severity."""

from assessments.integrations.extraction.effects import Effect
from assessments.integrations.extraction.values import ExtractedValue, Gap, GapSeverity, ValueOrigin
from diseases.fields import Number, lowercase_label
from diseases.guidelines import Band
from diseases.messages import (
    format_message,
    join_sentences,
)
from diseases.messages import mark_text as _
from diseases.value_sets.loader import get_policy

# An older measurement is a reason to measure again, not for emergency care.
MAX_EMERGENCY_AGE_DAYS = 7
MAX_RELEVANT_FINDING_AGE_DAYS = 365


def build_gap(value: ExtractedValue, effect: Effect, reason: str) -> Gap | None:
    """Return the `Gap` caused by excluding `value` for `reason`, or None if there is none."""
    name = lowercase_label(value.field.label)
    text = join_sentences(value.format_sentence(), reason, _("It was not used."))
    if _is_red_flag(value, effect):
        summary = _(
            "The latest {label} may be at an emergency level, but has no usable value.", label=name
        )
        action = _("Measure {label} again now, and assess the patient today.", label=name)
        text = join_sentences(text, action)
        return Gap("unreadable_value", GapSeverity.CRITICAL, summary, text, value.field, action)
    if value.error or value.other_bound:
        code, severity = "unreadable_value", _rate_unreadable_value(value, effect)
        summary = _(
            "{label}: the latest entry in the record cannot be used.", label=value.field.label
        )
    elif value.uncertainty:
        code, severity = "unconfirmed_value", _rate_readable_value(value, effect)
        summary = _(
            "{label}: the record has an entry that needs confirming.", label=value.field.label
        )
    else:
        code, severity = "repeat_measurement", _rate_readable_value(value, effect)
        template = (
            _("Measure {label} again: the last result was abnormal, and may be out of date.")
            if isinstance(value.field, Number)
            else _("Check {label} again: the last result was abnormal, and may be out of date.")
        )
        summary = format_message(template, label=name)
    if severity is None:
        return None
    if severity > GapSeverity.MINOR:
        text = join_sentences(text, _("Confirm it before relying on any estimate."))
    return Gap(code, severity, summary, text, value.field)


def _is_red_flag(value: ExtractedValue, effect: Effect) -> bool:
    """Return whether `value` is recent, and flagged as critical or implausibly extreme."""
    is_recent = (value.age_days or 0) <= MAX_EMERGENCY_AGE_DAYS
    if value.is_critical:
        return is_recent and effect.possible_band == Band.URGENT
    return is_recent and bool(value.rejected_answer) and effect.first_band == Band.URGENT


def _rate_unreadable_value(value: ExtractedValue, effect: Effect) -> GapSeverity | None:
    if effect.certain_band >= Band.HIGH:
        return _rate_readable_value(value, effect)
    if value.is_expired:
        return None
    if value.is_critical:
        return GapSeverity.ALARMING
    is_measurement = isinstance(value.field, Number)
    is_test = bool(value.field.test) and not value.other_bound
    if effect.possible_band >= Band.HIGH or effect.can_exclude or is_test:
        return GapSeverity.UNCERTAIN
    if effect.possible_band == Band.INTERMEDIATE and (value.other_bound or not is_measurement):
        return GapSeverity.INCOMPLETE
    return GapSeverity.MINOR


def _rate_readable_value(value: ExtractedValue, effect: Effect) -> GapSeverity | None:
    is_measurement = isinstance(value.field, Number)
    is_old = (value.age_days or 0) > MAX_RELEVANT_FINDING_AGE_DAYS
    # Problem lists keep episodes that ended long ago. A test result stays unexplained.
    if is_old and not (is_measurement or get_policy(value.field.name).is_positive_dominant):
        return None
    if effect.certain_band >= Band.HIGH:
        is_recent_result = value.origin is ValueOrigin.OBSERVATION and not is_old
        return GapSeverity.ALARMING if is_recent_result else GapSeverity.UNCERTAIN
    if effect.can_exclude and not value.is_expired:
        return GapSeverity.UNCERTAIN
    return GapSeverity.INCOMPLETE if effect.certain_band == Band.INTERMEDIATE else None
