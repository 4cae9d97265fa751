"""Workbooks are read as they are displayed, and statistics files with their labels."""

import datetime
import io
import zipfile

import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt

from patients.parsing.cell_formats import render_number
from patients.parsing.exceptions import UnreadableFileError
from patients.parsing.formats import iter_rows

pytestmark = pytest.mark.slow


@pytest.fixture
def formatted_workbook():
    """Build a workbook with number formats, merged cells, and a hidden row and sheet.

    The table starts at B3, to test that formats are aligned with the cells.
    """
    book, content = openpyxl.Workbook(), io.BytesIO()
    sheet = book.active
    rows = [
        ["MRN", "Clinic", "Age", "HbA1c", "HTN", None],
        [None, None, None, None, "No", "Yes"],
        [123, "North", 50, 0.061, None, 1],
        [45, None, 51, 0.09, 1, None],
        [6, "South", "#DIV/0!", None, 1, None],
    ]
    for row_number, row in enumerate(rows, 3):
        for column_number, value in enumerate(row, 2):
            sheet.cell(row_number, column_number, value)
        sheet.cell(row_number, 2).number_format = "00000"
        sheet.cell(row_number, 5).number_format = "0%"
    for cell_range in ("B3:B4", "C3:C4", "F3:G3", "C5:C6"):
        sheet.merge_cells(cell_range)
    sheet.row_dimensions[6].hidden = True
    hidden_sheet = book.create_sheet("Names")
    hidden_sheet.append(["Ada Example"])
    hidden_sheet.sheet_state = "hidden"
    book.save(content)
    return content.getvalue()


def test_read_formatted_workbook_gives_displayed_values(parse, formatted_workbook):
    parsed = parse("diabetes", formatted_workbook)
    assert parsed.rows == [
        {"patient": "00123", "site": "North", "age": 50, "hba1c": 6.1, "hypertension": "yes"},
        {"patient": "00045", "site": "North", "age": 51, "hba1c": 9, "hypertension": "no"},
    ]
    assert parsed.problems == [(7, "invalid_type")]
    assert "Hidden rows in the sheet: 1." in parsed.notes


def write_xls():
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Register")
    for column, heading in enumerate(("MRN", "Clinic", "HbA1c")):
        sheet.write(0, column, heading)
    for row in (1, 2):
        sheet.write(row, 0, 122 + row, xlwt.easyxf(num_format_str="00000"))
        sheet.write(row, 2, 0.07, xlwt.easyxf(num_format_str="0%"))
    sheet.write_merge(1, 2, 1, 1, "North")
    sheet.row(2).hidden = True
    book.save(content)
    return content.getvalue()


def write_ods():
    def write_cell(text, value_type="string", attributes=""):
        return (
            f'<table:table-cell office:value-type="{value_type}" {attributes}>'
            f"<text:p>{text}</text:p></table:table-cell>"
        )

    percentage = write_cell("7%", "percentage", 'office:value="0.07"')
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    document = (
        f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
        '<table:table table:name="Register"><table:table-row>'
        f"{''.join(map(write_cell, ('MRN', 'Clinic', 'HbA1c')))}</table:table-row>"
        f"<table:table-row>{write_cell('00123', 'float', 'office:value="123"')}"
        f"{write_cell('North', attributes='table:number-rows-spanned="2"')}{percentage}"
        '</table:table-row><table:table-row table:visibility="collapse">'
        f"{write_cell('00124', 'float', 'office:value="124"')}<table:covered-table-cell/>"
        f"{percentage}</table:table-row></table:table>"
        "</office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", document)
    return content.getvalue()


@pytest.mark.parametrize("write", [write_xls, write_ods])
def test_read_other_workbook_formats_gives_displayed_values(parse, write):
    parsed = parse("diabetes", write())
    assert parsed.rows == [
        {"patient": number, "site": "North", "hba1c": 7} for number in ("00123", "00124")
    ]
    assert "Hidden rows in the sheet: 1." in parsed.notes


def test_iter_rows_includes_hidden_sheets(tmp_path, formatted_workbook):
    (path := tmp_path / "book.xlsx").write_bytes(formatted_workbook)
    assert ["Ada Example"] in list(iter_rows(path))


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (123, '"TB"-0000', "TB-0123"),
        (1234567, "000-000", "1234-567"),
        (5.44, '0.0 "mmol/L"', "5.44 mmol/L"),
        (7.9, '0.0"%"', "7.9 %"),
        (0.079, "0.0%;[Red]-0.0%", "7.9%"),
        (33.45, "0.0", None),
        (1500, "#,##0.00", None),
    ],
)
def test_render_number_keeps_meaning_without_rounding(value, number_format, expected):
    assert render_number(value, number_format) == expected


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_read_statistics_file_applies_labels(parse, tmp_path, write):
    frame = pd.DataFrame(
        {
            "mrn": ["007", "008"],
            "date": [datetime.date(2025, 3, 4), datetime.date(2025, 3, 5)],
            "age": [50, 99],
            "q1": [2, 1],
            "wt": [150.5, None],
        }
    )
    write(
        frame,
        str(path := tmp_path / "survey"),
        column_labels={"q1": "Sex of the patient", "wt": "Measured at enrolment, in pounds"},
        variable_value_labels={"q1": {1: "Female", 2: "Male"}, "age": {99: "Refused"}},
    )
    parsed = parse("diabetes", path.read_bytes())
    assert [parsed.get_column(name) for name in ("patient", "date", "age", "sex", "weight")] == [
        ["007", "008"],
        ["2025-03-04", "2025-03-05"],
        [50, None],
        ["male", "female"],
        [68.27, None],
    ]
    with pytest.raises(UnreadableFileError, match="truncated"):
        parse("diabetes", path.read_bytes()[:300])
