"""Benchmark the commands that train, validate, update, share and publish a model."""

from collections.abc import Iterator
from uuid import UUID

from benchmarks.harness import Metric, create_temporary_site, measure_command, scale_size
from benchmarks.inputs import DISEASE_KEY

ROW_COUNT = 1_000
NEWEST_VERSION_SQL = "SELECT id FROM models_registry_modelversion ORDER BY id DESC LIMIT 1"


def collect_metrics() -> Iterator[Metric]:
    row_count, records = scale_size(ROW_COUNT), (DISEASE_KEY, "--source", "synthetic")
    size = f"{row_count:,} heart records"
    with create_temporary_site() as site, create_temporary_site() as other_site:
        site.run("data", "synthetic", "--disease", DISEASE_KEY, "--rows", row_count, "--seed", 1)
        yield measure_command(site, f"`pretest validate`, {size}", "validate", *records)
        yield measure_command(site, f"`pretest train`, {size}", "train", *records)
        [(version_id,)] = site.run_query(NEWEST_VERSION_SQL)
        version, package = UUID(str(version_id)), site.home.with_name("model.json")
        yield measure_command(
            site,
            f"`pretest train --method update`, {size}",
            "train",
            *records,
            "--method",
            "update",
        )
        bundle = site.home.with_name("bundle.zip")
        yield measure_command(site, f"`pretest publish`, {size}", "publish", version, bundle)
        yield measure_command(
            site, "`pretest model export`", "model", "export", version, "--output", package
        )
        other_site.run("token", "benchmark", "--role", "admin")  # which creates its database
        yield measure_command(other_site, "`pretest model import`", "model", "import", package)
