"""Write synthetic patients as register files with random layouts, units and value labels."""

import csv
import datetime
import io

from tests.support.files import build_workbook

HEADINGS = {
    "patient": ("patient", "MRN", "TB Reg No", "Client ID", "Ref"),
    "date": ("date", "Date Seen", "Visit date"),
    "age": ("age", "Age", "Patient age"),
    "sex": ("sex", "Gender"),
    "cough": ("cough", "Cough?"),
    "weight_loss": ("Wt Loss", "Weight loss"),
    "hiv": ("HIV", "HIV status"),
    "symptom_days": ("Duration of symptoms", "Symptom duration"),
    "hypertension": ("HTN", "Hypertension"),
    "height": ("Height", "Ht"),
    "weight": ("Weight", "Wt"),
    "fasting_glucose": ("FBS", "Fasting glucose", "Glucose, fasting"),
    "hba1c": ("HbA1c", "Hemoglobin A1c"),
    "outcome": ("Outcome", "Final diagnosis", "Verdict"),
}
# Each unit's size in the stated unit, written independently of the reader's tables.
UNITS = {
    "age": {"years": 1, "months": 1 / 12, "days": 1 / 365.25},
    "symptom_days": {"days": 1, "weeks": 7},
    "height": {"cm": 1, "m": 100, "in": 2.54},
    "weight": {"kg": 1, "lb": 0.45359237},
    "fasting_glucose": {"mg/dL": 1, "mmol/L": 18.016, "g/L": 100},
    "hba1c": {"%": 1},
}
YES_NO_WORDS = (
    *(("yes", "no"), ("Y", "N"), ("TRUE", "FALSE"), ("Pos", "Neg"), ("1", "0"), ("1", "2")),
    *(("2", "1"), ("+", "-"), ("P", "N"), ("Reactive", "Non-reactive"), ("Checked", "Unchecked")),
)
XPERT_WORDS = (
    ("MTB DETECTED LOW; Rif Resistance NOT DETECTED", "MTB NOT DETECTED"),
    ("RR", "N"),
    ("2+", "No AFB seen"),
)
SEX_WORDS = (("male", "female"), ("M", "F"), ("1", "2"), ("2", "1"))
DATE_FORMATS = {"%Y-%m-%d": "", "%d/%m/%Y": "day_first", "%m/%d/%Y": "month_first", "%d-%b-%y": ""}
LAYOUTS = ("wide", "wide", "two_row_header", "long", "redcap", "kobo", "dhis2")
ROW_COUNT = 12


def generate_patients(disease_key, rng):
    """Return rows in stated units. The first two differ in every answer, and None is unknown."""
    patients, last_day = [], rng.choice((12, 28))
    for index in range(ROW_COUNT):

        def draw_option(options, index=index):
            return options[index] if index < 2 else rng.choice(options)

        def draw_measurement(low, high, scale=1, index=index):
            is_unknown = index > 8 and rng.random() < 0.6
            return None if is_unknown else float(rng.randint(low, high) * scale)

        patient = {
            "patient": f"R{index:03d}/25",
            "date": datetime.date(2025, rng.randint(1, 12), rng.randint(1, last_day)),
            "age": float(rng.randint(18, 75)),
            "sex": draw_option(("male", "female")),
            "weight": draw_measurement(45, 96),
            "outcome": draw_option(("yes", "no", None)),
        }
        if disease_key == "tb":
            patient |= {
                name: draw_option(("yes", "no", None)) for name in ("cough", "weight_loss", "hiv")
            }
            patient["symptom_days"] = draw_measurement(1, 8, 7)
        else:
            patient["hypertension"] = draw_option(("yes", "no", None))
            patient |= {
                "height": draw_measurement(150, 190),
                "fasting_glucose": draw_measurement(70, 450),
            }
            patient["hba1c"] = draw_measurement(45, 130, 0.1)
        patients.append(patient)
    return patients


