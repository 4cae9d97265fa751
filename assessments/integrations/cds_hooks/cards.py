"""Build CDS Hooks cards in the active language. Their Markdown has no text from the request."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.utils.translation import gettext

from assessments.integrations.cds_hooks.suggestions import (
    Order,
    Suggestion,
    serialize_suggestion,
    suggest_orders,
)
from assessments.integrations.cds_hooks.types import MAX_SUMMARY_LENGTH, CdsCardBody, Indicator
from assessments.integrations.extraction.values import ExtractedAnswers, Gap, GapSeverity
from assessments.integrations.formatting import (
    describe_next_test,
    format_assessment_title,
    format_urgent_text,
)
from assessments.scoring.types import Result
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.fields import Number, capitalize_text, lowercase_label
from diseases.formatting import (
    escape_markdown,
    format_interval,
    format_probability,
    join_labels,
)
from diseases.messages import (
    format_message,
    join_sentences,
)
from diseases.messages import mark_text as _
from diseases.red_flags import URGENT_ESTIMATE_CAVEAT

INDICATORS: dict[str, Indicator] = {"intermediate": "info", "high": "warning", "urgent": "critical"}
GAP_INDICATORS: dict[GapSeverity, Indicator] = {
    GapSeverity.INCOMPLETE: "info",
    GapSeverity.UNCERTAIN: "warning",
    GapSeverity.ALARMING: "warning",
    GapSeverity.CRITICAL: "critical",
}
EXTENSION_KEYS = (
    "band",
    "probability",
    "pretest_probability",
    "interval",
    "model",
    "advice",
    "evidence",
    "next_tests",
)
REASON_SYSTEM = "urn:pretest:override-reason"
OVERRIDE_REASONS = {
    "already-known": _("Already investigated or diagnosed"),
    "record-wrong": _("The record is wrong or out of date"),
    "not-relevant": _("Not relevant to this visit"),
    "disagree": _("I disagree with the advice"),
}
BAND_TITLES = {
    "intermediate": _("{disease}, intermediate risk."),
    "high": _("{disease}, high risk."),
    "urgent": _("Urgent."),
}


@dataclass(frozen=True)
class CdsCard:
    """A card's content. `suggestions` are alternatives."""

    summary: str
    indicator: Indicator
    paragraphs: list[str]
    suggestions: list[Suggestion]
    extension: dict[str, Any] = field(default_factory=dict)


def build_card(
    disease: Disease, result: Result, missing_fields: list[str], extracted: ExtractedAnswers
) -> CdsCard | None:
    """Return the card for `result`, or None if the record has no indication for one.

    `result` is already translated. `missing_fields` are the required answers that the record lacks.
    """
    band = result["band"]
    gaps = [gap for gap in extracted.gaps if gap.severity in GAP_INDICATORS]
    if gaps and (band not in INDICATORS or gaps[0].rules_out(band)):
        return _build_gap_card(disease, gaps[0], result, extracted)
    if band in INDICATORS:
        summary, (step, *paragraphs) = _describe_result(disease, result)
        indicators = [INDICATORS[band], *(GAP_INDICATORS[gap.severity] for gap in gaps)]
        return CdsCard(
            summary,
            max(indicators, key=list(INDICATORS.values()).index),
            [step, *_list_gaps(extracted), *paragraphs, *_describe_record(extracted)],
            suggest_orders(disease, result["advice"][0]),
            {key: value for key, value in result.items() if key in EXTENSION_KEYS and value},
        )
    unused_fields = [entry.value.field for entry in extracted.ignored if entry.value]
    has_unusable_measurement = any(
        isinstance(unused_field, Number) and unused_field.name in missing_fields
        for unused_field in unused_fields
    )
    if missing_fields and (extracted.has_indication or has_unusable_measurement):
        labels = join_labels(disease.fields, missing_fields)
        introduction = translate_text(
            _(
                "For {population}. The form opens with these answers filled in.",
                population=disease.population,
            )
        )
        return CdsCard(
            translate_text(
                _("{disease}: a probability needs {labels}.", disease=disease.name, labels=labels)
            ),
            "info",
            [introduction, *_list_gaps(extracted), *_describe_record(extracted)],
            [[Order(format_assessment_title(disease))]],
        )
    return None


def build_red_flag_card(error: ServiceError, extracted: ExtractedAnswers) -> CdsCard:
    """Return the card for the red flag in `error`, which rejects the rest of the record."""
    red_flag = error.extra
    paragraphs = [
        f"**{red_flag['next_step']}**",
        gettext("Other parts of the record are not valid, so there is no estimate."),
        *_list_gaps(extracted),
        *_describe_record(extracted),
    ]
    summary = format_urgent_text(red_flag["finding"])
    return CdsCard(
        summary, "critical", paragraphs, [[Order(red_flag["next_step"])]], {"band": "urgent"}
    )


