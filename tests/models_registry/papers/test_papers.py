import json
import shutil
from io import StringIO

import numpy as np
import pooch
import pytest
from django.core.management import CommandError, call_command

from diseases import get_disease
from models_registry.learning.methods import network
from models_registry.learning.methods.hybrids import BASE_METHODS, ClusterHybrid
from models_registry.papers import PAPERS, heart_cluster_hybrids, hybrid_grid, import_experiment
from models_registry.papers.hybrid_published import PUBLISHED_BASE_METRICS
from models_registry.papers.protocol import (
    ExperimentData,
    compute_confusion_matrix,
    run_trials,
    select_cleveland,
)
from models_registry.papers.results import MethodResult
from models_registry.papers.tb_bayes_knn import make_rotating_splits
from models_registry.papers.tb_ten_methods import run_selection_stages
from patients.cohorts.public import read_cohort
from patients.cohorts.synthetic import generate_synthetic_cohort


@pytest.fixture(scope="module")
def cleveland_data(reference_dir):
    return select_cleveland(read_cohort("heart", reference_dir / "data"))


def run_reproduce_command(*arguments):
    stdout, stderr = StringIO(), StringIO()
    call_command("reproduce", *map(str, arguments), stdout=stdout, stderr=stderr)
    return stdout.getvalue(), stderr.getvalue()


def test_papers_match_reference_directory(reference_dir):
    assert sorted(paper.stem for paper in (reference_dir / "papers").glob("*.txt")) == PAPERS


@pytest.mark.parametrize(
    ("name", "points"), [("naive_bayes", 2), ("knn", 2), ("gain_ratio_tree", 4)]
)
@pytest.mark.slow
def test_heart_base_methods_match_published_accuracy(cleveland_data, name, points):
    assert (len(cleveland_data.y), cleveland_data.y.sum()) == (297, 137)
    trial = run_trials(
        {name: cleveland_data.build_estimator(name)}, cleveland_data, cleveland_data.make_folds(10)
    )[name]
    accuracy = MethodResult(name, trial.confusion_by_repeat).compute_mean("accuracy")
    assert accuracy == pytest.approx(PUBLISHED_BASE_METRICS[name]["accuracy"], abs=points / 100)


@pytest.mark.slow
def test_predict_grid_matches_individually_fitted_hybrids(cleveland_data):
    train, test = fold = cleveland_data.make_folds(1)[0]
    predicted = hybrid_grid.predict_grid(cleveland_data, fold, np.random.default_rng(0))
    fixed = [
        (index, point)
        for index, point in enumerate(hybrid_grid.GRID)
        if not point.init.startswith("random")
    ]
    for index, (cluster_feature, init, n_clusters, _) in fixed[::4]:
        for base_method, predictions in zip(BASE_METHODS, predicted[index], strict=True):
            hybrid = ClusterHybrid(
                cleveland_data.features, base_method, cluster_feature, n_clusters, init
            )
            expected = hybrid.fit(cleveland_data.X[train], cleveland_data.y[train]).predict(
                cleveland_data.X[test]
            )
            np.testing.assert_array_equal(predictions, expected)


def test_grid_size_matches_paper():
    # 3 features × 5 cluster counts × (3 fixed initializers + 2 random initializers × 10 runs)
    assert len(set(hybrid_grid.GRID)) == 3 * 5 * (3 + 2 * 10)


@pytest.mark.slow
def test_reproduce_heart_hybrids_reports_published_metrics(reference_dir, monkeypatch):
    reduced_grid = [
        point
        for point in hybrid_grid.GRID
        if point.run < 3 and point.n_clusters <= (3 if point.cluster_feature == "age" else 2)
    ]
    for module in (hybrid_grid, heart_cluster_hybrids):
        monkeypatch.setattr(module, "GRID", reduced_grid)
    arguments = "--from", reference_dir / "data", "--repeats", 1, "--json"
    stdout, progress = run_reproduce_command("heart-cluster-hybrids", *arguments)
    results = {row["method"]: row for row in json.loads(stdout)}
    assert len(results) == 3 + 3 * 4 * 7
    assert all(0.5 < row["accuracy"] < 1 for row in results.values())
    assert "10/10" in progress
    best_published = results["kmeans_knn, age, 2 inlier"]
    assert best_published["published_accuracy"] == 0.857
    assert sum(best_published["confusion"].values()) == 297
    assert best_published["t_tests"][0]["gain"] == pytest.approx(
        best_published["accuracy"] - results["knn"]["accuracy"]
    )
    assert results["kmeans_knn, cholesterol, 2 inlier"]["published_accuracy"] is None
    best, mean = (
        results[f"kmeans_tree, age, 3 random_row {summary}"] for summary in ("best", "mean")
    )
    assert best["accuracy"] > mean["accuracy"]


