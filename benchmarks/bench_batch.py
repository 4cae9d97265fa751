"""Benchmark scoring many patients: REST batches, and files by command and on the page."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import orjson
import requests

from benchmarks.harness import (
    Metric,
    create_temporary_site,
    measure_command,
    measure_seconds,
    measure_web_memory,
    scale_size,
)
from benchmarks.http_load import build_assessment_endpoint
from benchmarks.inputs import DISEASE_KEY, generate_large_csv, generate_patients
from tests.support.site import Site, parse_hidden_fields, wait_until

BATCH_SIZES, FILE_ROW_COUNT = (100, 1_000), 20_000
REPEAT_COUNT, SINGLE_CALL_SECONDS = 3, 2.0


def collect_metrics() -> Iterator[Metric]:
    with create_temporary_site(PRETEST_WEB_PROCESSES="2") as site:
        site.start()
        yield from _measure_batches(site)
        yield measure_web_memory(site, "after those batches")
        row_count, path = scale_size(FILE_ROW_COUNT), site.home.with_name("patients.csv")
        path.write_bytes(generate_large_csv(row_count, seed=3))
        label = f"`pretest score`, {row_count:,} rows, with start-up"
        yield measure_command(site, label, "score", DISEASE_KEY, path)
        with site.create_first_admin() as browser:
            seconds = measure_seconds(partial(_score_file_on_page, site, browser, path, row_count))
        yield Metric("The same file uploaded, scored and downloaded", seconds, "s")


def _measure_batches(site: Site) -> Iterator[Metric]:
    rows, _ = generate_patients(scale_size(max(BATCH_SIZES)), seed=11)
    single = build_assessment_endpoint(site, rows)
    single.measure_throughput(1, 1)
    single_call_rate = single.measure_throughput(1, SINGLE_CALL_SECONDS)
    batch = replace(single, path="/api/v1/assessments/batch", status=200)
    for size in map(scale_size, BATCH_SIZES):
        body = orjson.dumps({"disease": DISEASE_KEY, "rows": [{"answers": r} for r in rows[:size]]})
        with batch.open_connection() as connection:
            seconds = median(batch.post_body(connection, body) for _ in range(REPEAT_COUNT))
        yield Metric(
            f"Batch of {size:,} rows, explained and stored",
            size / seconds,
            "rows/s",
            higher_is_better=True,
            peer=single_call_rate,
            peer_name="Single calls",
        )


def _score_file_on_page(site: Site, browser: requests.Session, path: Path, row_count: int) -> None:
    url = f"{site.url}/score"
    form = parse_hidden_fields(browser.get(url).text) | {"disease": DISEASE_KEY}
    page = browser.post(url, form, files={"file": (path.name, path.read_bytes())})
    results = wait_until(lambda: browser.get(f"{page.url}/results.csv"), 600, interval=0.2)
    if (line_count := results.content.count(b"\n")) <= row_count:
        raise RuntimeError(f"The results have {line_count:,} lines for {row_count:,} rows.")
