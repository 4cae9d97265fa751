"""Formatting of metrics for pages and the terminal."""

from diagnosis_site.languages.formats import localize_decimal
from diagnosis_site.templatetags.pages import format_percent
from diseases.formatting import format_range
from models_registry.reports.types import AnyInterval, ComparisonMetric, ModelComparison

METRIC_NAMES: dict[ComparisonMetric, str] = {"auroc": "AUROC", "brier": "Brier"}
VERDICT_LABELS = {
    "better": "Better",
    "worse": "Worse",
    "mixed": "Mixed",
    "within_noise": "Within noise",
}


def is_biased_comparison(comparison: ModelComparison) -> bool:
    """Return whether a bias in the baseline's scores could explain the result of `comparison`.

    Training overlap favors the baseline, and missing inputs favor the candidate.
    """
    if comparison.get("is_handicapped"):
        return comparison["verdict"] != "worse"
    return bool(comparison.get("is_flattered")) and comparison["verdict"] != "better"


def get_verdict_label(comparison: ModelComparison) -> str:
    return (
        "Not a fair test"
        if is_biased_comparison(comparison)
        else VERDICT_LABELS[comparison["verdict"]]
    )


def describe_differences(comparison: ModelComparison) -> list[tuple[str, str]]:
    """Return each difference that decided the verdict, or all if none did, with its p-value."""
    descriptions = []
    for key in comparison.get("decided_by") or METRIC_NAMES:
        if difference := comparison[key]:
            p = "p < 0.001" if difference["p"] < 0.001 else f"p = {difference['p']:.3f}"
            # A Brier score can differ significantly by less than 0.0005.
            format_spec = "+.4f" if key == "brier" else "+.3f"
            descriptions.append(
                (f"{METRIC_NAMES[key]} {format_metric(difference['value'], format_spec)}", p)
            )
    return descriptions


def format_metric(value: float | None, format_spec: str) -> str:
    """Format `value` with `format_spec`, such as `+.3f`, or `%` for a whole percentage."""
    if value is None:
        return "–"
    if format_spec == "%":
        return format_percent(value)
    return localize_decimal(format(value, format_spec.replace(".", "z.")).replace("-", "−"))


def format_interval(estimate: AnyInterval | None, format_spec: str) -> str:
    if not estimate or estimate["low"] is None:
        return ""
    low, high = (format_metric(bound, format_spec) for bound in (estimate["low"], estimate["high"]))
    return format_range(low, high)
