"""Record a gap for each finding that answers no field but contradicts a reassuring result."""

import datetime
from collections.abc import Iterator
from dataclasses import replace

from assessments.integrations.extraction.concepts import ConceptMatcher
from assessments.integrations.extraction.effects import compute_effects
from assessments.integrations.extraction.gaps import (
    MAX_EMERGENCY_AGE_DAYS,
    MAX_RELEVANT_FINDING_AGE_DAYS,
)
from assessments.integrations.extraction.values import (
    Alert,
    ExtractedAnswers,
    ExtractedValue,
    Gap,
    GapSeverity,
    count_days_since,
)
from diseases.definition import Disease
from diseases.fields import Number, lowercase_label
from diseases.guidelines import Band
from diseases.messages import (
    format_message,
    join_sentences,
)
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import Concept
from diseases.value_sets.loader import get_policy


def add_alert(
    extracted: ExtractedAnswers,
    matcher: ConceptMatcher,
    concepts: list[Concept],
    recorded_at: datetime.datetime | None,
) -> None:
    """Add the alert of one resource, whose code matched `concepts`, unless it has expired."""
    age_days = count_days_since(recorded_at) if recorded_at else None
    if (age_days or 0) > MAX_RELEVANT_FINDING_AGE_DAYS:
        return
    concept = max(concepts, key=lambda concept: concept.value == "critical")
    is_recent = age_days is not None and age_days <= MAX_EMERGENCY_AGE_DAYS
    fields = tuple(matcher.fields[match.field_name] for match in (concept, *concepts))
    is_critical = is_recent and concept.value == "critical"
    extracted.alerts.append(Alert(concept.display, fields, age_days or 0, is_critical))


def build_alert_gaps(extracted: ExtractedAnswers) -> list[Gap]:
    """Return a gap for each alert none of whose fields was answered on or after its day.

    A negative answer only downgrades a critical alert: absence of pain does not explain a raised
    troponin.
    """
    gaps = []
    for alert in extracted.alerts:
        values = filter(None, (extracted.used.get(field.name) for field in alert.fields))
        answers = [value.answer for value in values if (value.age_days or 0) <= alert.age_days]
        if not answers:
            gaps.append(_build_alert_gap(alert))
        elif alert.is_critical and all(answer is False for answer in answers):
            gaps.append(_build_alert_gap(replace(alert, is_critical=False)))
    return list(dict.fromkeys(gaps))


def _build_alert_gap(alert: Alert) -> Gap:
    field = alert.fields[0]
    # Translators: {finding} is the English name of a code in the health record.
    summary = _(
        "The record has a finding that no estimate counts: {finding}.",
        finding=lowercase_label(alert.display),
    )
    if alert.is_critical:
        template = (
            _("Assess the patient now, and measure {label}.")
            if isinstance(field, Number)
            else _("Assess the patient now, and ask about {label}.")
        )
        action = format_message(template, label=lowercase_label(field.label))
        text = join_sentences(summary, action)
        return Gap("unconfirmed_value", GapSeverity.CRITICAL, summary, text, field, action)
    text = join_sentences(summary, _("Review it before relying on any estimate."))
    return Gap("unconfirmed_value", GapSeverity.UNCERTAIN, summary, text, field)


def build_peak_gaps(extracted: ExtractedAnswers, disease: Disease) -> Iterator[Gap]:
    """Yield a gap for each field with an unexplained, superseded `high` or `urgent` result.

    A glucose that is normal after treatment does not exclude diabetes.
    """
    answers = extracted.get_answers()
    peaks: dict[tuple[str, str], ExtractedValue] = {}
    for entry in extracted.ignored:
        if not (entry.is_superseded and (value := entry.value) and value.answer):
            continue
        explanation = get_policy(value.field.name).peak_explained_by
        if not explanation or answers.get(explanation) is True:
            continue
        is_reliable = not (value.is_expired or value.error or value.uncertainty)
        if is_reliable and isinstance(value.answer, dict):
            key = (value.field.name, value.answer["unit"])
            peaks[key] = max(peaks.get(key, value), value, key=lambda peak: peak.answer["value"])
    effects = compute_effects(disease, answers, list(peaks.values()))
    alarming = {v.field.name: v for v, e in effects.items() if e.certain_band >= Band.HIGH}
    for value in alarming.values():
        summary = _(
            "{label}: an earlier result was abnormal, and has no diagnosis.",
            label=value.field.label,
        )
        text = join_sentences(
            value.format_sentence(),
            _("A later result was used. Find out whether treatment explains the change."),
        )
        yield Gap("unconfirmed_value", GapSeverity.UNCERTAIN, summary, text, value.field)
