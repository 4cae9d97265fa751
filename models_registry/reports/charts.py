"""SVG charts of validation metrics. Only jobs import this module, which loads Matplotlib."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from models_registry.reports.types import JsonObject, ValidationMetrics

# The tokens of static/css/pretest.css.
TEXT_COLOR, LABEL_COLOR, GRID_COLOR, AXIS_COLOR = "#15232b", "#50626d", "#d9e1e5", "#7b8d97"
PRIMARY_COLOR, INTERVAL_COLOR = "#0b6b75", "#cfe6e8"
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": AXIS_COLOR, "linestyle": "--", "linewidth": 1.2}
FIGURE_SIZE_INCHES = (5.0, 3.7)

RC_PARAMS: dict[Any, Any] = {
    "svg.fonttype": "none",  # emit text elements, not glyph paths
    "svg.hashsalt": "pretest",  # makes the output deterministic
    "text.parse_math": False,
    "font.sans-serif": ["Inter", "Segoe UI", "Roboto", "Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 11,
    "text.color": TEXT_COLOR,
    "axes.labelcolor": LABEL_COLOR,
    "axes.edgecolor": AXIS_COLOR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": GRID_COLOR,
    "grid.linewidth": 0.6,
    "xtick.color": LABEL_COLOR,
    "ytick.color": LABEL_COLOR,
    "lines.linewidth": 2.2,
    "legend.frameon": False,
    "legend.fontsize": 10,
}


@contextmanager
def create_axes(
    x_label: str, y_label: str, *, size: tuple[float, float] = FIGURE_SIZE_INCHES
) -> Iterator[Axes]:
    """Yield styled axes. Call `render_data_url` inside the block, while the style applies."""
    with rc_context(RC_PARAMS):
        axes = Figure(figsize=size).add_axes((0.16, 0.15, 0.79, 0.81))
        axes.set(xlabel=x_label, ylabel=y_label)
        yield axes


def set_percent_formatter(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(PercentFormatter(1))


def render_data_url(axes: Axes) -> str:
    """Return the figure of `axes` as a data URL. The content security policy blocks inline SVG."""
    figure, buffer = axes.get_figure(root=True), io.BytesIO()
    assert figure
    figure.savefig(buffer, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def render_charts(metrics: ValidationMetrics) -> dict[str, str]:
    """Return the data URLs of a report's four charts, by name."""
    return {
        "calibration": render_calibration_chart(metrics["curves"]["calibration"]),
        "decision": _render_decision_curve(metrics["thresholds"], metrics["prevalence"]),
        "roc": _render_roc_chart(metrics["curves"]),
        "precision_recall": _render_precision_recall_chart(
            metrics["curves"], metrics["prevalence"]
        ),
    }


def _render_roc_chart(curves: JsonObject) -> str:
    with create_axes("False alarms (1 − specificity)", "Sensitivity") as axes:
        axes.plot(
            [0, *curves["false_alarms"]], [0, *curves["recall"]], color=PRIMARY_COLOR, label="Model"
        )
        axes.plot([0, 1], [0, 1], label="Chance", **REFERENCE_LINE_STYLE)
        axes.set(xlim=(0, 1), ylim=(0, 1.01))
        set_percent_formatter(axes.xaxis, axes.yaxis)
        axes.legend(loc="lower right")
        return render_data_url(axes)


def _render_precision_recall_chart(curves: JsonObject, prevalence: float) -> str:
    with create_axes("Recall (sensitivity)", "Precision (PPV)") as axes:
        axes.plot(curves["recall"], curves["precision"], color=PRIMARY_COLOR, label="Model")
        axes.axhline(prevalence, label="Chance", **REFERENCE_LINE_STYLE)
        axes.set(xlim=(0, 1), ylim=(0, 1.01))
        set_percent_formatter(axes.xaxis, axes.yaxis)
        axes.legend(loc="lower left" if prevalence > 0.35 else "upper right")
        return render_data_url(axes)


def render_calibration_chart(bins: list[JsonObject]) -> str:
    estimated = [calibration_bin["estimated"] for calibration_bin in bins]
    value, low, high = _stack_estimates([calibration_bin["observed"] for calibration_bin in bins])
    axis_limit = min(1.0, 1.1 * max(*estimated, *high))
    with create_axes("Estimated risk", "Observed share") as axes:
        axes.plot([0, axis_limit], [0, axis_limit], label="Perfect", **REFERENCE_LINE_STYLE)
        axes.vlines(estimated, low, high, color=PRIMARY_COLOR, linewidth=1.2)
        axes.plot(
            estimated, value, "o-", color=PRIMARY_COLOR, linewidth=1.4, label="Model, 95% interval"
        )
        axes.set(xlim=(0, axis_limit), ylim=(0, 1.01 * axis_limit))
        set_percent_formatter(axes.xaxis, axes.yaxis)
        axes.legend(loc="upper left")
        return render_data_url(axes)


def _render_decision_curve(table: list[JsonObject], prevalence: float) -> str:
    rows = [row for row in table if row["threshold"] <= min(0.9, max(0.3, 3 * prevalence))]
    thresholds = [row["threshold"] for row in rows]
    value, low, high = 100 * _stack_estimates([row["net_benefit"] for row in rows])
    treat_all = [100 * row["net_benefit_of_all"] for row in rows]
    with create_axes("Threshold for acting", "Net benefit per 100 patients") as axes:
        axes.fill_between(thresholds, low, high, color=INTERVAL_COLOR, linewidth=0)
        axes.plot(thresholds, value, color=PRIMARY_COLOR, label="Act on the model")
        axes.plot(thresholds, treat_all, label="Act on everyone", **REFERENCE_LINE_STYLE)
        axes.axhline(0, color=TEXT_COLOR, linewidth=1, label="Act on nobody")
        axes.set(xlim=(0, thresholds[-1]), ylim=(-15 * prevalence, 125 * prevalence))
        set_percent_formatter(axes.xaxis)
        axes.legend(loc="upper right")
        return render_data_url(axes)


def _stack_estimates(estimates: list[JsonObject]) -> Any:
    return np.array([[estimate[key] for estimate in estimates] for key in ("value", "low", "high")])
