"""Populate the seeded site, so that `--data` has it ready, and report its size on disk."""

from collections.abc import Iterator

from benchmarks.harness import Metric
from benchmarks.seeded_site import describe_seeded_site, open_seeded_site


def collect_metrics() -> Iterator[Metric]:
    site = open_seeded_site()
    [(size,)] = site.run_query(
        "SELECT pg_database_size(current_database())"
        if "DATABASE_URL" in site.env
        else "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    )
    yield Metric(f"The database, {describe_seeded_site()}", size / 2**20, "MB")
