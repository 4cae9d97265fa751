"""Benchmark importing a CSV file of synthetic heart patients against django-import-export."""

import gc
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import (
    Metric,
    measure_seconds,
    scale_size,
    set_up_django,
)
from benchmarks.import_peer import build_peer_importer
from benchmarks.inputs import DISEASE_KEY, generate_large_csv
from diseases import get_disease

ROW_COUNT = 20_000


def collect_metrics() -> Iterator[Metric]:
    set_up_django()
    importers = (_check_and_commit_import, build_peer_importer(get_disease(DISEASE_KEY)))
    for warm_up in importers:
        warm_up(generate_large_csv(100, seed=0))
    gc.freeze()  # as every `pretest` process does once it has loaded
    content = generate_large_csv(row_count := scale_size(ROW_COUNT), seed=1)
    own_rate, peer_rate = (row_count / measure_seconds(partial(run, content)) for run in importers)
    yield Metric(
        f"Import of {row_count:,} rows, check plus commit",
        own_rate,
        "rows/s",
        higher_is_better=True,
        peer=peer_rate,
        peer_name="django-import-export",
    )


def _check_and_commit_import(content: bytes) -> None:
    """Upload, check and commit `content` in this process, as the peer does."""
    from django.core.files.base import ContentFile

    from diagnosis_site.accounts.models import User
    from diagnosis_site.jobs.runner import run_jobs_inline
    from patients.imports.services import commit_import, refresh_import, start_import

    user = User.objects.get_command_line_user()
    with run_jobs_inline():
        file_import = start_import(
            user=user, disease=get_disease(DISEASE_KEY), file=ContentFile(content, "a.csv")
        )
    with run_jobs_inline():
        commit_import(user=user, file_import=refresh_import(file_import.id))
    file_import = refresh_import(file_import.id)
    if (file_import.status, file_import.preview["new_records"]) != (
        "committed",
        content.count(b"\n") - 1,
    ):
        raise RuntimeError("The import did not commit every row.")
