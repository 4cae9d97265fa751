"""Benchmark a backup of the seeded site, and its restore into a new site."""

from collections.abc import Iterator

from benchmarks.harness import Metric, create_temporary_site, measure_command
from benchmarks.seeded_site import describe_seeded_site, open_seeded_site


def collect_metrics() -> Iterator[Metric]:
    site = open_seeded_site()
    with create_temporary_site() as new_site:
        path = new_site.home.with_name("backup.zip")
        yield measure_command(site, f"`pretest backup`, {describe_seeded_site()}", "backup", path)
        yield Metric("Its file", path.stat().st_size / 2**20, "MB")
        yield measure_command(new_site, "`pretest restore`", "restore", path)
