"""Workbooks and statistics files as rows of text, read in a child process.

The workbook parser allocates a dense grid per sheet, so one cell with large row and column indices
makes it allocate gigabytes and abort. Native parsers therefore run in `binary_readers`, under a
memory limit.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path

from patients.parsing.exceptions import UnreadableFileError

Rows = Iterator[list[str]]
NoteHandler = Callable[[str, str], None]  # takes the sheet's name and the note


def read_binary_sheets(path: Path, kind: str, add_note: NoteHandler) -> Iterator[tuple[str, Rows]]:
    """Yield each sheet of a file of `kind`. Consume its rows before requesting the next."""
    command = [sys.executable, "-m", "patients.parsing.binary_readers", kind, str(path.resolve())]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout
        messages = (json.loads(line) for line in child.stdout if line.endswith(b"\n"))

        def check_row(message: object) -> bool:
            if isinstance(message, dict):
                raise UnreadableFileError(message["error"])
            return message is not None

        for message in messages:
            if isinstance(message, str):
                yield message, takewhile(check_row, messages)
            elif isinstance(message, dict) and "note" in message:
                add_note(message["sheet"], message["note"])
            else:
                check_row(message)
    if child.returncode:
        raise UnreadableFileError(
            "This file is damaged or too large to open, perhaps through a stray cell far from the "
            "table. Save the table as CSV."
        )
