"""Plain-text rendering of a finished run, for the `train` command."""

import textwrap

from models_registry.clinic_selection import describe_clinics
from models_registry.models import Dataset, TrainingRun
from models_registry.reports.formatting import (
    METRIC_NAMES,
    format_interval,
    format_metric,
    get_verdict_label,
    is_biased_comparison,
)
from models_registry.reports.types import AnyInterval, Leaderboard, ModelComparison

LINE_WIDTH = 100
FIELD_USAGE_PHRASES = {True: "used, though", False: "left out:"}


def format_run(run: TrainingRun) -> str:
    leaderboard, dataset = run.leaderboard, run.dataset
    assert leaderboard
    assert dataset
    verdict = leaderboard["verdict"]
    failures = [
        f"{failure['title']} failed. {failure['detail']}" for failure in leaderboard["failures"]
    ]
    versions = run.versions.defer_content().order_by("number")
    sections = [
        [f"{leaderboard['entries'][0]['title']}: {verdict['headline'].lower()}.", *verdict["text"]],
        _describe_dataset(dataset),
        [f"{leaderboard['protocol']}:", *_format_leaderboard(leaderboard)],
        failures,
        [f"Version {version.number}, {version.id}: {version.title}" for version in versions],
        ["Nothing has gone live. Read a version's report, and activate it, on the Models page."],
    ]
    return format_sections(sections)


def format_sections(sections: list[list[str]]) -> str:
    """Join the non-empty `sections` with blank lines, wrapping each line that is not indented."""
    return "\n\n".join("\n".join(map(_wrap_line, lines)) for lines in sections if lines)


def _wrap_line(line: str) -> str:
    return line if line.startswith(" ") else textwrap.fill(line, LINE_WIDTH)


def _describe_dataset(dataset: Dataset) -> list[str]:
    summary = dataset.summary
    return [
        f"Dataset {dataset.sha256[:12]}: {summary['records']:,} {' and '.join(dataset.sources)} "
        f"records of {summary['patients']:,} patients, {summary['cases']:,} with the outcome "
        f"({dataset.sampling.replace('_', '-')}).",
        *([f"Clinics: {describe_clinics(keys)}."] if (keys := summary.get("clinics")) else []),
        *(
            f"{exclusion['records']:,} left out: {exclusion['reason']}"
            for exclusion in summary["left_out"]
        ),
        *(
            f"{exclusion['label']} was {FIELD_USAGE_PHRASES[exclusion['used']]} "
            f"{exclusion['reason']}."
            for exclusion in summary["objections"]
        ),
    ]


def _format_leaderboard(leaderboard: Leaderboard) -> list[str]:
    covered_count = leaderboard["patients_where_score_applies"]
    rows = [("", "AUROC (95%)", "Brier", "Slope", "Against live", f"On score's {covered_count:,}")]
    for entry in leaderboard["entries"]:
        auroc, comparison = entry.get("auroc"), entry.get("against_live")
        rows.append(
            (
                entry["title"],
                f"{format_metric(auroc['value'], '.3f')} ({format_interval(auroc, '.3f')})"
                if auroc
                else "",
                _format_value(entry.get("brier"), ".3f"),
                _format_value(entry.get("calibration_slope"), ".2f"),
                _describe_comparison(comparison) if comparison else "",
                _format_value(entry["auroc_where_score_applies"], ".3f"),
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def _describe_comparison(comparison: ModelComparison) -> str:
    """Return the verdict of `comparison`, with the metrics that decided it."""
    metric_names = [METRIC_NAMES[key] for key in comparison["decided_by"]]
    suffix = (
        f" ({', '.join(metric_names)})"
        if metric_names and not is_biased_comparison(comparison)
        else ""
    )
    return get_verdict_label(comparison) + suffix


def _format_value(estimate: AnyInterval | None, format_spec: str) -> str:
    return format_metric(estimate["value"], format_spec) if estimate else ""
