"""Verdict text of a training run, rendered from its stored metrics."""

from collections.abc import Collection
from uuid import UUID

from diseases.formatting import join_phrases
from models_registry.reports.checks import (
    check_calibration,
    check_discrimination,
    is_better_than_chance,
)
from models_registry.reports.formatting import format_interval, format_metric, is_biased_comparison
from models_registry.reports.types import (
    JsonObject,
    Leaderboard,
    LeaderboardEntry,
    ModelComparison,
    PairedDifference,
    RunVerdict,
    ValidationMetrics,
)

HEADLINES = {
    "better": "Better than {}",
    "worse": "Worse than {}",
    "mixed": "Better than {} in one way, and worse in another",
    "within_noise": "No clear difference from {}",
}
TONES = {"better": "success", "worse": "error", "mixed": "warning", "within_noise": "neutral"}
SUBGROUP_TEMPLATES = {"sex": "{1} patients", "age": "patients aged {1}", "site": "{0}"}
MAX_SUBGROUP_AUROC_DROP = 0.05  # in AUROC, relative to all rows
MAX_SUBGROUP_INTERCEPT = 0.5  # in a subgroup's calibration intercept
MAX_INCOMPLETE_FRACTION = 0.5  # of the records of a recalibration, that may lack a required answer
MIN_RECALIBRATION_CLASS_COUNT = 30  # estimates the intercept to about ±0.5
ALTERNATIVE_ADVICE = " {} the live model needs far fewer, and is recommended."


def build_verdict(metrics: ValidationMetrics, *, can_update: bool) -> RunVerdict:
    """Summarize `metrics`. `can_update` is whether the baseline has an equation to update.

    For a sample that is too small, the verdict's `update` or `recalibrate` recommends that method.
    """
    baseline, sample_size = metrics["against_live"], metrics["sample_size"]
    discrimination, calibration = check_discrimination(metrics), check_calibration(metrics)
    is_ready = sample_size["enough"] and calibration.passed
    headline, tone = _compose_headline(metrics, "the live model", is_ready=is_ready)
    needs_alternative = not sample_size["enough"] and _can_adjust_baseline(metrics)
    update = needs_alternative and can_update
    recalibrate = needs_alternative and not update and _can_recalibrate(metrics)
    sentences = [
        discrimination.detail,
        _describe_baseline_comparison(baseline),
        calibration.detail,
        describe_subgroups(metrics),
    ]
    if not sample_size["enough"]:
        sentences.append(
            f"{sample_size['patients']:,} patients are too few: "
            f"it needs about {sample_size['needed']:,}."
            + (ALTERNATIVE_ADVICE.format("Updating") if update else "")
            + (ALTERNATIVE_ADVICE.format("Recalibrating") if recalibrate else "")
        )
    sentences.append(metrics.get("picked"))
    text = [sentence for sentence in sentences if sentence]
    return {
        "headline": headline,
        "tone": tone,
        "text": text,
        "update": update,
        "recalibrate": recalibrate,
    }


def update_verdict(
    verdict: RunVerdict, metrics: ValidationMetrics | LeaderboardEntry, active_ids: Collection[UUID]
) -> RunVerdict:
    """Return a stored `verdict`, reworded if its baseline is not in `active_ids`."""
    baseline = metrics["against_live"]
    if not baseline or UUID(baseline["model"]) in active_ids:
        return verdict
    name = f"version {baseline['version']} (no longer live)"
    headline, _ = _compose_headline(metrics, name, is_ready=verdict["tone"] == "success")
    return {**verdict, "headline": headline, "update": False, "recalibrate": False}


def update_leaderboard(
    leaderboard: Leaderboard | None, active_ids: Collection[UUID]
) -> Leaderboard | None:
    """Return a stored `leaderboard` with `update_verdict` applied to its verdict."""
    if leaderboard is None:
        return None
    verdict = update_verdict(leaderboard["verdict"], leaderboard["entries"][0], active_ids)
    return {**leaderboard, "verdict": verdict}


