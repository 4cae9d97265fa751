"""Template filters that format the registry's metrics."""

from collections.abc import Mapping
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join

from diseases import get_disease
from models_registry.clinic_selection import describe_clinics
from models_registry.reports.formatting import (
    describe_differences,
    format_interval,
    format_metric,
    get_verdict_label,
    is_biased_comparison,
)
from models_registry.reports.types import AnyInterval, ModelComparison
from models_registry.reports.verdicts import TONES

register = template.Library()
register.filter(format_metric)

STATUS_TONES = {"succeeded": "success", "failed": "error", "cancelled": "neutral"}


@register.filter
def format_estimate(estimate: AnyInterval | None, format_spec: str) -> str:
    """Render the value of `estimate` with its 95% interval."""
    if not estimate or estimate["value"] is None:
        return "–"
    value = format_metric(estimate["value"], format_spec)
    return format_html(
        '{} <span class="hint interval">{}</span>', value, format_interval(estimate, format_spec)
    )


@register.filter
def format_comparison(comparison: ModelComparison | None) -> str:
    if not comparison:
        return "–"
    tone = "neutral" if is_biased_comparison(comparison) else TONES[comparison["verdict"]]
    differences = format_html_join(
        " ",
        '<span class="hint interval difference">{}, <span>{}</span></span>',
        describe_differences(comparison),
    )
    return format_html(
        '<span class="tag {}">{}</span> {}', tone, get_verdict_label(comparison), differences
    )


@register.filter
def format_status(status: str) -> str:
    tone = STATUS_TONES.get(status, "")
    return format_html('<span class="tag {}">{}</span>', tone, status.capitalize())


@register.filter
def format_clinics(stored: Mapping[str, Any]) -> str:
    """Name the clinics in `stored`, a dataset's summary or a validation's settings."""
    return describe_clinics(stored.get("clinics"))


@register.filter
def get_disease_name(disease_key: str) -> str:
    return get_disease(disease_key).name