@pytest.mark.slow
def test_reproduce_rough_set_prints_both_false_positive_rates(reference_dir):
    stdout, _ = run_reproduce_command(
        "heart-rough-set-bayes", "--from", reference_dir / "data", "--repeats", 1
    )
    assert "297 patients, 137 with the disease" in stdout
    assert "FP / (TP + FP)" in stdout
    assert "FP / (FP + TN)" in stdout
    assert "not comparable" not in stdout


@pytest.mark.parametrize(
    ("paper", "rows"), [("tb-ten-methods", 11), ("tb-bayes-knn", 18), ("diabetes-madg", 4)]
)
@pytest.mark.slow
def test_run_experiment_on_substitute_cohort_is_marked_not_comparable(paper, rows, monkeypatch):
    monkeypatch.setattr(network, "MAX_ITERATIONS", 4)
    experiment = import_experiment(paper)
    report = experiment.run_experiment(
        generate_synthetic_cohort(get_disease(experiment.DISEASE), 160, 0), 1, iter
    )
    results = json.loads(json.dumps(report.to_json(), allow_nan=False))
    assert len({row["method"] for row in results}) == rows
    assert not any(row["comparable"] for row in results)
    assert all(0 < row["balanced_accuracy"] < 1 for row in results)
    assert "not comparable" in report.to_text()


@pytest.mark.slow
def test_reproduce_without_directory_uses_cache_or_raises_command_error(
    reference_dir, tmp_path, monkeypatch
):
    def raise_connection_error(*arguments, **options):
        raise ConnectionError

    monkeypatch.setenv("PRETEST_HOME", str(tmp_path))
    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", raise_connection_error)
    with pytest.raises(CommandError, match="name their directory with --from"):
        run_reproduce_command("tb-bayes-knn")
    for path in (reference_dir / "data/tb").glob("*.csv"):
        shutil.copy(path, tmp_path / "public/tb")
    assert "1,407 patients" in run_reproduce_command("tb-bayes-knn", "--repeats", 1)[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tb"], "invalid choice"),
        (["tb-bayes-knn", "--repeats", 0], "from 1 to 100"),
        (["tb-bayes-knn", "--from", "nowhere"], "Kharitodestudy.csv is missing"),
    ],
)
def test_reproduce_invalid_arguments_raises_command_error(arguments, message):
    with pytest.raises(CommandError, match=message):
        run_reproduce_command(*arguments)


def test_method_result_metrics_match_manual_calculation():
    y = np.repeat([1, 0], [4, 6])
    folds = compute_confusion_matrix(y, np.array([[1, 1, 1, 0, 1, 1, 0, 0, 0, 0], y]))
    row = MethodResult("by hand", folds[None]).to_json()
    assert list(row["confusion"].values()) == [10, 2, 1, 7]
    assert row["sensitivity"] == pytest.approx(7 / 8)
    assert row["specificity"] == pytest.approx(10 / 12)
    assert (row["accuracy"], row["accuracy_sd"]) == pytest.approx((0.85, 0.3 / 2**0.5))
    assert MethodResult("by hand", folds[None]).false_discovery_rate == pytest.approx(2 / 9)


def test_run_selection_stages_applies_limit_or_keeps_published_count():
    names = "milliseconds", "positive_precision", "cross_validation_error", "bootstrap_error"
    metrics = {f"m{n}": (10, 0.1 + n / 100, 0.09 - n / 100, 0.1 + n / 25) for n in range(8)}
    metrics["slow"] = 1300, 0, 0, 0
    stages = run_selection_stages(
        {name: dict(zip(names, row, strict=True)) for name, row in metrics.items()}
    )
    assert [len(passing) for _, passing in stages] == [8, 6, 2, 1, 1]
    assert stages[-1][1] == ["m4"]


def test_run_selection_stages_tie_is_independent_of_timing():
    equal_metrics = {"positive_precision": 0, "cross_validation_error": 0, "bootstrap_error": 0}
    metrics = {
        "first": equal_metrics | {"milliseconds": 8},
        "second": equal_metrics | {"milliseconds": 7},
    }
    assert run_selection_stages(metrics)[-1][1] == ["first"]


def test_make_rotating_splits_uses_each_row_equally():
    folds = ExperimentData(np.zeros((100, 1)), np.arange(100) % 2, ()).make_folds(1)
    results = make_rotating_splits(folds, 3)
    assert all(sorted([*train, *test]) == list(range(100)) for train, test in results)
    assert set(np.bincount(np.concatenate([train for train, _ in results]))) == {3}
