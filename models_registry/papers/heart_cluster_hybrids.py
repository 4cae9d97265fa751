"""Three methods with and without k-means, for heart disease (Shouman, Turner and Stocker, 2013)."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from models_registry.learning.features import Floats
from models_registry.learning.methods.hybrids import BASE_METHODS
from models_registry.learning.methods.kmeans_1d import RANDOM_INITIALIZERS
from models_registry.learning.validation.comparison import run_corrected_t_test
from models_registry.papers.hybrid_grid import CLUSTER_FEATURES, GRID, predict_grid
from models_registry.papers.hybrid_published import (
    PUBLISHED_BASE_METRICS,
    PUBLISHED_T_TESTS,
    get_published_hybrid_metrics,
)
from models_registry.papers.protocol import (
    FOLD_COUNT,
    SEED,
    ProgressTracker,
    compute_confusion_matrix,
    run_trials,
    select_cleveland,
)
from models_registry.papers.results import (
    ExperimentReport,
    MethodResult,
    format_percent,
    format_results_table,
    format_table,
)
from patients.cohorts import Cohort

DISEASE = "heart"


def run_experiment(cohort: Cohort, repeats: int, track: ProgressTracker) -> ExperimentReport:
    """Cross-validate the base methods and every hybrid in `GRID` on `cohort` `repeats` times."""
    data = select_cleveland(cohort)
    folds, rng = data.make_folds(repeats), np.random.default_rng(SEED)
    trials = run_trials(
        {name: data.build_estimator(name) for name in PUBLISHED_BASE_METRICS}, data, folds
    )
    base_results = [
        MethodResult(name, trial.confusion_by_repeat, PUBLISHED_BASE_METRICS[name])
        for name, trial in trials.items()
    ]
    grid = [
        compute_confusion_matrix(data.y[fold.test], predict_grid(data, fold, rng))
        for fold in track(folds)
    ]
    hybrids = list(
        _iter_hybrid_results(
            np.reshape(grid, (repeats, FOLD_COUNT, len(GRID), len(BASE_METHODS), 4))
        )
    )
    age_results = [result for result in hybrids if result.details["on"] == "age"]
    sections = [
        format_results_table(f"Alone, {repeats} × 10-fold cross-validation", base_results),
        format_results_table("Behind k-means on age", age_results),
        "The best of ten is picked on the test folds, which flatters it. The paper does not say "
        "whether its figure\nis the mean or the best, so it stands beside both.",
        *(_format_accuracy_table(feature_name, hybrids) for feature_name in CLUSTER_FEATURES),
        _run_t_tests({result.method: result for result in base_results + hybrids}),
    ]
    return ExperimentReport(
        data.format_summary("Cleveland, complete rows"), True, base_results + hybrids, sections
    )


def _iter_hybrid_results(grid: Floats) -> Iterator[MethodResult]:
    """Yield results from `grid`, of shape (n_repeats, n_folds, len(GRID), n_base_methods, 4)."""
    for method_index, base_method in enumerate(BASE_METHODS):
        for (feature_name, init, n_clusters), grid_indices in groupby(
            range(len(GRID)), lambda index: GRID[index][:3]
        ):
            runs = grid[:, :, :, method_index][:, :, list(grid_indices)]
            summaries = (
                _summarize_runs(runs) if init in RANDOM_INITIALIZERS else {"": runs[:, :, 0]}
            )
            for summary, matrices in summaries.items():
                label = (
                    f"kmeans_{base_method}, {feature_name}, {n_clusters} {init} {summary}".strip()
                )
                published = (
                    get_published_hybrid_metrics(base_method, init, n_clusters)
                    if feature_name == "age"
                    else {}
                )
                details = {
                    "inner": base_method,
                    "on": feature_name,
                    "start": init,
                    "clusters": n_clusters,
                }
                yield MethodResult(
                    label, matrices, published, details | {"of_ten": summary or None}
                )


def _summarize_runs(runs: Floats) -> dict[str, Floats]:
    """Return the mean confusion matrices of the random `runs`, and those of the best run."""
    accuracy = (runs[..., 0] + runs[..., 3]) / runs.sum(axis=-1)
    best = accuracy.mean(axis=1).argmax(axis=1)
    return {"mean": runs.mean(axis=2), "best": runs[np.arange(len(runs)), :, best]}


def _format_accuracy_table(feature_name: str, hybrids: list[MethodResult]) -> str:
    rows: dict[str, dict[str, str]] = {}
    for result in hybrids:
        if result.details["on"] == feature_name:
            name = " ".join(result.details[key] or "" for key in ("inner", "start", "of_ten"))
            cell = format_percent(result.compute_mean("accuracy"))
            if result.published:
                cell += f" ({format_percent(result.published['accuracy'])})"
            rows.setdefault(name, {"Method": name})[f"{result.details['clusters']} clusters"] = cell
    unit = "%, the paper's in brackets" if feature_name == "age" else "%"
    cells = [list(row.values()) for row in rows.values()]
    return format_table(
        f"Accuracy behind k-means on {feature_name} ({unit})", list(rows[name]), cells
    )


def _run_t_tests(results: dict[str, MethodResult]) -> str:
    """Return a table of the paper's t-tests, and add each test to its first method's `details`."""
    rows = []
    for first, second, published_gain, published_t in PUBLISHED_T_TESTS:
        baseline_accuracy = results[second].compute_fold_metric("accuracy")
        gains = results[first].compute_fold_metric("accuracy") - baseline_accuracy
        gain, low, high, p = run_corrected_t_test(
            gains.ravel(), test_train_ratio=1 / (FOLD_COUNT - 1)
        )
        standard_error = gains[0].std(ddof=1) / np.sqrt(FOLD_COUNT)
        t = float(gains[0].mean() / standard_error) if standard_error else 0.0
        results[first].details.setdefault("t_tests", []).append(
            {"against": second, "gain": gain, "paired_t": t, "corrected_p": p}
            | {"published_gain": published_gain, "published_t": published_t}
        )
        measured_cells = (
            f"{format_percent(gain)} ({format_percent(low)} to {format_percent(high)})",
            f"{t:.2f}",
            f"{p:.2f}",
        )
        rows.append([first, second, format_percent(published_gain), published_t, *measured_cells])
    header = ["Method", "Against", "Paper's gain", "Paper's t", "Gain (95% interval)"]
    header += ["Paired t, first 10 folds", "Corrected p, all folds"]
    return format_table("The paper's t-tests (points of accuracy)", header, rows)
