"""An import as an analyst sees it. Any cell can hold a name, so quoted cells lose their letters."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from django.core.files.storage import default_storage
from django.http import Http404, HttpResponseBase

from diagnosis_site.accounts.models import User
from diagnosis_site.spreadsheet import build_csv_response, unescape_formula
from patients.imports.storage import build_download_response
from patients.models.imports import Import, ImportStatus
from patients.parsing.mapping import ERROR

LETTER_MASK = "•"
# Includes the combining marks of Indic scripts, which `\w` does not match.
LETTER = re.compile(r"[^\x00-\x40\x5b-\x60\x7b-\x7f\d]")


def mask_letters(text: str) -> str:
    """Replace each letter of `text`, keeping the digits and punctuation that show its format."""
    return LETTER.sub(LETTER_MASK, text)


def redact_import(file_import: Import) -> None:
    """Remove the file's free text from `mapping` and `preview` of `file_import`, without saving."""
    if "decisions" in file_import.mapping:
        file_import.mapping["decisions"] = [
            decision | {"samples": list(map(mask_letters, decision.get("samples", ())))}
            for decision in file_import.mapping["decisions"]
            if not _quotes_invalid_text(decision)
        ]
    preview = file_import.preview
    for problem in preview.get("problems", ()):
        problem["value"] = mask_letters(problem["value"])
    for group in preview.get("problem_groups", ()):
        group["values"] = list(map(mask_letters, group["values"]))
    for revision in preview.get("revisions", ()):
        revision["patient"] = ""
    if "field_proposals" in preview:
        preview["field_proposals"] = []


def build_problems_response(user: User, file_import: Import) -> HttpResponseBase:
    """Return the problem report of `file_import` as a download, masked unless for an admin."""
    if file_import.status == ImportStatus.CHECKING:
        raise Http404  # the report is outdated, or partly written
    if user.is_admin:
        return build_download_response(file_import.problems_name, "problems.csv")
    if not default_storage.exists(file_import.problems_name):
        raise Http404
    rows = _iter_redacted_problems(file_import)
    return build_csv_response("problems.csv", next(rows), rows)


def _iter_redacted_problems(file_import: Import) -> Iterator[list[str]]:
    """Yield the header and rows of the stored problem report, with its values masked."""
    with default_storage.open(file_import.problems_name) as file:
        rows = csv.reader(io.TextIOWrapper(file, "utf-8-sig", newline=""))
        yield (header := next(rows))
        value_index = header.index("value")
        for cells in rows:
            row = list(map(unescape_formula, cells))
            row[value_index] = mask_letters(row[value_index])
            yield row


def _quotes_invalid_text(decision: dict[str, Any]) -> bool:
    """Return whether `decision` is about a cell with letters that is no valid answer."""
    cell = decision["id"].split(":", 2)[-1]
    is_invalid_code = decision["id"].startswith("code:") and decision["answer"] == ERROR
    return is_invalid_code and mask_letters(cell) != cell
