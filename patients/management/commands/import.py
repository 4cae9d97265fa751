from argparse import ArgumentParser
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from django.core.files import File
from django.core.management.base import CommandError

from diagnosis_site.accounts.models import User
from diagnosis_site.jobs.runner import run_jobs_inline
from diagnosis_site.management.base import PretestCommand
from diseases import get_disease
from diseases.definition import Disease
from patients.custom_fields.proposals import find_custom_field_name, propose_fields
from patients.imports import console
from patients.imports.diff.merge import RowChange
from patients.imports.kept_columns import create_proposed_fields
from patients.imports.mappings import read_file
from patients.imports.plan import build_plan
from patients.imports.resolutions import (
    KINDS_BY_GROUP_ID,
    QUESTION_GROUPS,
    Resolutions,
    split_answers,
)
from patients.imports.selectors import select_preview_changes
from patients.imports.services import abandon_import, refresh_import, start_import
from patients.imports.tasks import detect_source
from patients.models import Source
from patients.models.imports import AWAITING_ADMIN_STATUSES, ImportStatus
from patients.parsing.headings import IGNORE
from patients.parsing.normalized import build_normalized_header, iter_normalized_rows
from patients.parsing.preview import build_preview, format_count
from patients.parsing.problems import ProblemGroup, group_problems
from patients.parsing.validation import ValidatedTable


class Command(PretestCommand):
    help = "Import a file of records and outcomes, all of it or none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        console.add_file_arguments(parser)
        self.add_clinic_argument(parser)
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument(
            "--check", action="store_true", help="print the rows as understood, and store nothing"
        )
        mode.add_argument(
            "--keep-column",
            action="append",
            metavar="HEADING",
            help="keep this column as the new field that --check proposes; can be repeated",
        )
        parser.add_argument(
            "--skip-bad-rows", action="store_true", help="store the good rows even if some are bad"
        )
        for group in QUESTION_GROUPS.values():
            parser.add_argument(
                f"--{group.id}", choices=group.options, help=f"the answer to all {group.id}"
            )

    def handle(self, *args: Any, disease: str, file: Path, **options: Any) -> None:
        with console.convert_file_errors(file):
            answers = console.load_mapping_answers(options["mapping"])
            answers |= {name: options[name] for name in KINDS_BY_GROUP_ID if options[name]}
            if headings := options["keep_column"]:
                answers = self._keep_columns(get_disease(disease), file, answers, headings)
            if options["check"]:
                self._check_file(get_disease(disease), file, answers, options["skip_bad_rows"])
            else:
                self._import_file(get_disease(disease), file, answers, options["skip_bad_rows"])

    def _keep_columns(
        self, disease: Disease, path: Path, answers: dict[str, str], headings: list[str]
    ) -> dict[str, str]:
        """Create the fields proposed for `headings`, and return `answers` with their mapping.

        A heading that a custom field already reads is skipped, so that the command can be repeated.
        """
        ignored = {f"column:{heading}": IGNORE for heading in headings}
        proposals = propose_fields(read_file(disease, path, ignored | answers))
        new_answers, requests = {}, []
        for heading in headings:
            if name := find_custom_field_name(disease, heading):
                new_answers[f"column:{heading}"] = name
            else:
                requests.append({"column": heading})
        user = User.objects.get_command_line_user()
        new_answers |= create_proposed_fields(user, disease, proposals, requests)
        lines = (f"Keeping the custom field {name}." for name in new_answers.values())
        console.write_lines(self.stderr, lines)
        return answers | new_answers

    def _check_file(
        self, disease: Disease, path: Path, answers: dict[str, str], skip_bad_rows: bool
    ) -> None:
        parsed_table = read_file(disease, path, answers)
        validated_table = ValidatedTable(parsed_table, skip_bad_rows=skip_bad_rows)
        resolutions = Resolutions(split_answers(answers)[1])
        plan = build_plan(
            validated_table, detect_source(parsed_table, Source.HOSPITAL), resolutions
        )
        rows = iter_normalized_rows(parsed_table, np.flatnonzero(validated_table.is_importable))
        console.write_csv(self.stdout, build_normalized_header(parsed_table), rows)
        preview = build_preview(validated_table) | plan.build_summary()
        preview["field_proposals"] = propose_fields(parsed_table)
        changes = (
            (int(parsed_table.table.lines[row]), plan.get_record_number(row), change)
            for row, change in plan.changes
        )
        questions = map(asdict, parsed_table.decisions.questions)
        self._report_preview(
            preview, changes, group_problems(validated_table.iter_problems()), questions
        )
        console.write_lines(self.stderr, [f"A commit would give {console.format_counts(preview)}"])

    def _import_file(
        self, disease: Disease, path: Path, answers: dict[str, str], skip_bad_rows: bool
    ) -> None:
        user = User.objects.get_command_line_user()
        with run_jobs_inline(), path.open("rb") as file:
            file_import = start_import(
                user=user,
                disease=disease,
                file=File(file, path.name),
                answers=answers,
                commit=True,
                skip_bad_rows=skip_bad_rows,
            )
        with run_jobs_inline():
            file_import = refresh_import(file_import.id)
        if file_import.status == ImportStatus.COMMITTED:
            console.write_lines(self.stderr, console.format_preview(file_import.preview))
            self.stdout.write(f"Imported {console.format_counts(file_import.preview)}")
            return
        try:
            if file_import.message or not file_import.preview:
                raise CommandError(file_import.message or "The import was abandoned.")
            values = select_preview_changes(file_import).values_list(
                "row", "record_number", *RowChange._fields
            )
            changes = ((row, number, RowChange(*rest)) for row, number, *rest in values.iterator())
            problems = [ProblemGroup(**group) for group in file_import.preview["problem_groups"]]
            self._report_preview(file_import.preview, changes, problems, file_import.questions)
        finally:
            if file_import.status in AWAITING_ADMIN_STATUSES:
                abandon_import(user=user, file_import=file_import)

    def _report_preview(
        self,
        preview: Mapping[str, Any],
        changes: Iterable[tuple[int, str, RowChange]],
        problems: Iterable[ProblemGroup],
        questions: Iterable[Mapping[str, Any]],
    ) -> None:
        questions = list(questions)
        console.write_lines(self.stderr, console.format_preview(preview))
        console.write_lines(self.stderr, console.format_changes(changes))
        console.write_lines(self.stderr, map(str, problems))
        console.write_lines(self.stderr, console.format_questions(questions))
        if questions:
            raise CommandError(
                f"Nothing was stored. {console.format_answer_instructions(len(questions))}"
            )
        if bad_row_count := preview["bad_rows"]:
            alternative = ", or import with --skip-bad-rows" if preview["good_rows"] else ""
            raise CommandError(
                f"Nothing was stored. The file has {format_count(bad_row_count, 'bad row')}: "
                f"correct it{alternative}."
            )
