"""Benchmark the startup time of `./run`, after installation."""

import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Metric, measure_seconds
from tests.support.site import ROOT, Site

RUN_SCRIPT = str(ROOT / "run")
REPEAT_COUNT = 3


def collect_metrics() -> Iterator[Metric]:
    def run_help() -> None:
        subprocess.run([RUN_SCRIPT, "--help"], check=True, capture_output=True)

    yield Metric("`./run --help`", measure_seconds(run_help, repeats=9, warm_up=1), "s")
    with tempfile.TemporaryDirectory() as directory:
        homes = [Path(directory, f"home-{number}") for number in range(REPEAT_COUNT)]
        for site in ("a new site", "an existing site"):
            startup_seconds = statistics.median(map(_measure_startup, homes))
            yield Metric(f"`./run` to the first answer, on {site}", startup_seconds, "s")


def _measure_startup(home: Path) -> float:
    with Site(home) as site:
        site.command = [RUN_SCRIPT]
        return measure_seconds(site.start)
