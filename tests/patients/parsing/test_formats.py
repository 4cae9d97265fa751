"""File formats, dialects and encodings, and the errors for unreadable files."""

import csv
import datetime
import io
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from patients.parsing import limits
from patients.parsing.exceptions import UnreadableFileError
from tests.support.files import build_workbook

TABLE = [
    ["patient", "date", "site", "age", "sex", "bmi", "polyuria", "outcome"],
    ["00123", "2024-03-15", "Hôpital Nord", "54", "female", "31.5", "yes", "yes"],
    ["123", "2024-11-02", "Müller Clinic", "61", "male", "27.25", "no", "no"],
    ["A-17", "2023-01-29", "St Mary", "47", "male", "", "no", ""],
]
HEADER, *BODY = TABLE
ROWS = [{name: cell for name, cell in zip(HEADER, row, strict=True) if cell} for row in BODY]


def write_csv(rows=TABLE, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def write_csv_with_replacements(replacements):
    return write_csv([[replacements.get(cell, cell) for cell in row] for row in TABLE])


def write_csv_with_date_format(pattern):
    return write_csv_with_replacements(
        {r[1]: datetime.date.fromisoformat(r[1]).strftime(pattern) for r in BODY}
    )


def build_zip(**parts):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return archive.getvalue()


FORMAT_VARIANTS = {
    "plain": write_csv(),
    **{name: write_csv().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "tabs": write_csv(delimiter="\t"),
    "bars": write_csv(delimiter="|"),
    "decimal commas": write_csv(delimiter=";").replace(".", ","),
    "quoted decimal commas": write_csv(quoting=csv.QUOTE_ALL).replace(".", ","),
    "windows": write_csv(lineterminator="\r\n"),
    "old mac": write_csv(lineterminator="\r"),
    "separator line": "sep=;\n" + write_csv(delimiter=";"),
    "other order": write_csv([row[::-1] for row in TABLE]),
    "upper case": write_csv_with_replacements(
        {cell: cell.upper() for cell in (*HEADER, "male", "female", "yes", "no")}
    ),
    "spaces": write_csv([[f" {cell}\xa0" for cell in row] for row in TABLE]),
    "letters": write_csv_with_replacements({"yes": "Y", "no": "n", "male": "M", "female": "f"}),
    "true and false": write_csv_with_replacements({"yes": "TRUE", "no": "False"}),
    "one and zero": write_csv_with_replacements({"yes": "1.0", "no": "0"}),
    "markers": write_csv_with_replacements({"": "N/A"}),
    "synonyms": write_csv_with_replacements(
        {"patient": "MRN", "date": "Date of visit", "sex": "Gender (M/F)"}
    ),
    "zeros kept by formula": write_csv_with_replacements({"00123": '="00123"'}),
    "titles": write_csv([["Diabetes"], ["Exported:", "1 May 2025"], [], *TABLE]),
    "groups": write_csv([["Visit", "", "", "Findings"], *TABLE]),
    "units row": write_csv([HEADER, ["", "yyyy-mm-dd", "", "years", "-", "kg/m2", "", ""], *BODY]),
    "ruled off": write_csv([HEADER, ["-----"] * 8, *BODY, [], ["(3 rows affected)"]]),
    "empty rows": write_csv([HEADER, [], BODY[0], [""] * 8, [" "], *BODY[1:], [""] * 8]),
    "header on each page": write_csv([HEADER, BODY[0], HEADER, *BODY[1:]]),
    "totals": write_csv([*TABLE, ["Total", "", "", "162", "", "", "1", "1"], ["Source: clinic"]]),
    "trailing separators": write_csv([[*row, ""] for row in TABLE]),
    "row numbers": write_csv([["id", *HEADER], *([f"{n}.0", *r] for n, r in enumerate(BODY, 1))]),
    **{
        f"dates as {pattern}": write_csv_with_date_format(pattern)
        for pattern in ("%d/%m/%Y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d", "%d.%m.%Y 09:30")
    },
    "dates as serials": write_csv_with_replacements(
        {"2024-03-15": 45366, "2024-11-02": 45598.5, "2023-01-29": 44955}
    ),
}


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_import_format_variant_gives_same_rows(file_commands, variant):
    output = file_commands.check("diabetes", FORMAT_VARIANTS[variant])
    assert output.ok, output.stderr
    assert output.rows == ROWS


def test_decoding_cp1252_with_one_late_accent_preserves_text(file_commands):
    text = "age,sex,cough,site\n" + "30,male,yes,North\n" * 3000 + "31,male,no,Hôpital Sud\n"
    assert file_commands.check("tb", text.encode("cp1252")).rows[-1]["site"] == "Hôpital Sud"


@pytest.mark.slow
def test_import_workbook_with_csv_extension_reads_data_sheet(file_commands):
    typed_rows = [
        [p, datetime.date.fromisoformat(day), site, int(age), sex, bmi and float(bmi), *rest]
        for p, day, site, age, sex, bmi, *rest in BODY
    ]
    codes = [["Variable", "Meaning"], ["age", "Years"], ["sex", "At birth"]]
    output = file_commands.check(
        "diabetes", build_workbook(Codes=codes, Data=[["Register"], [], HEADER, *typed_rows])
    )
    assert output.rows == ROWS
    assert "Only “Data” is read" in output.stderr


@pytest.mark.slow
def test_import_two_data_sheets_requires_sheet_selection(file_commands):
    book = build_workbook(March=TABLE[:2], April=[HEADER, *BODY[1:]])
    assert file_commands.check("diabetes", book).questions == ["sheet"]
    assert file_commands.check("diabetes", book, {"sheet": "April"}).rows == ROWS[1:]


def test_header_with_merged_cells_matches_fields(file_commands):
    text = (
        "MRN,Age,Sex,Blood pressure,,Glucose (mmol/L),,BMI\n"
        ",,,Systolic,Diastolic,Fasting,2 hour,\n"
        "007,50,F,120,80,5,10,31\n"
    )
    assert file_commands.check("diabetes", text).rows == [
        {"patient": "007", "age": "50", "sex": "female", "bmi": "31"}
        | {"systolic_bp": "120", "diastolic_bp": "80"}
        | {"fasting_glucose": "90.08", "ogtt_glucose": "180.16"}
    ]
    text = "MRN,Details,,Symptoms,,Xpert\n,Age,Sex,Cough,Fever,\n007,50,F,Y,N,MTB detected\n"
    [row] = file_commands.check("tb", text).rows
    expected = {"patient": "007", "age": "50", "sex": "female", "cough": "yes", "fever": "no"}
    assert row.items() >= (expected | {"outcome": "yes"}).items()


def test_header_family_history_group_is_not_outcome(file_commands):
    text = "Patient,,,Family history,\nAge,Sex,BMI,Diabetes,Hypertension\n50,F,30,Y,N\n"
    question = "column:Family history Hypertension"
    assert file_commands.check("diabetes", text).questions == [question]
    assert file_commands.check("diabetes", text, {question: "ignore"}).rows == [
        {"age": "50", "sex": "female", "bmi": "30", "family_history": "yes"}
    ]


def test_summary_detection_with_name_sum_keeps_row(file_commands):
    text = "name,age,sex,cough\nAda Example,30,F,Y\nSum Example,40,M,Y\n"
    assert file_commands.check("tb", text).get_column("age") == ["30", "40"]


def test_import_ragged_rows_are_invalid(file_commands):
    text = "age,sex,bmi,waist\n50,F,30,90\n51,F,30,5,90\n52,F,30\n"
    output = file_commands.check("diabetes", text)
    assert output.get_column("age") == ["50"]
    assert "Row 3: This row has 5 cells" in output.stderr
    assert file_commands.check("diabetes", text, {"short_rows": "blank"}).get_column("age") == [
        "50",
        "52",
    ]


UNREADABLE_FILES = {
    "empty": (b"", "is empty"),
    "blank": (b"\n \n,,\n", "is empty"),
    "header only": (write_csv([HEADER]), "no rows"),
    "pdf": (b"%PDF-1.7\n...", "a PDF"),
    "picture": (b"\x89PNG\r\n", "a picture"),
    "web page": ("<html><table><tr><td>age", "a web page"),
    "numbers": (build_zip(**{"Index/Document.iwa": "x"}), "File, Export To, CSV"),
    "archive": (build_zip(patients=write_csv()), "a zip archive"),
    "truncated workbook": (build_workbook(Data=TABLE)[:-900], "truncated"),
    "damaged old workbook": (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
    "binary": (bytes(range(256)) * 9, "not a workbook"),
    "open quote": (write_csv().replace("Hôpital", '"Hôpital'), "Row 2 opens a quotation mark"),
    "two tables": ("age,sex,bmi,waist,dbp\n50,F,30,90,70\nage,sex,bmi,dbp,waist\n", "Row 3 starts"),
    "heart": ("age,sex,cp,chol,thalach,oldpeak\n50,1,4,200,150,1\n", "Choose heart"),
    "tb": ("age,sex,cough,fever,night sweats,weight loss\n50,F,y,y,n,n\n", "Choose tb"),
    "too wide": (",".join(f"c{n}" for n in range(501)) + "\n" + "1," * 500 + "1", "500 columns"),
    "too long": (b"age,sex\n" + b"1,f\n" * 2_000_200, "2,000,000 rows"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", UNREADABLE_FILES)
def test_import_unreadable_file_reports_cause(file_commands, kind):
    content, cause = UNREADABLE_FILES[kind]
    output = file_commands.check("diabetes", content)
    assert (output.ok, output.stdout) == (False, "")
    assert cause in output.stderr


def test_import_oversized_file_is_rejected(file_commands, tmp_path, monkeypatch):
    with (path := tmp_path / "large.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    assert "limit of 200 MB" in file_commands.check("tb", path).stderr
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", limits.MEGABYTE)
    archive_bytes = build_zip(**{"xl/worksheets/sheet1.xml": " " * (limits.MEGABYTE + 1)})
    assert "unpacks to more than" in file_commands.check("tb", archive_bytes).stderr


CELLS = st.sampled_from([*HEADER, *BODY[0], "", "-", "1", "2", "1,234", ">5", "1/2/24", "\0", "²"])


@pytest.mark.slow
@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.booleans(), st.lists(st.lists(CELLS | st.text(max_size=4), max_size=9), max_size=5))
def test_import_arbitrary_table_gives_rows_or_error(file_commands, has_header, rows):
    output = file_commands.check("diabetes", write_csv([HEADER] * has_header + rows))
    assert output.rows if output.ok else output.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["✓ North", "بیمارستان", "医院", "é"])
def test_decoding_unicode_file_preserves_text(parse, text, encoding):
    content = f'"age",sex,site\n30,male,{text}\n'.encode(encoding)
    assert parse("tb", content).rows == [{"age": 30, "sex": "male", "site": text}]


def test_decoding_truncated_utf16_is_rejected(parse):
    with pytest.raises(UnreadableFileError):
        parse("tb", "age,sex\n30,male\n".encode("utf-16")[:-1])
