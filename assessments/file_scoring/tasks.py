"""The background task that scores an uploaded file."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from assessments.file_scoring.scoring import CSV_COLUMNS, list_model_notes, score_rows
from assessments.file_scoring.selectors import get_job_clinic_id, get_storage_name
from assessments.file_scoring.services import delete_upload_files
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.context import JobContext
from diseases import get_disease
from patients.imports.mappings import read_file
from patients.imports.storage import (
    create_temporary_csv,
    get_local_path,
    replace_stored_file,
)
from patients.parsing.exceptions import InvalidMappingError, UnreadableFileError
from patients.parsing.preview import generate_notes, list_ignored_columns, serialize_mapping

MAX_LISTED_ROWS = 20


def score_upload(context: JobContext) -> None:
    """Score the upload of `context`, and store the results CSV and a JSON summary."""
    try:
        with use_clinic(get_job_clinic_id(context.job)):
            _write_results(context)
    finally:
        # The upload is gone if a patient in it was erased while the results were being written.
        if not default_storage.exists(get_storage_name(context.job.subject, "upload")):
            delete_upload_files(context.job.subject)


def _write_results(context: JobContext) -> None:
    upload_id, arguments = context.job.subject, context.job.arguments
    context.report_progress(0, "Reading the file")
    try:
        with get_local_path(get_storage_name(upload_id, "upload")) as path:
            disease = get_disease(arguments["disease"])
            parsed_table = read_file(disease, path, arguments["answers"], to_score=True)
    except (UnreadableFileError, InvalidMappingError) as error:
        delete_upload_files(upload_id)
        raise ServiceError(str(error)) from error
    band_counts: Counter[str] = Counter()
    first_rows: list[dict[str, Any]] = []
    urgent_row_numbers: list[int] = []

    def score_and_count_rows() -> Iterator[tuple[object, ...]]:
        for row in score_rows(
            parsed_table, lambda fraction: context.report_progress(fraction, "Scoring rows")
        ):
            band_counts[row.band or "none"] += 1
            band_counts["problems"] += bool(row.problem)
            if len(first_rows) < MAX_LISTED_ROWS:
                first_rows.append(row._asdict())
            if row.band == "urgent" and len(urgent_row_numbers) < MAX_LISTED_ROWS:
                urgent_row_numbers.append(row.row)
            yield row.csv_cells

    with create_temporary_csv(CSV_COLUMNS, score_and_count_rows()) as results:
        replace_stored_file(get_storage_name(upload_id, "results"), results)
    summary = {
        "rows": len(parsed_table),
        "bands": band_counts,
        "first": first_rows,
        "urgent": urgent_row_numbers,
        "notes": list(generate_notes(parsed_table)),
        "model_notes": list_model_notes(disease),
        "left_out": list_ignored_columns(parsed_table),
        "mapping": serialize_mapping(parsed_table),
    }
    replace_stored_file(
        get_storage_name(upload_id, "summary"), ContentFile(json.dumps(summary).encode())
    )
