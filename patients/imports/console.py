"""Arguments and console output shared by the `import` and `score` commands."""

import json
import shlex
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from diagnosis_site.spreadsheet import iter_csv_chunks
from diseases import list_disease_keys
from patients.custom_fields.proposals import FieldProposal
from patients.imports.diff.merge import RowChange, format_difference
from patients.models.imports import ChangeReason
from patients.parsing.exceptions import InvalidMappingError, UnreadableFileError
from patients.parsing.mapping import parse_mapping
from patients.parsing.parsed_table import replace_unprintable
from patients.parsing.preview import format_count

MAX_LISTED_OPTIONS = 8


def add_file_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("disease", choices=list_disease_keys())
    parser.add_argument("file", type=Path, help="a CSV, TSV, Excel, SPSS or Stata file")
    parser.add_argument(
        "--mapping",
        type=Path,
        metavar="FILE",
        help='answers to questions about the file, as JSON: {"answers": {"ID": "OPTION"}}',
    )


@contextmanager
def convert_file_errors(file: Path) -> Iterator[None]:
    """Check that `file` exists, and raise the block's file and mapping errors as `CommandError`."""
    if not file.is_file():
        raise CommandError(f"{file} is not a file." if file.exists() else f"{file} does not exist.")
    try:
        yield
    except (UnreadableFileError, InvalidMappingError) as error:
        raise CommandError(str(error)) from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise CommandError(f"{error.filename} cannot be opened: {error.strerror}.") from error


def load_mapping_answers(path: Path | None) -> dict[str, str]:
    try:
        return parse_mapping(json.loads(path.read_bytes())) if path else {}
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InvalidMappingError(f"The mapping {path} is not valid JSON: {error}.") from error


def format_questions(questions: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for question in questions:
        options = list(question["options"])
        suffix = ", and more" if options[MAX_LISTED_OPTIONS:] else ""
        yield f"Question: {question['text']}"
        question_id = json.dumps(question["id"], ensure_ascii=False)
        yield f"  id {question_id}; options: {', '.join(options[:MAX_LISTED_OPTIONS])}{suffix}"
        if samples := question.get("samples"):
            yield f"  for example: {' | '.join(samples)}"
        if suggestion := question.get("suggestion"):
            yield f"  likeliest: {suggestion}"


def format_answer_instructions(count: int) -> str:
    return (
        f"{format_count(count, 'question')} to answer. Put the answers in a file, as "
        '{"answers": {"ID": "OPTION"}}, and pass it with --mapping.'
    )


def format_preview(preview: Mapping[str, Any]) -> Iterator[str]:
    outcomes = (
        f"{preview['with_outcome']:,} with an outcome, {preview['with_disease']:,} with disease"
    )
    yield f"{format_count(preview['rows'], 'row')}: {outcomes}."
    if preview["left_out"]:
        yield f"Columns with no field, which are not kept: {', '.join(preview['left_out'])}."
    yield from format_proposals(preview.get("field_proposals", ()))
    yield from preview["notes"]
    yield from (f"Warning: {warning}" for warning in preview["warnings"])


def format_proposals(proposals: Iterable[FieldProposal]) -> Iterator[str]:
    for proposal in proposals:
        yield (
            f"--keep-column {shlex.quote(proposal['column'])} would keep it as the new field "
            f"{proposal['name']}. {proposal['values']}."
        )


def format_changes(changes: Iterable[tuple[int, str, RowChange]]) -> Iterator[str]:
    """Yield a line per row number, record number and change, with the questions last."""
    lines = []
    for row, record_number, change in changes:
        suffix = f" Record number {record_number}." if record_number else ""
        if not change.question_id:
            difference = f"{change.field} from {change.stored_value} to {change.file_value}"
            yield f"Row {row} revises a stored record: {difference}.{suffix}"
            continue
        reason = ChangeReason(change.reason).label
        answer = change.resolution or "none"
        lines.append(
            f"{change.kind.capitalize()} in row {row}: {format_difference(change)}. {reason}."
            f"{suffix} Id {change.question_id}; answer: {answer}."
        )
    yield from lines


def format_counts(preview: Mapping[str, Any]) -> str:
    skipped = (
        f", {format_count(preview['bad_rows'], 'bad row')} left out" if preview["bad_rows"] else ""
    )
    if row_count := preview.get("skipped_rows"):
        skipped += f", {format_count(row_count, 'questioned row')} left out"
    return (
        f"{format_count(preview['new_records'], 'new record')}, "
        f"{preview['revised_records']:,} revised, "
        f"{preview['unchanged_records']:,} already stored{skipped}."
    )


def write_lines(stream: OutputWrapper, lines: Iterable[str]) -> None:
    for line in lines:
        stream.write(replace_unprintable(line), style_func=str)


def write_csv(stream: OutputWrapper, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    for chunk in iter_csv_chunks(header, rows):
        stream.write(chunk.replace("\r\n", "\n"), ending="")
