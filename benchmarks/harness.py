"""Timing, metrics and report output for the benchmarks.

A benchmark is a `bench_NAME` module in this package with `collect_metrics() -> Iterator[Metric]`.
It is run once per database and scale, and takes its sizes from `scale_size`.
"""

import atexit
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path

import django

from diagnosis_site.paths import prepare_process
from tests.support.servers import RedisServer, create_temporary_database
from tests.support.site import Site

SCALE_VARIABLE = "PRETEST_BENCHMARK_SCALE"
DATA_VARIABLE = "PRETEST_BENCHMARK_DATA"
CLINICS_VARIABLE = "PRETEST_BENCHMARK_CLINICS"
REPORTED_SLOWEST_COUNT = 5


@dataclass(frozen=True)
class Metric:
    """One measured `value`, and optionally that of a peer for the same work."""

    label: str
    value: float
    unit: str
    _: KW_ONLY
    higher_is_better: bool = False
    peer: float | None = None
    peer_name: str = ""


def scale_size(usual_size: int) -> int:
    """Return `usual_size` times the `--scale` factor of this run, and at least 1."""
    return max(1, round(usual_size * float(os.environ.get(SCALE_VARIABLE, "1"))))


def measure_seconds(function: Callable[[], object], *, repeats: int = 1, warm_up: int = 0) -> float:
    """Return the median wall time of `repeats` calls to `function`, after `warm_up` calls."""
    for _ in range(warm_up):
        function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_interleaved(*functions: Callable[[], object], rounds: int = 7) -> list[float]:
    """Return the median wall time of each of `functions`.

    Calls are interleaved for `rounds` rounds, so that system noise affects all equally.
    """
    times = [[measure_seconds(function) for function in functions] for _ in range(rounds)]
    return [statistics.median(samples) for samples in zip(*times, strict=True)]


def summarize_slowest(milliseconds_by_name: Mapping[str, float], subject: str) -> Iterator[Metric]:
    """Yield the median of `milliseconds_by_name`, which times the `subject`, and the slowest."""
    median = statistics.median(milliseconds_by_name.values())
    yield Metric(f"Median of {len(milliseconds_by_name)} {subject}", median, "ms")
    ranked = sorted(milliseconds_by_name.items(), key=itemgetter(1), reverse=True)
    for name, milliseconds in ranked[:REPORTED_SLOWEST_COUNT]:
        yield Metric(f"Among the slowest: {name}", milliseconds, "ms")


def print_table(metrics: Iterable[Metric]) -> None:
    warnings.filterwarnings("ignore", "Missing values detected")  # by EBM, about its charts
    print("| Work | Pretest | Peer | Ratio |\n|---|---|---|---|")
    for metric in metrics:
        print(_format_row(metric), flush=True)


def _format_row(metric: Metric) -> str:
    peer = ratio = ""
    if metric.peer is not None:
        peer = f"{metric.peer_name}: {_format_quantity(metric.peer, metric.unit)}"
        speedup = (
            metric.value / metric.peer if metric.higher_is_better else metric.peer / metric.value
        )
        ratio = f"{speedup:,.1f}×"
    return f"| {metric.label} | {_format_quantity(metric.value, metric.unit)} | {peer} | {ratio} |"


def _format_quantity(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}".strip() if value >= 100 else f"{value:.3g} {unit}".strip()


def get_cohort_directory() -> Path:
    if not (reference := os.environ.get("PRETEST_REFERENCE_DIR")):
        raise SystemExit(
            "Set PRETEST_REFERENCE_DIR to the directory whose data/ holds the cohorts."
        )
    return Path(reference) / "data"


@contextmanager
def create_temporary_site(**variables: str) -> Iterator[Site]:
    """Yield an unstarted site, with its own servers if `DATABASE_URL` or `REDIS_URL` is set."""
    with ExitStack() as stack:
        directory = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="pretest-benchmark-"))
        )
        if server := os.environ.get("DATABASE_URL"):
            variables["DATABASE_URL"] = stack.enter_context(create_temporary_database(server))
        if os.environ.get("REDIS_URL"):
            variables["REDIS_URL"] = stack.enter_context(RedisServer()).url
        yield stack.enter_context(Site(directory / "home", **variables))


def set_up_django() -> Site:
    """Configure Django in this process for a temporary site, which is deleted at exit."""
    stack = ExitStack()
    atexit.register(stack.close)
    configure_django(site := stack.enter_context(create_temporary_site()))
    return site


def configure_django(site: Site) -> None:
    """Configure Django in this process for `site`, and create or upgrade its database."""
    os.environ |= site.env
    prepare_process()
    django.setup()
    from diagnosis_site.operations.bootstrap import bootstrap_database  # imports models

    bootstrap_database()


def measure_web_memory(site: Site, phase: str) -> Metric:
    max_rss = max(process.memory_info().rss for process in site.list_processes("web"))
    return Metric(f"Largest web process, resident {phase}", max_rss / 2**20, "MB")


def measure_command(site: Site, label: str, *arguments: object) -> Metric:
    """Time the `pretest` command in `arguments`, including its start-up."""
    return Metric(label, measure_seconds(partial(site.run, *arguments)), "s")
