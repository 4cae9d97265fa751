"""A label's Data section."""

from collections.abc import Iterator, Mapping
from typing import Any

from diagnosis_site.templatetags.pages import format_percent
from diseases.fields import capitalize_text, lowercase_label
from diseases.formatting import end_sentence, format_number, format_range, join_phrases
from diseases.messages import (
    format_message,
    join_messages,
    join_sentences,
    mark_in_context,
    mark_plural,
    mark_text,
)
from diseases.messages import mark_text as _
from models_registry.clinic_selection import describe_clinics
from models_registry.model_card import PUBLISHED_SOURCE
from models_registry.reports.label.context import NOT_ASSESSED, LabelContext, LabelItems
from models_registry.reports.types import RILEY_RULE

SOURCE_NAMES = {
    # Translators: a kind of records in "{sources} records."
    "hospital": mark_in_context("records", "hospital"),
    "external": mark_in_context("records", "external"),
    "public": mark_in_context("records", "public"),
    "synthetic": mark_in_context("records", "synthetic"),
}


def describe_data(context: LabelContext) -> LabelItems:
    card, summary = context.card, context.dataset.summary if context.dataset else {}
    sampling = (
        _("Case-control.")
        if card.sampling == "case_control"
        else mark_in_context("model label", "Cohort.")
    )
    exclusions = [
        join_messages(
            ": ", (format_number(exclusion["records"], ","), mark_text(exclusion["reason"]))
        )
        for exclusion in summary.get("left_out", ())
    ]
    dates = summary.get("dates")
    return {
        mark_in_context("model label", "Source"): join_sentences(
            *_describe_sources(context), *card.credits
        ),
        mark_in_context("model label", "Sampling"): sampling,
        # An imported recalibration's card has only the counts of the recalibration.
        _("Trained on"): ""
        if context.original.card["recalibrated"]
        else _describe_size(context.original.card),
        _("Updated from"): _(
            "Version {number}, whose training it carries forward.", number=str(parent.number)
        )
        if (parent := context.original.parent)
        else "",
        _("Recalibrated on"): _describe_size(context.metrics["sample_size"])
        if card.recalibrated and context.metrics
        else "",
        mark_in_context("model label", "Clinics"): describe_clinics(summary.get("clinics"))
        if context.dataset and summary.get("clinics") != []
        else "",
        mark_in_context("model label", "Sites"): format_number(summary["sites"], ",")
        if summary.get("sites")
        else "",
        mark_in_context("model label", "Dates"): format_range(*dates)
        if dates
        else (_("Not recorded.") if summary else ""),
        _("Records left out"): join_sentences(*exclusions),
        _("Most often unknown"): _describe_missing_rates(context),
        _("Sample size"): _describe_sample_size(context),
    }


def _describe_sources(context: LabelContext) -> Iterator[str]:
    if PUBLISHED_SOURCE in context.card.sources:
        yield _("A published equation.")
    if record_sources := [source for source in context.card.sources if source != PUBLISHED_SOURCE]:
        names = [SOURCE_NAMES.get(source, source) for source in record_sources]
        yield capitalize_text(_("{sources} records.", sources=join_phrases(names)))


def _describe_missing_rates(context: LabelContext) -> str:
    missing_rates = {
        lowercase_label(context.disease.fields[name].label): profile["unknown"]
        / (profile["unknown"] + sum(profile["counts"]))
        for name, profile in context.version.profile.items()
        if profile["unknown"]
    }
    top_labels = sorted(missing_rates, key=lambda label: (-missing_rates[label], label))[:5]
    parts = (join_sentences(label, format_percent(missing_rates[label])) for label in top_labels)
    return capitalize_text(join_messages("; ", parts))


def _describe_sample_size(context: LabelContext) -> str:
    if not context.metrics:
        return NOT_ASSESSED
    size = context.metrics["sample_size"]
    template = (
        _("Enough: by {rule} it needs {count} patients.")
        if size["enough"]
        else _("Too few: by {rule} it needs {count} patients.")
    )
    is_riley = size["rule"] == RILEY_RULE
    rule = _("Riley’s criteria") if is_riley else _("the minimum count of each outcome")
    return format_message(template, rule=rule, count=format_number(size["needed"], ","))


def _describe_size(counts: Mapping[str, Any]) -> str:
    count = counts["patients"]
    patients = mark_plural(
        "{count} patient", "{count} patients", count, count=format_number(count, ",")
    )
    if counts["cases"] is None:
        return end_sentence(patients)
    return _(
        "{patients}, {cases} with the outcome.",
        patients=patients,
        cases=format_number(counts["cases"], ","),
    )
