"""State transitions of an import, shared by the pages, the API and the commands."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ConflictError, ErrorDetail, ServiceError
from diagnosis_site.jobs.models import JobStatus
from diagnosis_site.jobs.services import cancel_job, enqueue_job
from diseases import get_disease
from diseases.definition import Disease
from patients.imports.resolutions import save_resolutions, split_answers
from patients.imports.storage import store_upload
from patients.locks import patient_transaction
from patients.models import Source
from patients.models.imports import (
    AWAITING_ADMIN_STATUSES,
    OPEN_STATUSES,
    RUNNING_STATUSES,
    Import,
    ImportStatus,
    PreviewChange,
)
from patients.parsing.exceptions import InvalidMappingError
from patients.parsing.headings import IGNORE
from patients.parsing.mapping import build_option_error, merge_answers
from patients.parsing.parser import validate_question_ids
from patients.parsing.preview import format_count

CHECK_TASK, COMMIT_TASK = "imports.check", "imports.commit"
RETENTION_PERIOD = timedelta(days=7)
EXPIRED_MESSAGE = (
    f"Nobody returned to this import for {RETENTION_PERIOD.days} days, so its file was deleted."
)
STOPPED_MESSAGE = (
    "This was stopped before it finished, and nothing was stored. Upload the file again."
)


def start_import(
    *,
    user: User,
    disease: Disease,
    file: File[Any],
    source: str = Source.HOSPITAL,
    answers: Mapping[str, str] | None = None,
    commit: bool = False,
    skip_bad_rows: bool = False,
) -> Import:
    """Store `file`, create its import, and enqueue a check.

    With `commit`, the job also stores the rows, unless a question or a bad row blocks it.
    """
    clean_up_imports()
    name = "".join(filter(str.isprintable, (file.name or "").rpartition("/")[2]))
    file_import = Import(
        disease=disease.key,
        created_by=user,
        file_name=name[-200:],
        source=source,
        answers=merge_answers({}, answers or {}),
        holds_files=True,
    )
    try:
        store_upload(file_import.upload_name, file)
        with transaction.atomic():
            file_import.save()
            record_audit_entry(user, "import.uploaded", subject=file_import.id)
            _enqueue_import_job(file_import, user, commit=commit, skip_bad_rows=skip_bad_rows)
    except BaseException:
        delete_import_files(file_import)
        raise
    return file_import


def refresh_import(import_id: UUID) -> Import:
    """Run `clean_up_imports`, and return import `import_id` for a command."""
    clean_up_imports()
    return get_object_or_404(Import.objects.select_related("job", "created_by"), id=import_id)


def answer_import(*, user: User, file_import: Import, answers: Mapping[str, str]) -> None:
    """Save `answers` to the questions and decisions of `file_import`, and enqueue another check."""
    _require_status(file_import, AWAITING_ADMIN_STATUSES, "changed")
    try:
        answers, resolutions = split_answers(answers)
    except InvalidMappingError as error:
        raise ServiceError.for_field(error.name, "invalid", str(error)) from error
    file_import.answers = merge_mapping_answers(
        get_disease(file_import.disease), file_import.mapping, file_import.answers, answers
    )
    with transaction.atomic():
        _enqueue_import_job(file_import, user, commit=False)
        save_resolutions(file_import, resolutions)
        record_audit_entry(user, "import.answered", subject=file_import.id)


def merge_mapping_answers(
    disease: Disease,
    mapping: dict[str, Any],
    previous_answers: Mapping[str, str],
    new_answers: Mapping[str, str],
) -> dict[str, str]:
    """Return `previous_answers` updated with `new_answers`.

    Raises `ServiceError` if a new answer is invalid for `mapping`, the file's last mapping.
    """
    options = {
        decision["id"].casefold(): decision["options"] for decision in mapping.get("decisions", [])
    }
    columns = {
        column["heading"].casefold(): column["field"] for column in mapping.get("columns", [])
    }
    new_answers = merge_answers({}, new_answers)
    targets_by_heading = {
        question_id.removeprefix("column:"): option
        for question_id, option in new_answers.items()
        if question_id.startswith("column:")
    }
    try:
        validate_question_ids(disease, list(columns), new_answers)
        for question_id, option in new_answers.items():
            if options.get(question_id) and option not in options[question_id]:
                raise build_option_error(question_id, options[question_id])
        for target, count in Counter(targets_by_heading.values()).items():
            if count > 1 and target != IGNORE:
                raise InvalidMappingError(f"Only one column can hold {target}.")
    except InvalidMappingError as error:
        raise ServiceError.for_field(error.name or "answers", "invalid", str(error)) from error
    # Answers about a field's codes and unit apply only to the column that it was mapped from.
    remapped_targets = {
        target for heading, target in targets_by_heading.items() if columns[heading] != target
    }
    retained_answers = {
        question_id: option
        for question_id, option in previous_answers.items()
        if question_id.startswith("column:")
        or _get_question_target(question_id) not in remapped_targets
    }
    return merge_answers(retained_answers, new_answers)


def _get_question_target(question_id: str) -> str:
    return question_id.partition(":")[2].partition(":")[0]


def commit_import(*, user: User, file_import: Import, skip_bad_rows: bool = False) -> None:
    """Enqueue the commit of `file_import`. Raises `ConflictError` unless it is ready."""
    if file_import.status == ImportStatus.NEEDS_INPUT:
        errors = [
            ErrorDetail(question["id"], "unanswered", question["text"])
            for question in file_import.questions
        ]
        raise ConflictError(
            file_import.message or "Answer the questions about this file first.", errors
        )
    _require_status(file_import, (ImportStatus.READY,), "committed")
    if not file_import.preview["good_rows"]:
        raise ConflictError("Every row has a problem, so there is nothing to commit.")
    if (bad_row_count := file_import.preview["bad_rows"]) and not skip_bad_rows:
        raise ConflictError.for_field(
            "skip_bad_rows",
            "bad_rows",
            f"This file has {format_count(bad_row_count, 'bad row')}. "
            "Correct the file and upload it again, or choose to leave the bad rows out.",
        )
    with transaction.atomic():
        _enqueue_import_job(file_import, user, commit=True, skip_bad_rows=skip_bad_rows)


@patient_transaction()
def abandon_import(*, user: User, file_import: Import) -> None:
    """Cancel the job of the open `file_import`, and delete its files and uncommitted rows."""
    _require_status(file_import, OPEN_STATUSES, "abandoned")
    if file_import.job:
        cancel_job(file_import.job)
    if not end_import(file_import, ImportStatus.ABANDONED):
        raise _build_stale_import_error()
    record_audit_entry(user, "import.abandoned", subject=file_import.id)


def _enqueue_import_job(
    file_import: Import, user: User, *, commit: bool, skip_bad_rows: bool = False
) -> None:
    unchanged = Import.objects.filter(
        id=file_import.id, status=file_import.status, job=file_import.job_id
    )
    arguments = {"user": str(user.id), "skip_bad_rows": skip_bad_rows}
    job = enqueue_job(
        COMMIT_TASK if commit else CHECK_TASK, subject=file_import.id, arguments=arguments
    )
    status = ImportStatus.COMMITTING if commit else ImportStatus.CHECKING
    changes = {"status": status, "job": job, "message": "", "changed_at": timezone.now()}
    if not unchanged.update(answers=file_import.answers, **changes):
        raise _build_stale_import_error()
    file_import.status, file_import.job, file_import.message = status, job, ""


def _require_status(file_import: Import, statuses: tuple[ImportStatus, ...], verb: str) -> None:
    if file_import.status not in statuses:
        raise ConflictError(
            f"This import cannot be {verb}, because its status is {file_import.status}."
        )


def _build_stale_import_error() -> ConflictError:
    return ConflictError("This import has just changed. Look at it again.")


@transaction.atomic
def end_import(file_import: Import, status: ImportStatus, message: str = "") -> bool:
    """Set the final `status` and `message` of an uncommitted `file_import`, and delete its data.

    Returns False, changing nothing, if its status or job has changed since it was loaded.
    """
    unchanged = Import.objects.filter(
        id=file_import.id, status=file_import.status, job=file_import.job_id
    )
    updated_count = unchanged.update(
        status=status,
        message=message,
        preview={},
        mapping={},
        answers={},
        is_writing=False,
        changed_at=timezone.now(),
    )
    if updated_count:
        PreviewChange.objects.filter(origin=file_import).delete()
        if file_import.status == ImportStatus.COMMITTING:
            enqueue_job("imports.clear", subject=file_import.id)
        transaction.on_commit(partial(delete_import_files, file_import), robust=True)
    return bool(updated_count)


def delete_import_files(file_import: Import) -> None:
    default_storage.delete(file_import.upload_name)
    default_storage.delete(file_import.problems_name)
    Import.objects.filter(id=file_import.id).update(holds_files=False)


def clean_up_imports() -> None:
    """End imports whose job failed or whose retention expired, and delete ended imports' files.

    It is idempotent. A job that crashed cannot record the failure on its own import.
    """
    failed_statuses = (JobStatus.FAILED, JobStatus.CANCELLED)
    for file_import in Import.objects.filter(
        status__in=RUNNING_STATUSES, job__status__in=failed_statuses
    ):
        assert file_import.job
        end_import(file_import, ImportStatus.FAILED, file_import.job.message or STOPPED_MESSAGE)
    expired_imports = Import.objects.filter(changed_at__lt=timezone.now() - RETENTION_PERIOD)
    for file_import in expired_imports.filter(status__in=AWAITING_ADMIN_STATUSES):
        end_import(file_import, ImportStatus.ABANDONED, EXPIRED_MESSAGE)
    for file_import in Import.objects.filter(holds_files=True).exclude(status__in=OPEN_STATUSES):
        delete_import_files(file_import)
