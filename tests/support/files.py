"""Run the import and score commands on temporary files."""

import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

import openpyxl
import pytest
from django.core.management import CommandError, call_command


@dataclass
class CommandOutput:
    """The captured streams of a management command. `ok` is false if it raised `CommandError`."""

    stdout: str
    stderr: str
    ok: bool

    @property
    def rows(self):
        """The CSV rows of `stdout`, without their blank cells."""
        return [
            {k: v for k, v in row.items() if v} for row in csv.DictReader(io.StringIO(self.stdout))
        ]

    @property
    def questions(self):
        """The ids of the unanswered import questions in `stderr`."""
        return [
            json.loads(name) for name in re.findall(r'^  id (".*"); options', self.stderr, re.M)
        ]

    def get_column(self, name):
        return [row.get(name, "") for row in self.rows]


def run_command(*arguments):
    """Run the management command in `arguments` in this process, and capture its output."""
    stdout, stderr = io.StringIO(), io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=stdout, stderr=stderr)
    except CommandError as error:
        return CommandOutput(stdout.getvalue(), stderr.getvalue() + str(error), ok=False)
    return CommandOutput(stdout.getvalue(), stderr.getvalue(), ok=True)


def build_workbook(**sheets):
    """Return an XLSX file with one sheet per keyword argument, each a list of rows."""
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


class FileCommands:
    """Runs commands on `content` (a path, text or bytes), with `answers` to import questions."""

    def __init__(self, directory):
        self.directory = directory

    def check(self, disease, content, answers=None):
        return self._run_command("import", disease, content, answers, "--check")

    def commit(self, disease, content, answers=None, *options):
        return self._run_command("import", disease, content, answers, *options)

    def score(self, disease, content, answers=None):
        return self._run_command("score", disease, content, answers)

    def _run_command(self, command, disease, content, answers, *options):
        path = content if isinstance(content, Path) else self.directory / "patients.csv"
        if path is not content:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        if answers is not None:
            (mapping := self.directory / "mapping.json").write_text(
                json.dumps({"answers": answers})
            )
            options += ("--mapping", mapping)
        return run_command(command, disease, path, *options)


@pytest.fixture
def file_commands(db, tmp_path):
    """Return a `FileCommands` that uses `tmp_path`.

    A test that commits also needs `transactional_db`, because jobs are enqueued on commit.
    """
    return FileCommands(tmp_path)
