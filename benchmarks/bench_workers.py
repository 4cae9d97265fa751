"""Benchmark training on the 920 public heart patients: the default run, and two workers or one."""

from collections.abc import Iterator

from benchmarks.bench_runs import measure_training_run
from benchmarks.harness import Metric, create_temporary_site, get_cohort_directory
from tests.support.site import Site

METHOD_NAMES = ["additive", "logistic", "naive_bayes", "c45", "svm", "knn", "boosting", "madg"]


def collect_metrics() -> Iterator[Metric]:
    with create_temporary_site(PRETEST_WORKER_PROCESSES="2") as site:
        site.run("data", "load", "--from", get_cohort_directory(), "--disease", "heart")
        site.start()
        elapsed, _ = measure_training_run(site, 920, source="public")
        yield Metric("First default run with its report, 920 heart patients", elapsed, "s")
        yield _compare_worker_counts(site)


def _compare_worker_counts(site: Site) -> Metric:
    def measure_after_warm_up() -> float:
        measure_training_run(
            site, 920, source="public", methods=METHOD_NAMES[1:], folds=2, repeats=1
        )
        return measure_training_run(site, 920, source="public", methods=METHOD_NAMES, repeats=2)[0]

    two_worker_seconds = measure_after_warm_up()
    site.stop()
    site.env["PRETEST_WORKER_PROCESSES"] = "1"
    site.start()
    label = f"A run of {len(METHOD_NAMES)} methods on two workers"
    return Metric(
        label, two_worker_seconds, "s", peer=measure_after_warm_up(), peer_name="one worker"
    )
