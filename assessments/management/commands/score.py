from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from assessments.file_scoring.scoring import CSV_COLUMNS, list_model_notes, score_rows
from diagnosis_site.management.base import PretestCommand
from diseases import get_disease
from patients.imports import console
from patients.imports.mappings import read_file
from patients.parsing.preview import generate_notes, list_ignored_columns


class Command(PretestCommand):
    help = "Print a probability, band and next step for each row of a file. Nothing is stored."

    def add_arguments(self, parser: ArgumentParser) -> None:
        console.add_file_arguments(parser)
        self.add_clinic_argument(parser)

    def handle(self, *args: Any, disease: str, file: Path, **options: Any) -> None:
        with console.convert_file_errors(file):
            answers = console.load_mapping_answers(options["mapping"])
            parsed_table = read_file(get_disease(disease), file, answers, to_score=True)
        console.write_csv(
            self.stdout, CSV_COLUMNS, (row.csv_cells for row in score_rows(parsed_table))
        )
        questions = [asdict(question) for question in parsed_table.decisions.questions]
        model_notes = [note["text"] for note in list_model_notes(parsed_table.disease)]
        lines = [*model_notes, *generate_notes(parsed_table), *console.format_questions(questions)]
        if ignored_columns := list_ignored_columns(parsed_table):
            lines.insert(
                0, f"Columns with no field, which are not used: {', '.join(ignored_columns)}."
            )
        console.write_lines(self.stderr, lines)
        if questions:
            raise CommandError(console.format_answer_instructions(len(questions)))
