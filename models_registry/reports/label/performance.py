"""A label's Performance section."""

from diagnosis_site.templatetags.pages import format_percent
from diseases.messages import format_message, join_messages
from diseases.messages import mark_text as _
from models_registry.clinic_selection import can_view_clinics
from models_registry.learning import rf_cl
from models_registry.reports.formatting import format_interval, format_metric
from models_registry.reports.label.context import NOT_ASSESSED, LabelContext, LabelItems
from models_registry.reports.types import AnyInterval

EXTERNAL_SCHEMES = ("site", "date", "separate")
SUBGROUP_TITLES = {"sex": _("AUROC by sex"), "age": _("AUROC by age"), "site": _("AUROC by site")}


def describe_performance(context: LabelContext) -> LabelItems:
    metrics = context.metrics
    test_sources = context.dataset.summary["tested_sources"] if context.dataset else []
    return {
        _("Calibration slope"): _format_estimate(metrics["calibration_slope"] if metrics else None),
        _("Calibration intercept"): _format_estimate(
            metrics["calibration_intercept"] if metrics else None
        ),
        _("At the high band"): _describe_threshold_metrics(context),
        **{title: _describe_subgroups(context, key) for key, title in SUBGROUP_TITLES.items()},
        _("Other places or times"): _describe_external_validation(context),
        _("On this site’s patients"): "" if "hospital" in test_sources else NOT_ASSESSED,
        _("By ethnicity or income"): NOT_ASSESSED,
        _("Effect on patients’ outcomes"): NOT_ASSESSED,
    }


def _describe_external_validation(context: LabelContext) -> str:
    if context.version.is_starter and context.version.method == rf_cl.METHOD:
        return _(
            "The table above is of a cohort that played no part in the equation. Everyone "
            "in it was referred for angiography, so its level of risk is far above a "
            "clinic’s."
        )
    if context.version.is_starter:
        return _("Only as far as the table above shows. Each row comes from a refit.")
    if (
        context.metrics
        and context.version.run
        and context.version.run.settings["validation"] in EXTERNAL_SCHEMES
    ):
        return f"{context.metrics['protocol']}."
    return NOT_ASSESSED


def _describe_threshold_metrics(context: LabelContext) -> str:
    if not context.metrics:
        return NOT_ASSESSED
    threshold = context.policy.high_from
    row = min(context.metrics["thresholds"], key=lambda row: abs(row["threshold"] - threshold))
    keys = ("sensitivity", "specificity", "ppv", "npv")
    return _(
        "From {threshold}: sensitivity {sensitivity}, specificity {specificity}, PPV {ppv}, "
        "NPV {npv}.",
        threshold=format_percent(row["threshold"]),
        **{key: _format_estimate(row[key], "%") for key in keys},
    )


def _describe_subgroups(context: LabelContext, attribute: str) -> str:
    subgroups = context.metrics["subgroups"] if context.metrics else ()
    groups, run = [group for group in subgroups if group["by"] == attribute], context.version.run
    is_masked = attribute == "site" and run and not can_view_clinics(run.settings.get("clinics"))
    parts = [
        join_messages(
            ": ",
            (
                str(number if is_masked else group["name"]),
                _format_estimate(group.get("auroc")) or _("not assessed"),
            ),
        )
        for number, group in enumerate(groups, 1)
    ]
    return join_messages("; ", parts) or NOT_ASSESSED


def _format_estimate(estimate: AnyInterval | None, format_spec: str = ".2f") -> str:
    if not estimate or estimate["value"] is None:
        return _("not assessed") if estimate else ""
    value, interval = (
        format_metric(estimate["value"], format_spec),
        format_interval(estimate, format_spec),
    )
    return format_message("{value} ({interval})", value=value, interval=interval)
