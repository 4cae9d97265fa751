"""The verdict of a validation, with its explanation and next step for an admin."""

from collections.abc import Iterator
from typing import Any, cast

from diagnosis_site.templatetags.pages import format_percent
from models_registry.datasets.training_data import MIN_CLASS_COUNT
from models_registry.reports.checks import (
    check_calibration,
    check_discrimination,
    is_better_than_chance,
)
from models_registry.reports.formatting import format_interval
from models_registry.reports.types import NullableInterval
from models_registry.reports.verdicts import describe_subgroups, list_subgroup_deficits
from models_registry.validations.types import (
    PerformanceMetrics,
    ValidationFindings,
    ValidationVerdict,
    VerdictCode,
)

MIN_VERDICT_CLASS_COUNT = 30
MIN_CONFIRMATION_CLASS_COUNT = 100  # Vergouwe et al., J Clin Epidemiol 2005
MIN_USEFUL_AUROC = 0.7
MAX_EXCLUDED_FRACTION = 0.5  # of the records, for lacking a required answer
HETEROGENEITY_SIGNIFICANCE_LEVEL = 0.05
MIN_NOTABLE_I_SQUARED = 0.5

UPDATE_ADVICE = "Update the model with your records, and read its report before making it live."
MORE_RECORDS_ADVICE = "Import more records with confirmed outcomes, and validate again."
# The headline, tone and next step of each verdict.
VERDICTS: dict[VerdictCode, tuple[str, str, str]] = {
    "too_few_cases": ("Too few patients to tell", "neutral", MORE_RECORDS_ADVICE),
    "unreliable_records": (
        "These records cannot tell whether it works",
        "warning",
        "Validate on real records, with the answers as they were known before the diagnosis.",
    ),
    "poor_discrimination": (
        "It does not tell these patients apart well",
        "error",
        f"Check that the outcome and the units were imported correctly. {UPDATE_ADVICE}",
    ),
    "miscalibrated": ("Its probabilities are off for these patients", "warning", UPDATE_ADVICE),
    "inconclusive": ("These records do not settle it", "neutral", MORE_RECORDS_ADVICE),
    "uneven": (
        "It works overall, but not equally for everyone",
        "warning",
        "Read the results by group and site below, and tell the doctors who see those patients.",
    ),
    "promising": (
        "It looks right so far",
        "neutral",
        f"Validate again when you have {MIN_CONFIRMATION_CLASS_COUNT} patients with the outcome "
        "and as many without, which is what it takes to confirm this.",
    ),
    "works": (
        "It works on these patients",
        "success",
        "It needs no correction. Watch the Monitoring page, and validate again on later records.",
    ),
}
UPDATE_CODES = ("poor_discrimination", "miscalibrated", "inconclusive")
HETEROGENEITY_SUBJECTS = {
    "auroc": "How well it ranks patients",
    "calibration_intercept": "How far its level of risk is off",
    "calibration_slope": "How extreme its estimates are",
}


def build_verdict(findings: ValidationFindings) -> ValidationVerdict:
    code, metrics = _choose_code(findings), findings["metrics"]
    headline, tone, next_step = VERDICTS[code]
    text = [*_describe_sample(findings), *findings["warnings"]]
    if metrics and code != "too_few_cases":
        text += _describe_performance(metrics)
    if _is_mostly_unanswered(findings):
        next_step = "Import the answers that these records lack, and validate again."
    elif metrics and code in ("too_few_cases", "inconclusive"):
        next_step += " You already have enough to update the model."
    elif not findings["records"] and _count_excluded(findings, "trained_on"):
        next_step = "Validate on patients whom this version has not seen, such as later ones."
    return {
        "code": code,
        "headline": headline,
        "tone": tone,
        "text": text,
        "next_step": next_step,
        "suggests_update": bool(metrics) and code in (*UPDATE_CODES, "too_few_cases"),
    }