def serialize_card(
    card: CdsCard, disease: Disease, uuid: UUID, link: str, subject: str
) -> CdsCardBody:
    """Return `card` as CDS Hooks JSON, with `link` to the form and an order for `subject`."""
    reasons = [(code, translate_text(text)) for code, text in OVERRIDE_REASONS.items()]
    body: CdsCardBody = {
        "uuid": uuid,
        "summary": textwrap.shorten(card.summary, MAX_SUMMARY_LENGTH, placeholder="…"),
        "indicator": card.indicator,
        "detail": "\n\n".join(filter(None, card.paragraphs)),
        "source": {"label": "Pretest"},
        "suggestions": [serialize_suggestion(s, card.indicator, subject) for s in card.suggestions],
        "selectionBehavior": "at-most-one",
        "overrideReasons": [{"system": REASON_SYSTEM, "code": c, "display": d} for c, d in reasons],
        "links": [{"label": format_assessment_title(disease), "url": link, "type": "absolute"}],
    }
    if card.extension:
        body["extension"] = {"pretest": card.extension}
    return body


def _build_gap_card(
    disease: Disease, gap: Gap, result: Result, extracted: ExtractedAnswers
) -> CdsCard:
    """Return a card for `gap` with the guideline findings of `result`, but no probability."""
    paragraphs = [*_list_gaps(extracted), *_describe_record(extracted)]
    if result["band"] in INDICATORS:
        findings = (guideline["text"] for guideline in result["guidelines"])
        paragraphs.append(_format_list(gettext("From the rest of the record"), findings))
    indicator = GAP_INDICATORS[gap.severity]
    if not gap.field:
        title = _("{disease} risk was not assessed.", disease=disease.name)
        summary = translate_text(join_sentences(title, gap.summary))
        return CdsCard(summary, indicator, paragraphs, [[Order(format_assessment_title(disease))]])
    if gap.severity is GapSeverity.CRITICAL:
        orders = [[Order(translate_text(gap.action), gap.field.name)]]
        return CdsCard(
            format_urgent_text(gap.summary), indicator, paragraphs, orders, {"band": "urgent"}
        )
    template = _("Measure: {label}") if isinstance(gap.field, Number) else _("Confirm: {label}")
    order_text = translate_text(format_message(template, label=lowercase_label(gap.field.label)))
    orders = [[Order(order_text, gap.field.name)]]
    return CdsCard(translate_text(gap.summary), indicator, paragraphs, orders)


def _describe_result(disease: Disease, result: Result) -> tuple[str, list[str]]:
    """Return a card's summary and paragraphs. A guideline that raised the band comes first."""
    findings = {guideline["id"]: guideline["finding"] for guideline in result["guidelines"]}
    title = format_message(BAND_TITLES[str(result["band"])], disease=disease.name)
    if result["raised_by"]:
        headline = findings[result["raised_by"]]
    elif result["frequency"]:
        # Translators: {frequency} is such as "About 18 in 100".
        headline = _(
            "{frequency} have {disease}.",
            frequency=capitalize_text(result["frequency"]),
            disease=disease.noun,
        )
    else:
        headline = next(iter(findings.values()), result["next_step"])
    against = gettext("{rule} (evidence against)")
    rules = [
        against.format(rule=rule["text"]) if rule["against_estimate"] else rule["text"]
        for rule in result["rules"]
    ]
    return translate_text(join_sentences(title, headline)), [
        f"**{result['next_step']}**",
        _format_list(gettext("Also"), (advice["text"] for advice in result["advice"][1:])),
        _format_list(gettext("Findings"), findings.values()),
        _describe_estimate(result),
        *(escape_markdown(note["text"]) for note in result["notes"]),
        _format_list(
            gettext("What a test would show"), map(describe_next_test, result["next_tests"])
        ),
        _format_list(gettext("Rules that this patient meets"), rules),
    ]


def _describe_estimate(result: Result) -> str:
    if result["probability"] is None:
        return result["reason"] or ""
    probability = format_probability(result["probability"])
    if bounds := result["interval"]:
        probability = _(
            "{probability} (95% interval {interval})",
            probability=probability,
            interval=format_interval(*bounds),
        )
    text = _(
        "The probability of {outcome} is {probability}, among {population}.",
        outcome=result["outcome"],
        probability=probability,
        population=escape_markdown(result["population"] or ""),
    )
    if result["band"] == "urgent":
        text = join_sentences(text, URGENT_ESTIMATE_CAVEAT)
    return translate_text(text)


def _list_gaps(extracted: ExtractedAnswers) -> list[str]:
    return [
        f"**{escape_markdown(translate_text(gap.text))}**"
        for gap in extracted.gaps
        if gap.severity > GapSeverity.MINOR
    ]


def _describe_record(extracted: ExtractedAnswers) -> list[str]:
    reported = {gap.field for gap in extracted.gaps if gap.severity > GapSeverity.MINOR}
    reported |= {value.field for value in extracted.used.values()}
    unused = {
        entry.value.field.name: join_sentences(entry.value.format_sentence(), entry.reason)
        for entry in extracted.ignored
        if entry.value and not entry.is_superseded and entry.value.field not in reported
    }
    return [
        _format_list(gettext("From the record"), (v.describe() for v in extracted.used.values())),
        _format_list(gettext("Not used"), unused.values()),
    ]


def _format_list(title: str, items: Iterable[str]) -> str:
    lines = "\n".join(f"- {escape_markdown(translate_text(item))}" for item in items)
    return f"{gettext('{title}:').format(title=title)}\n\n{lines}" if lines else ""