class RegisterWriter:
    """Writes `patients` in a random format, and records the correct answer to each question."""

    def __init__(self, patients, rng):
        self.patients, self.rng, self.rows = patients, rng, []
        self.layout = rng.choice(LAYOUTS)
        self.decimal_mark = rng.choice(".,")
        self.prefix = {"kobo": "form/visit/", "dhis2": "GEN - "}.get(self.layout, "")
        self.answers = {"decimal_mark": {".": "point", ",": "comma"}[self.decimal_mark]}
        self.answers["outcome_direction"] = "correct"

    def get_true_answer(self, question_id):
        if question_id in self.answers:
            return self.answers[question_id]
        kind, _, subject = question_id.partition(":")
        assert kind in ("field", "code"), (question_id, self.rows[:5])
        assert kind == "field" or subject.partition(":")[0] in UNITS, (question_id, self.rows[:5])
        return {"field": "none", "code": "as_written"}[kind]

    def write(self):
        """Return the file's bytes. A column is its field's name, two headings and its cells."""
        names = list(self.patients[0])[1:]
        self.rng.shuffle(names)
        columns = [column for name in ("patient", *names) for column in self._write_field(name)]
        arrange = {"long": self._build_long_table, "redcap": self._build_redcap_table}
        self.rows = arrange.get(self.layout, self._build_wide_table)(columns)
        if self.rng.random() < 0.3:
            self.rows[:0] = [["Example Clinic register"], []]
        if self.rng.random() < 0.02:
            return build_workbook(Register=self.rows)
        text = io.StringIO()
        csv.writer(text, delimiter=self.rng.choice(",;\t")).writerows(self.rows)
        return text.getvalue().encode(self.rng.choice(("utf-8", "utf-8-sig", "utf-16")))

    def _write_field(self, name):
        values = [patient[name] for patient in self.patients]
        headings = HEADINGS[name][:-1] if self.layout == "long" else HEADINGS[name]
        heading = self.prefix + self.rng.choice(headings)
        if name == "patient":
            self.answers["field:patient"] = heading
            columns = [(name, heading, "", values)]
        elif name == "date":
            date_format = self.rng.choice(list(DATE_FORMATS))
            self.answers["date_order:date"] = DATE_FORMATS[date_format]
            columns = [(name, heading, "", [day.strftime(date_format) for day in values])]
        elif name in UNITS:
            columns = self._write_measurement(name, heading, values)
        else:
            columns = self._write_choice(name, heading, values)
        self.answers[f"column:{columns[0][1]}"] = name
        return columns

    def _write_choice(self, name, heading, values):
        answers = ("male", "female") if name == "sex" else ("yes", "no")
        if name == "outcome":
            self.answers["field:outcome"] = heading
        if self.layout == "two_row_header" and self.rng.random() < 0.6:
            checkmark = self.rng.choice(("1", "x", "✓"))
            return [
                (
                    name,
                    title,
                    answer.title(),
                    [checkmark if value == answer else "" for value in values],
                )
                for title, answer in zip((heading, ""), self.rng.sample(answers, 2), strict=True)
            ]
        labels = self.rng.choice(SEX_WORDS if name == "sex" else YES_NO_WORDS)
        if name == "outcome" and "cough" in self.patients[0] and self.rng.random() < 0.5:
            heading, labels = self.prefix + "Xpert result", self.rng.choice(XPERT_WORDS)
        label_by_answer = dict(zip(answers, labels, strict=True))
        self.answers |= {
            f"code:{name}:{label}": answer for answer, label in label_by_answer.items()
        }
        label_by_answer[None] = self.rng.choice(("", "N/A", "not done", ".a"))
        return [(name, heading, "", [label_by_answer[value] for value in values])]

    def _write_measurement(self, name, heading, values):
        styles = ["heading", "cell", "column", "unlabelled"]
        if self.layout == "two_row_header":
            styles.append("header_row")
        style = self.rng.choice(styles)
        units = [self.rng.choice(list(UNITS[name])) for _ in values]
        if style not in ("cell", "column"):
            units = units[:1] * len(values)
        self.answers[f"unit:{name}"] = units[0]
        missing = self.rng.choice(("", "NA", "-9", ".", "9999"))
        self.answers[f"code:{name}:9999"] = "unknown"
        missing = missing if values.count(None) > 1 or missing != "9999" else ""
        flag = self.rng.choice(("", " H", "*")) if name in ("fasting_glucose", "hba1c") else ""
        cells = []
        for value, unit in zip(values, units, strict=True):
            number = f"{(value or 0) / UNITS[name][unit]:.5g}".replace(".", self.decimal_mark)
            suffix = f" {unit}" if style == "cell" else ""
            cells.append(number + suffix + flag if value else missing)
        if style == "heading":
            heading = f"{heading} ({units[0]})"
        columns = [(name, heading, units[0] if style == "header_row" else "", cells)]
        if style == "column":
            unit_heading = self.rng.choice(("Unit", "Units", f"{heading} unit"))
            columns.append((f"{name}_unit", unit_heading, "", units))
        return columns

    def _build_wide_table(self, columns):
        if self.layout == "kobo":
            columns.append(("", "_id", "", [str(88120031 + 7 * n) for n in range(ROW_COUNT)]))
        _, upper, lower, cells = zip(*columns, strict=True)
        body = [list(row) for row in zip(*cells, strict=True)]
        if self.rng.random() < 0.3:
            body.insert(5, ["Subtotal", "5"] + [""] * (len(upper) - 2))
        return [list(upper), *([list(lower)] if any(lower) else []), *body]

    def _build_long_table(self, columns):
        keys = [column for column in columns if column[0] in ("patient", "date", "sex")]
        units = {name: cells for name, _, _, cells in columns}
        body = [
            [*(key[3][row] for key in keys), heading, cells[row], unit_cells[row]]
            for name, heading, _, cells in columns
            if name not in ("patient", "date", "sex") and not name.endswith("_unit")
            for unit_cells in [units.get(f"{name}_unit", [""] * ROW_COUNT)]
            for row in range(ROW_COUNT)
        ]
        self.rng.shuffle(body)
        return [[*(key[1] for key in keys), "Test name", "Result", "Units"], *body]

    def _build_redcap_table(self, columns):
        record, *fields = columns
        rows = [[record[1], "redcap_repeat_instrument", "redcap_repeat_instance"]]
        rows[0] += [heading for _, heading, _, _ in fields]
        for row, number in enumerate(record[3]):
            for instrument, instance in (("", ""), ("visit", "1")):
                cells = [
                    cells[row] if (name in ("sex", "outcome")) != bool(instrument) else ""
                    for name, _, _, cells in fields
                ]
                rows.append([number, instrument, instance, *cells])
        return rows