def _choose_code(findings: ValidationFindings) -> VerdictCode:
    """Return the first verdict that applies. A failure counts only if its interval supports it."""
    metrics, class_count = findings["metrics"], min(findings["cases"], findings["controls"])
    if metrics is None or class_count < MIN_VERDICT_CLASS_COUNT:
        return "too_few_cases"
    if findings["warnings"] or _is_mostly_unanswered(findings):
        return "unreliable_records"
    auroc, is_calibrated = metrics["auroc"], check_calibration(cast("Any", metrics)).passed
    if auroc["high"] < MIN_USEFUL_AUROC:
        return "poor_discrimination"
    if not is_calibrated and (
        _excludes_value(metrics["calibration_slope"], 1)
        or _excludes_value(metrics["calibration_intercept"], 0)
    ):
        return "miscalibrated"
    if not (is_calibrated and is_better_than_chance(auroc) and auroc["value"] >= MIN_USEFUL_AUROC):
        return "inconclusive"
    if _list_heterogeneous_metrics(metrics) or any(
        list_subgroup_deficits(group, auroc["value"])
        for group in metrics["subgroups"]
        if "auroc" in group
    ):
        return "uneven"
    return "works" if class_count >= MIN_CONFIRMATION_CLASS_COUNT else "promising"


def _excludes_value(estimate: NullableInterval, value: float) -> bool:
    low, high = estimate["low"], estimate["high"]
    return low is not None and high is not None and not low <= value <= high


def _count_excluded(findings: ValidationFindings, code: str) -> int:
    return sum(row["records"] for row in findings["left_out"] if row["code"] == code)


def _is_mostly_unanswered(findings: ValidationFindings) -> bool:
    count = _count_excluded(findings, "unanswered")
    return count > MAX_EXCLUDED_FRACTION * (count + findings["records"])


def _list_heterogeneous_metrics(metrics: PerformanceMetrics) -> list[str]:
    return [
        name
        for name, pooled in cast("dict[str, Any]", metrics["pooled"]).items()
        if pooled
        and pooled["p"] < HETEROGENEITY_SIGNIFICANCE_LEVEL
        and pooled["i_squared"] >= MIN_NOTABLE_I_SQUARED
    ]


def _describe_sample(findings: ValidationFindings) -> Iterator[str]:
    cases, controls = findings["cases"], findings["controls"]
    sample = f"Patients tested on: {cases:,} with the outcome and {controls:,} without."
    if (record_count := findings["records"]) > cases + controls:
        sample += (
            f" There are {record_count:,} records: those of one patient, or with matching answers, "
            "count once here."
        )
    yield sample
    if min(cases, controls) < MIN_VERDICT_CLASS_COUNT:
        yield f"A verdict needs {MIN_VERDICT_CLASS_COUNT} of each. " + (
            "The figures below could be far off."
            if findings["metrics"]
            else f"Figures are shown from {MIN_CLASS_COUNT} of each."
        )
    for row in findings["left_out"]:
        yield f"{row['records']:,} left out: {row['reason']}"


def _describe_performance(metrics: PerformanceMetrics) -> Iterator[str]:
    report_metrics = cast("Any", metrics)  # has every key that these descriptions read
    yield check_discrimination(report_metrics).detail
    if not metrics["is_case_control"]:
        yield (
            f"It expected the outcome in {format_percent(metrics['mean_estimate'])} of them, "
            f"and {format_percent(metrics['prevalence'])} had it."
        )
    calibration = check_calibration(report_metrics)
    yield calibration.detail
    for name, band in zip(("intermediate or high", "high"), metrics["bands"], strict=True):
        yield (
            f"It rates as {name} risk (from {format_percent(band['threshold'], 1)}) "
            f"{format_percent(band['sensitivity']['value'])} of those with the outcome "
            f"({format_interval(band['sensitivity'], '%')}), and "
            f"{format_percent(1 - band['specificity']['value'])} of those without."
        )
    # An overall miscalibration would be repeated for every subgroup.
    if calibration.passed and (subgroup_text := describe_subgroups(report_metrics)):
        yield subgroup_text
    for name in _list_heterogeneous_metrics(metrics):
        yield f"{HETEROGENEITY_SUBJECTS[name]} differs between sites by more than chance."
