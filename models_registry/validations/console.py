"""Plain-text rendering of a finished validation, for the `validate` command."""

from typing import Any

from models_registry.models import Validation
from models_registry.reports.console import format_sections
from models_registry.reports.formatting import format_interval, format_metric

METRIC_LABELS = {
    "auroc": "AUROC",
    "calibration_slope": "slope",
    "calibration_intercept": "intercept",
}


def format_validation(validation: Validation) -> str:
    assert validation.report
    verdict, metrics = validation.report["verdict"], validation.report["metrics"]
    version = validation.version
    sections = [
        [f"Version {version.number}, {version.title}: {verdict['headline'].lower()}."],
        verdict["text"],
        [_format_site(site) for site in metrics["sites"]] if metrics else [],
        [
            f"Pooled over {pooled['sites']} sites: {_format_estimate(name, pooled)}, "
            f"I² {pooled['i_squared']:.0%}."
            for name, pooled in (metrics["pooled"] if metrics else {}).items()
            if pooled
        ],
        [f"Next: {verdict['next_step']}", f"Full report: {validation.get_absolute_url()}"],
    ]
    return format_sections(sections)


def _format_site(site: dict[str, Any]) -> str:
    estimates = [_format_estimate(name, site[name]) for name in METRIC_LABELS if name in site]
    counts = f"{site['cases']:,} of {site['patients']:,} with the outcome"
    return f"  {site['name']} ({counts}): {', '.join(estimates) or 'too few to assess'}"


def _format_estimate(name: str, estimate: Any) -> str:
    value, interval = format_metric(estimate["value"], ".2f"), format_interval(estimate, ".2f")
    return f"{METRIC_LABELS[name]} {value}" + (f" ({interval})" if interval else "")