def _compose_headline(
    metrics: ValidationMetrics | LeaderboardEntry, baseline_name: str, *, is_ready: bool
) -> tuple[str, str]:
    """Return the headline and its tone."""
    if not is_better_than_chance(metrics["auroc"]):
        return "Not clearly better than chance", "error"
    if not (baseline := metrics["against_live"]):
        return "No model was live to compare with", "neutral"
    if is_biased_comparison(baseline):
        cause = "needs other answers" if baseline["is_handicapped"] else "has seen these patients"
        return f"No fair comparison: {baseline_name} {cause}", "neutral"
    headline = HEADLINES[baseline["verdict"]].format(baseline_name)
    if baseline["verdict"] == "better" and not is_ready:
        return f"{headline}, but not ready to use", "warning"
    return headline, TONES[baseline["verdict"]]


def describe_selection_bias(candidate_count: int, bias: float) -> str:
    amount = f"about {bias:.3f}" if bias >= 0.0005 else "less than 0.001"
    return (
        f"It was picked as the best of {candidate_count} on these same patients, "
        "which flatters its "
        f"AUROC, by {amount}."
    )


def describe_comparison_bias(baseline: ModelComparison) -> list[str]:
    """Return a note on each source of bias in the comparison with `baseline`."""
    notes, subset_text = [], f"so the test uses only {baseline['patients']:,} others."
    if baseline["seen"]:
        result = "so its figures here are flattered." if baseline["is_flattered"] else subset_text
        notes.append(
            f"Version {baseline['version']} was trained on {baseline['seen']:,} "
            f"of these patients, {result}"
        )
    if baseline["unanswered"]:
        result = (
            "so its figures here do not show it in use."
            if baseline["is_handicapped"]
            else subset_text
        )
        notes.append(
            f"{baseline['unanswered']:,} records would get no probability from version "
            f"{baseline['version']}, {result}"
        )
    return notes


def _can_recalibrate(metrics: ValidationMetrics) -> bool:
    size = metrics["sample_size"]
    class_count = min(size["cases"], size["patients"] - size["cases"])
    return class_count >= MIN_RECALIBRATION_CLASS_COUNT and not metrics["is_case_control"]


def _can_adjust_baseline(metrics: ValidationMetrics) -> bool:
    """Return whether the records are new to the baseline, and have the answers that it needs."""
    if not (baseline := metrics["against_live"]):
        return False
    return (
        not baseline["is_flattered"]
        and baseline["unanswered"] <= MAX_INCOMPLETE_FRACTION * metrics["patients"]
    )


def _describe_baseline_comparison(baseline: ModelComparison | None) -> str | None:
    if not baseline:
        return None
    auroc, brier = baseline["auroc"], baseline["brier"]
    assert brier
    differences = (
        f"Against version {baseline['version']}, its AUROC differs by "
        f"{_format_difference(auroc)} and its "
        f"Brier score, where lower is better, by {_format_difference(brier)}."
    )
    noise = "That is within noise." if baseline["verdict"] == "within_noise" else None
    return " ".join(filter(None, [differences, noise, *describe_comparison_bias(baseline)]))


def _format_difference(difference: PairedDifference) -> str:
    return f"{format_metric(difference['value'], '+.3f')} ({format_interval(difference, '+.3f')})"


def describe_subgroups(metrics: ValidationMetrics) -> str | None:
    measured = [group for group in metrics["subgroups"] if "auroc" in group]
    findings = [
        f"{SUBGROUP_TEMPLATES[group['by']].format(group['name'], group['name'].lower())} "
        f"({join_phrases(deficits)})"
        for group in measured
        if (deficits := list_subgroup_deficits(group, metrics["auroc"]["value"]))
    ]
    if findings:
        return f"It does clearly less well for {'; '.join(findings)}."
    return (
        "No sex, age band or site that could be measured fares clearly worse." if measured else None
    )


def list_subgroup_deficits(group: JsonObject, overall_auroc: float) -> list[str]:
    auroc, intercept, deficits = group["auroc"], group["calibration_intercept"], []
    if auroc["high"] < overall_auroc and auroc["value"] < overall_auroc - MAX_SUBGROUP_AUROC_DROP:
        deficits.append(f"AUROC {auroc['value']:.2f}")
    if (
        intercept["value"]
        and abs(intercept["value"]) > MAX_SUBGROUP_INTERCEPT
        and intercept["low"] * intercept["high"] > 0
    ):
        deficits.append(f"estimates too {'low' if intercept['value'] > 0 else 'high'}")
    return deficits
