"""Background tasks of an import. Each parses the file again, so each can be retried."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_clinic, use_whole_site
from diagnosis_site.db.locks import acquire_advisory_lock
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.context import JobContext, JobInterrupted
from diagnosis_site.jobs.models import JobStatus
from diagnosis_site.jobs.recovery import requeue_stale_jobs
from diseases import get_disease
from patients.custom_fields.proposals import propose_fields
from patients.imports.concurrency import Watermark, load_watermark, validate_plan
from patients.imports.exceptions import StalePlanError
from patients.imports.mappings import read_file, save_mapping
from patients.imports.plan import ImportPlan, build_plan
from patients.imports.resolutions import Resolutions, split_answers
from patients.imports.services import delete_import_files, end_import
from patients.imports.storage import create_temporary_csv, get_local_path, replace_stored_file
from patients.imports.writer import ImportWriter, delete_uncommitted_rows, replace_preview_changes
from patients.locks import run_patient_transaction
from patients.models.imports import (
    OPEN_STATUSES,
    RUNNING_STATUSES,
    Import,
    ImportStatus,
    PreviewChange,
)
from patients.parsing.exceptions import InvalidMappingError, UnreadableFileError
from patients.parsing.heading_mappings import collect_heading_mappings
from patients.parsing.parsed_table import ParsedTable, RowProblem
from patients.parsing.preview import build_preview, serialize_mapping
from patients.parsing.problems import group_problems
from patients.parsing.validation import ValidatedTable

MAX_LISTED_PROBLEMS = 100
PROBLEM_COLUMNS = ("row", "column", "value", "code", "remedy")
WRITER_LOCK = "import writer"
MAX_WRITE_ATTEMPTS = 3
CONTENTION_MESSAGE = (
    "People kept changing these records, so nothing was stored. Upload the file again."
)


def run_check(context: JobContext) -> None:
    """Parse and validate the file, compare it with stored visits, and save the preview."""
    with _open_import(context) as file_import:
        plan = _build_plan(
            context,
            file_import,
            _read_and_validate(context, file_import, 0.8),
            Resolutions.load(file_import),
            0.8,
        )
        _save_preview(context, file_import, plan)


def run_commit(context: JobContext) -> None:
    """Plan against the current visits, and store the rows unless a question is open."""
    with _open_import(context) as file_import:
        validated_table, resolutions = (
            _read_and_validate(context, file_import, 0.15),
            Resolutions.load(file_import),
        )
        _acquire_writer_slot(context, file_import)
        for _ in range(MAX_WRITE_ATTEMPTS):
            delete_uncommitted_rows(context, file_import)
            watermark = load_watermark()
            plan = _build_plan(context, file_import, validated_table, resolutions, 0.15)
            is_blocked = (
                validated_table.is_invalid.any() and not context.job.arguments["skip_bad_rows"]
            )
            if (
                validated_table.parsed_table.decisions.questions
                or is_blocked
                or not validated_table.is_importable.any()
            ):
                _save_preview(context, file_import, plan)
                return
            # The next plan includes the user's entry, and so merges it or asks about it.
            with suppress(StalePlanError):
                _write_plan(context, file_import, plan, watermark)
                delete_import_files(file_import)
                return
        raise ServiceError(CONTENTION_MESSAGE)


def _write_plan(
    context: JobContext, file_import: Import, plan: ImportPlan, watermark: Watermark
) -> None:
    user = User.objects.get(id=context.job.arguments["user"])
    writer = ImportWriter(context, file_import, plan, user)
    writer.write(_build_progress_callback(context, "Storing records", 0.2, 1))
    check_results = _collect_check_results(plan)
    heading_mappings = collect_heading_mappings(plan.parsed_table)
    # Most concurrent writes are compared here, so that few remain for the exclusive lock.
    final_watermark = load_watermark()
    validate_plan(plan, watermark, partial(context.report_progress, 1, "Storing records"))

    def finalize_commit() -> None:
        with context.finish_in_transaction():
            validate_plan(plan, final_watermark, lambda: None)
            writer.finalize_import()
            preview = remove_quoted_cells(check_results["preview"] | plan.build_summary())
            _update_import(
                context,
                file_import,
                status=ImportStatus.COMMITTED,
                latest_date=plan.latest_date,
                heading_mappings=heading_mappings,
                has_matched_rows=True,
                **check_results | {"preview": preview},
            )
            PreviewChange.objects.filter(origin=file_import).delete()
            save_mapping(plan.parsed_table)
            record_audit_entry(user, "import.committed", subject=file_import.id)

    run_patient_transaction(finalize_commit, exclusive=True)


def remove_quoted_cells(preview: dict[str, Any]) -> dict[str, Any]:
    """Return `preview` without the cells of skipped rows, and without revised values."""
    return preview | {
        "problems": [problem | {"value": ""} for problem in preview["problems"]],
        "problem_groups": [group | {"values": []} for group in preview["problem_groups"]],
        "revisions": [],
    }


def run_clear(context: JobContext) -> None:
    """Delete the hidden rows of an import that ended during its commit."""
    assert context.job.subject
    file_import = Import.objects.get(id=context.job.subject)
    with use_clinic(file_import.clinic_id):
        delete_uncommitted_rows(context, file_import)


@contextmanager
def _open_import(context: JobContext) -> Iterator[Import]:
    """Yield the import of `context` in its clinic, and record any file or mapping error on it."""
    assert context.job.subject
    file_import = Import.objects.get(id=context.job.subject)
    try:
        with use_clinic(file_import.clinic_id):
            yield file_import
    except UnreadableFileError as error:
        with context.finish_in_transaction():
            end_import(file_import, ImportStatus.FAILED, str(error))
    except InvalidMappingError as error:
        answers = {
            name: option
            for name, option in file_import.answers.items()
            if name != error.name.casefold()
        }
        with context.finish_in_transaction():
            _update_import(
                context,
                file_import,
                status=ImportStatus.NEEDS_INPUT,
                answers=answers,
                message=str(error),
            )


def _build_progress_callback(
    context: JobContext, message: str, start: float, end: float
) -> Callable[[float], None]:
    return lambda fraction: context.report_progress(
        start + (end - start) * float(fraction), message
    )


def _read_and_validate(
    context: JobContext, file_import: Import, end_progress: float
) -> ValidatedTable:
    context.report_progress(0, "Reading the file")
    with get_local_path(file_import.upload_name) as path:
        parsed_table = read_file(get_disease(file_import.disease), path, file_import.answers)
    progress = _build_progress_callback(context, "Checking rows", end_progress / 2, end_progress)
    return ValidatedTable(
        parsed_table, progress, skip_bad_rows=context.job.arguments["skip_bad_rows"]
    )


def _build_plan(
    context: JobContext,
    file_import: Import,
    validated_table: ValidatedTable,
    resolutions: Resolutions,
    progress: float,
) -> ImportPlan:
    source = detect_source(validated_table.parsed_table, file_import.source)
    heartbeat = partial(context.report_progress, progress, "Comparing with stored records")
    return build_plan(validated_table, source, resolutions, heartbeat)


def detect_source(parsed_table: ParsedTable, default: str) -> str:
    """Return the value of the `source` column of `parsed_table`, or `default` if it has none.

    Exports have this column, so that synthetic visits are never imported as hospital data.
    """
    cells = parsed_table.cells.get("source")
    sources = (
        {text for text, _ in cells.column.count_values()} if cells and not cells.errors else set()
    )
    if len(sources) > 1:
        raise UnreadableFileError(
            f"This file mixes {' and '.join(sorted(sources))} records. Import each kind separately."
        )
    return sources.pop() if sources else default


def _acquire_writer_slot(context: JobContext, file_import: Import) -> None:
    """Wait until no other import is writing, and until a withdrawal in progress has ended."""

    def try_acquire_slot() -> bool:
        acquire_advisory_lock(WRITER_LOCK)
        with context.open_transaction(), use_whole_site():
            other_writers = Import.objects.filter(is_writing=True).exclude(id=file_import.id)
            other_writers.exclude(job__status=JobStatus.RUNNING).update(is_writing=False)
            if other_writers.exists():
                return False
            Import.objects.filter(id=file_import.id).update(is_writing=True)
            return True

    while not run_patient_transaction(try_acquire_slot):
        context.report_progress(0.15, "Waiting for another import to finish")
        time.sleep(0.5)
        requeue_stale_jobs()  # without a scheduler, nothing else detects a crashed writer


def _save_preview(context: JobContext, file_import: Import, plan: ImportPlan) -> None:
    replace_preview_changes(context, file_import, plan)
    status = (
        ImportStatus.NEEDS_INPUT if plan.parsed_table.decisions.questions else ImportStatus.READY
    )
    check_results = _collect_check_results(plan)
    # A committed import stores no proposal, because one can quote cells that are not kept.
    check_results["preview"]["field_proposals"] = propose_fields(plan.parsed_table)
    try:
        with create_temporary_csv(
            PROBLEM_COLUMNS, plan.validated_table.iter_problems()
        ) as problems:
            replace_stored_file(file_import.problems_name, problems)
        with context.finish_in_transaction():
            # The resolutions given with the upload are now stored on the preview's changes.
            _update_import(
                context,
                file_import,
                status=status,
                answers=split_answers(file_import.answers)[0],
                **check_results,
            )
    except JobInterrupted:
        if Import.objects.get(id=file_import.id).status not in OPEN_STATUSES:
            delete_import_files(file_import)  # it was ended while the problems were being written
        raise


def _collect_check_results(plan: ImportPlan) -> dict[str, Any]:
    listed_problems: list[RowProblem] = []
    cause_counts: Counter[tuple[str, str]] = Counter()

    def iter_problems() -> Iterator[RowProblem]:
        for problem in plan.validated_table.iter_problems():
            cause_counts[problem.column, problem.code] += 1
            # The first few of every cause, so that a common one does not displace a rare one.
            if (
                len(listed_problems) < MAX_LISTED_PROBLEMS
                or cause_counts[problem.column, problem.code] <= 2
            ):
                listed_problems.append(problem)
            yield problem

    groups = group_problems(iter_problems())
    problems = {
        "problem_groups": [group._asdict() for group in groups],
        "problems": [problem._asdict() for problem in listed_problems],
        "problem_count": cause_counts.total(),
    }
    return {
        "source": plan.source,
        "mapping": serialize_mapping(plan.parsed_table),
        "preview": build_preview(plan.validated_table) | plan.build_summary() | problems,
        "message": "",
    }


def _update_import(context: JobContext, file_import: Import, **changes: Any) -> None:
    running_import = Import.objects.filter(
        id=file_import.id, job=context.job, status__in=RUNNING_STATUSES
    )
    if not running_import.update(changed_at=timezone.now(), is_writing=False, **changes):
        raise JobInterrupted
