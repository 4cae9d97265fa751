"""Run the file parser without a database."""

import datetime
from dataclasses import dataclass

import numpy as np

from diseases import get_disease
from patients.parsing.mapping import MappingDecisions
from patients.parsing.normalized import build_normalized_header, iter_normalized_rows
from patients.parsing.parser import open_table, parse_table
from patients.parsing.preview import generate_notes
from patients.parsing.validation import ValidatedTable

TODAY = datetime.date(2027, 1, 1)


@dataclass
class ParsedFile:
    checked: ValidatedTable

    @property
    def rows(self):
        """The rows that an import would store, without their blank cells."""
        reading = self.checked.parsed_table
        return [
            {
                name: cell
                for name, cell in zip(build_normalized_header(reading), row, strict=True)
                if cell not in ("", None)
            }
            for row in iter_normalized_rows(reading, np.flatnonzero(self.checked.is_importable))
        ]

    @property
    def questions(self):
        """Each open question's suggestion, by id."""
        return {item.id: item.suggestion for item in self.checked.parsed_table.decisions.questions}

    @property
    def problems(self):
        return [(problem.row, problem.code) for problem in self.checked.iter_problems()]

    @property
    def notes(self):
        return " ".join(generate_notes(self.checked.parsed_table))

    def get_column(self, name):
        """Return the column's values, with dates as text and numbers rounded to 2 decimals."""
        values = (row.get(name) for row in self.rows)
        values = (str(item) if isinstance(item, datetime.date) else item for item in values)
        return [round(item, 2) if isinstance(item, float) else item for item in values]


def parse_file(disease_key, path, answers=None, *, mappings=None, to_score=False, skip=False):
    disease, decisions = get_disease(disease_key), MappingDecisions(answers or {})
    table = open_table(disease, path, decisions)
    decisions.load_heading_mappings(mappings or {})
    reading = parse_table(disease, table, decisions, today=TODAY, to_score=to_score)
    return ParsedFile(ValidatedTable(reading, skip_bad_rows=skip))
