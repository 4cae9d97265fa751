"""Successive monthly imports of one clinic's register."""

import datetime
import random

import pytest

from patients.imports.withdrawal import withdraw_import
from patients.models import Patient, Visit
from patients.models.imports import Import
from tests.patients.imports.support import get_records, list_question_ids

pytestmark = pytest.mark.slow

HEADINGS = {
    "patient": "MRN",
    "date": "Date seen",
    "age": "Age",
    "sex": "Sex",
    "cough": "Cough",
    "fever": "Fever",
    "night_sweats": "Col Q",  # recognized only through the first file's mapping
    "weight_loss": "Weight loss",
    "outcome": "Outcome",
}
ROWS_PER_MONTH = 12
WITHDRAWN_MONTH, UNNUMBERED_MONTH = 6, 10


class Register:
    """Generates the files, and tracks the expected records independently of the importer."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.months, self.exports, self.user_entries = {}, {}, {}

    def add_month(self, month):
        # From November on no day is above 12, so a file does not show its date order.
        days = self.random.sample(range(1, 13 if month >= 11 else 28), ROWS_PER_MONTH)
        self.months[month] = {
            f"R{month}-{day}": {
                "date": datetime.date(2024, month, day),
                "age": self.random.randint(20, 80),
                "sex": self.random.choice(["female", "male"]),
            }
            | {name: self.random.random() < 0.5 for name in list(HEADINGS)[4:8]}
            for day in days
        }

    def pick_rows(self, month, count):
        return self.random.sample(sorted(self.months[month].items()), count)

    def edit_month(self, month, clinician):
        """Edit the rows of `month` in the register and in clinic. Return the expected conflicts."""
        for _, row in self.pick_rows(month, 8):  # late results
            row["outcome"] = row["cough"]
        # Without a record number a row is identified by its answers, so those stay the same.
        if month in (UNNUMBERED_MONTH - 1, UNNUMBERED_MONTH):
            return set()
        corrected, disputed, edited, diagnosed = self.pick_rows(month, 4)
        for number, row in (corrected, disputed):
            clinician.correct_visit(number, age=row["age"] + 1)
            self.user_entries[number] = {"age": row["age"] + 1}
        for _, row in (corrected, edited):
            row["night_sweats"] = not row["night_sweats"]
        disputed[1]["age"] -= 1
        result = not diagnosed[1].setdefault("outcome", diagnosed[1]["cough"])
        clinician.record_outcome(diagnosed[0], result)
        self.user_entries[diagnosed[0]] = {"outcome": result}
        return {(disputed[0], "age"), (diagnosed[0], "outcome")}

    def export_file(self, month, overrides):
        """Return the CSV of `month` and the month before, with that month's columns."""
        names = [name for name in HEADINGS if name != "weight_loss" or month >= 4]
        names = [name for name in names if name != "fever" or month != 8]
        rows = self.months.get(month - 1, {}) | self.months[month]
        rows = {key: rows.get(key, {}) | overrides.get(key, {}) for key in rows | overrides}
        self.exports[month] = {
            number: {name: row[name] for name in names if name in row and name != "date"}
            for number, row in rows.items()
        }
        names = [name for name in names if name != "patient" or month != UNNUMBERED_MONTH]
        names += [f"Remarks {month}"] * (month % 3 == 0)
        self.random.shuffle(names)
        lines = [",".join(HEADINGS.get(name, name) for name in names)]
        for number, row in rows.items():
            cells = row | {"patient": number, "date": f"{row['date']:%d/%m/%Y}"}
            lines.append(",".join(format_cell(cells.get(name, "")) for name in names))
        return "\n".join(lines) + "\n"

    def get_expected_records(self):
        records = {}
        for rows in (*self.exports.values(), self.user_entries):
            for number, values in rows.items():
                records[number] = records.get(number, {}) | values
        return records


def format_cell(value):
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def test_import_twelve_overlapping_monthly_files_stores_expected_records(importer, clinician):
    register, entries = Register(seed=0), {}
    for month in range(1, 13):
        register.add_month(month)
        expected_conflicts = register.edit_month(month - 1, clinician) if month > 1 else set()
        overrides = {}
        if month == WITHDRAWN_MONTH:  # with another clinic's row, and wrong values
            overrides = {number: {"fever": True} for number in register.months[month - 1]}
            overrides["X1"] = register.pick_rows(month, 1)[0][1]

        file_import = importer.upload(register.export_file(month, overrides))
        if month == 1:
            file_import = importer.answer(file_import, {"column:Col Q": "night_sweats"})
        conflicts = importer.list_changes(file_import, "kind=conflict")
        assert {(item["patient"], item["field"]) for item in conflicts} == expected_conflicts
        assert list_question_ids(file_import) == ["conflicts"] * bool(conflicts), month
        if conflicts and month % 2:
            file_import = importer.answer(file_import, {"conflicts": "use_file"})
            for number, _ in expected_conflicts:
                del register.user_entries[number]
        elif conflicts:
            file_import = importer.answer(file_import, {"conflicts": "keep_stored"})
        entries[month] = importer.commit(file_import)
        assert entries[month]["status"] == "committed"
        if month == WITHDRAWN_MONTH + 2:
            importer.withdraw_import(entries[WITHDRAWN_MONTH])
            del register.exports[WITHDRAWN_MONTH]
        if month != UNNUMBERED_MONTH:
            assert get_records() == register.get_expected_records(), month
    assert Patient.objects.visible().count() == 12 * ROWS_PER_MONTH


def test_reference_registers_overlap_without_duplicates(
    transactional_db, file_commands, admin, reference_dir
):
    def commit_file(name):
        output = file_commands.commit(
            "tb", reference_dir / f"uploads/registers/tb-{name}.csv", None, "--skip-bad-rows"
        )
        assert output.ok, output.stderr
        return Import.objects.latest("id")

    november, december = commit_file("november"), commit_file("december")
    assert november.preview["left_out"] == ["S/N", "Patient Name"]
    for name in ("december-remarks", "december-week"):
        preview = commit_file(name).preview
        assert preview["unchanged_records"] == preview["rows"]
    withdraw_import(user=admin, file_import=november)
    assert Visit.objects.visible().count() == december.preview["rows"] == 50
