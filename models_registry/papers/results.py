"""Experiment results and their JSON and Markdown formats."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from models_registry.learning.features import Floats

CONFUSION_CELLS = ("true_negatives", "false_positives", "false_negatives", "true_positives")
METRIC_NAMES = ("sensitivity", "specificity", "accuracy", "balanced_accuracy")
PublishedMetrics = Mapping[str, float]


@dataclass(frozen=True)
class MethodResult:
    """One method's confusion matrices, its `published` metrics and extra JSON `details`."""

    method: str
    confusion: Floats  # (n_repeats, n_folds, 4), ordered as CONFUSION_CELLS
    published: PublishedMetrics = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)

    def compute_fold_metric(self, metric: str) -> Floats:
        """Return `metric`, one of `METRIC_NAMES`, with shape (n_repeats, n_folds)."""
        tn, fp, fn, tp = np.moveaxis(self.confusion, -1, 0)
        sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
        accuracy = (tp + tn) / (tp + tn + fp + fn)
        values = sensitivity, specificity, accuracy, (sensitivity + specificity) / 2
        return values[METRIC_NAMES.index(metric)]

    def compute_mean(self, metric: str) -> float:
        return float(self.compute_fold_metric(metric).mean())

    def compute_sd(self, metric: str) -> float:
        """Return the sample standard deviation of `metric` over all folds."""
        return float(self.compute_fold_metric(metric).std(ddof=1))

    def format_mean_and_sd(self, metric: str) -> str:
        mean, sd = self.compute_mean(metric), self.compute_sd(metric)
        return f"{format_percent(mean)} ± {format_percent(sd)}"

    @property
    def mean_confusion(self) -> dict[str, float]:
        """The confusion matrix summed over folds and averaged over repeats."""
        return dict(
            zip(CONFUSION_CELLS, self.confusion.sum(axis=1).mean(axis=0).tolist(), strict=True)
        )

    @property
    def false_discovery_rate(self) -> float:
        """FP / (TP + FP), which two of the papers report under other names."""
        false_positives = self.mean_confusion["false_positives"]
        return (
            false_positives / (false_positives + self.mean_confusion["true_positives"])
            if false_positives
            else 0.0
        )

    def to_json(self) -> dict[str, Any]:
        repeat_accuracies = self.compute_fold_metric("accuracy").mean(axis=1)
        return {
            "method": self.method,
            **{metric: self.compute_mean(metric) for metric in METRIC_NAMES},
            **{f"{metric}_sd": self.compute_sd(metric) for metric in METRIC_NAMES},
            "accuracy_range_over_repeats": [
                float(repeat_accuracies.min()),
                float(repeat_accuracies.max()),
            ],
            "confusion": self.mean_confusion,
            **dict.fromkeys(f"published_{metric}" for metric in METRIC_NAMES[:3]),
            **{f"published_{name}": value for name, value in self.published.items()},
            **self.details,
        }


@dataclass(frozen=True)
class ExperimentReport:
    """An experiment's `results`, and the text `sections` that present them."""

    cohort: str
    is_comparable: bool  # whether the cohort is the one that the paper used
    results: list[MethodResult]
    sections: list[str]

    def to_json(self) -> list[dict[str, Any]]:
        metadata = {"cohort": self.cohort, "comparable": self.is_comparable}
        return [result.to_json() | metadata for result in self.results]

    def to_text(self) -> str:
        caveat = "The paper's patients are not available, so its figures are not comparable."
        return "\n\n".join([self.cohort, *([] if self.is_comparable else [caveat]), *self.sections])


def format_percent(proportion: float | None) -> str:
    return "" if proportion is None else f"{100 * proportion:.1f}"


def format_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return `title` followed by a Markdown table with aligned columns."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths, strict=True)) for row in cells)
    return "\n".join([title, "", *(f"| {line} |" for line in lines)])


def format_results_table(title: str, results: Iterable[MethodResult]) -> str:
    """Return a table of the confusion matrix, metrics and published metrics of `results`."""

    def format_row(result: MethodResult) -> list[str]:
        counts = [f"{count:.0f}" for count in reversed(result.mean_confusion.values())]
        measured = [result.format_mean_and_sd(metric) for metric in METRIC_NAMES]
        published = [format_percent(result.published.get(metric)) for metric in METRIC_NAMES[:3]]
        published_text = " / ".join(text or "–" for text in published) if any(published) else ""
        return [result.method, *counts, *measured, published_text]

    header = ["Method", "TP", "FN", "FP", "TN", "Sensitivity", "Specificity", "Accuracy"]
    header += ["Balanced", "Paper (sens. / spec. / acc.)"]
    return format_table(f"{title} (%, mean ± SD over folds)", header, map(format_row, results))
