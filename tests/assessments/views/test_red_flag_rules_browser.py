"""Compares the red flags of static/js/red_flags.js with the server's, on the same form data."""

import json
import random

import pytest

from assessments.forms import IntakeForm
from diseases import list_diseases
from diseases.fields import Number
from diseases.guidelines import Band
from diseases.screening.questionnaire import get_questionnaire

pytestmark = [pytest.mark.browser, pytest.mark.slow]
CASE_COUNT = 400
THRESHOLDS = (3, 3.9, 7.8, 11.1, 16.7, 20, 54, 70, 110, 120, 140, 160, 180, 200, 300)
CHILD_PRESSURE_CASES = [
    {"age": age, "systolic_bp": pressure}
    for age in ("0", "4.9", "9", "12")
    for pressure in ("69", "77", "78", "87", "140", "160")
]
IRREGULAR_NUMBERS = (
    "0",
    "-5",
    "5000",
    "0.1",
    "1,200",
    "180/120",
    "1.000",
    ",5",
    " 420 ",
    "४२०",
    "1e3",
)
READ_FLAGS_SCRIPT = """async (cases) => {
    const {updateRedFlags} = await import("/static/js/red_flags.js");
    const form = document.querySelector(".live-form");
    return JSON.parse(cases).map((data) => {
        for (const [name, value] of Object.entries(data)) {
            const radio = form.querySelector(`[type=radio][name=${name}][value="${value}"]`);
            if (radio) radio.checked = true;
            else form.elements[name].value = value;
        }
        updateRedFlags();
        return [...form.querySelectorAll("#preview .red-flag")].map((flag) => flag.textContent);
    });
}"""


def generate_form_data(fields, rng):
    """Return random text for `fields`, with numbers on and beside each threshold."""
    data = {}
    for field in fields:
        if isinstance(field, Number):
            number = f"{rng.choice(THRESHOLDS) - rng.choice([0, 0.1]):g}"
            texts = [number, number.replace(".", ","), rng.choice(IRREGULAR_NUMBERS), *[""] * 4]
            if len(field.units) > 1:
                data[f"{field.name}_unit"] = rng.choice(field.units).name
        else:
            texts = ["", *getattr(field, "words", ("yes", "no"))]
        data[field.name] = rng.choice(texts)
    return data


def test_browser_red_flags_equal_server_red_flags(open_page, doctor):
    page, rng = open_page(doctor), random.Random(0)
    forms = {f"/assess/{disease.key}": disease for disease in list_diseases()}
    for path, disease in (forms | {"/screen": get_questionnaire().definition}).items():
        page.goto(path)
        names = page.locator("[data-field]").evaluate_all("all => all.map(q => q.dataset.field)")
        fields = [disease.fields[name] for name in names]
        case_count = CASE_COUNT if "ketones_positive" in names else CASE_COUNT // 4
        cases = [generate_form_data(fields, rng) for _ in range(case_count)]
        if "systolic_bp" in names:
            cases += (dict.fromkeys(names, "") | case for case in CHILD_PRESSURE_CASES)
        seen_findings = set()
        browser_flags = page.evaluate(READ_FLAGS_SCRIPT, json.dumps(cases))
        for data, texts in zip(cases, browser_flags, strict=True):
            flags = IntakeForm(disease, data).red_flags
            expected = [f"Urgent: {flag.finding} {flag.action}" for flag in flags]
            assert [" ".join(text.split()) for text in texts] == expected, data
            seen_findings.update(flag.finding for flag in flags)
        assert seen_findings == {g.finding for g in disease.guidelines if g.band == Band.URGENT}


def test_unreadable_number_offline_is_named_as_unchecked(open_page, doctor):
    page = open_page(doctor)
    page.goto("/assess/heart")
    page.context.set_offline(True)
    page.fill("[name=systolic_bp]", "200/130")
    page.locator("#preview.failed .unchecked", has_text="Systolic").wait_for()
