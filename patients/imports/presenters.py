"""Template context for an import's preview."""

from collections.abc import Iterable
from typing import Any

from diseases.definition import Disease
from diseases.fields import Choice
from patients.imports.resolutions import QUESTION_GROUPS
from patients.models.imports import ChangeKind, ChangeReason, PreviewChange, Resolution
from patients.parsing.headings import get_field, get_target_label
from patients.parsing.parsed_table import RowProblem
from patients.parsing.problems import group_problems

CHANGE_HINTS = {
    ChangeKind.MISMATCH.value: "The sex or age does not fit the record number. If a row is someone "
    "else, leave it out, correct its number in the file, and upload the file again.",
    ChangeKind.DOUBT.value: "These outcomes are possible, but are usually typing mistakes. If one "
    "is, leave the row out, correct it in the file, and upload the file again.",
    ChangeKind.CONFLICT.value: "The file has changed a value that a person entered, or that a "
    "newer file gave. Nothing is replaced unless you say so.",
    ChangeKind.REVISION.value: "These cells have changed since the last file, and replace its "
    "values. The earlier values stay in each record’s history.",
    ChangeKind.LATE_RESULT.value: "These cells fill in what was unknown.",
}
STORED_HEADINGS = {ChangeKind.MISMATCH.value: "Known", ChangeKind.DOUBT.value: "Visit date"}


def build_change_section(
    disease: Disease, kind: str, changes: Iterable[PreviewChange], count: int
) -> dict[str, Any]:
    """Return the context of a table of `changes`, which are some of `count` of one `kind`."""
    group = QUESTION_GROUPS.get(kind)
    return {
        "kind": kind,
        "title": ChangeKind(kind).label,
        "hint": CHANGE_HINTS[kind],
        "stored_heading": STORED_HEADINGS.get(kind, "Stored"),
        "has_fields": kind not in STORED_HEADINGS,
        "count": count,
        "changes": [vars(change) | _get_labels(disease, change) for change in changes],
        "options": [Resolution(option) for option in group.options] if group else [],
    }


def _get_labels(disease: Disease, change: PreviewChange) -> dict[str, Any]:
    field = get_field(disease, change.field)
    option_labels = (
        {option.word: option.label for option in field.options} if isinstance(field, Choice) else {}
    )
    return {
        "field_label": change.field and get_target_label(disease, change.field),
        "stored_label": option_labels.get(change.stored_value, change.stored_value),
        "file_label": option_labels.get(change.file_value, change.file_value),
        "reason_label": change.reason and ChangeReason(change.reason).label,
        "resolution_label": change.resolution and Resolution(change.resolution).label,
    }


def list_problem_groups(preview: dict[str, Any]) -> list[Any]:
    """Return the problem groups of `preview`, computing them if it was stored without any."""
    if "problem_groups" in preview:
        return list(preview["problem_groups"])
    return group_problems(RowProblem(**problem) for problem in preview.get("problems", []))


def build_bars(field: dict[str, Any]) -> list[dict[str, Any]]:
    """Return each bar with its proportion of known answers and its box in a 120 by 30 chart."""
    counts = [bar["rows"] for bar in field["distribution"]]
    width = 120 // max(len(counts), 1)
    return [
        bar
        | {"proportion": bar["rows"] / sum(counts), "x": index * width, "width": width - 1}
        | {"height": (height := -(-30 * bar["rows"] // max(counts))), "y": 30 - height}
        for index, bar in enumerate(field["distribution"])
    ]
