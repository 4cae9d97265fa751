"""The tables of a backup that 0.1.0 wrote."""

import json
from pathlib import Path
from zipfile import ZipFile

BACKUP = Path(__file__).parents[1] / "stored_sites" / "0.1.0-full.zip"


def read_released_table(name):
    with ZipFile(BACKUP) as archive:
        header, *rows = map(json.loads, archive.read(f"tables/{name}.jsonl").splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]
