import numpy as np
import pytest

from diseases import get_disease
from patients.custom_fields.proposals import propose_field
from patients.parsing.table import TextColumn


def propose_column_field(heading, cells):
    texts, codes = np.unique([str(cell) for cell in cells], return_inverse=True)
    return propose_field(get_disease("tb"), TextColumn.from_texts(heading, texts.tolist(), codes))


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        (
            "Ferritin (ng/mL)",
            [12, 340.5, "n/a", -99],
            {"name": "ferritin", "kind": "number", "unit": "ng/mL", "min": 0, "max": 1000},
        ),
        ("albumin_g_dl", ["3,5", "4,1"], {"name": "albumin", "unit": "g/dL", "max": 10}),
        ("ESR", ["12 mm/h", "40 mm/h"], {"label": "ESR", "unit": "mm/h", "max": 100}),
        ("Base excess", [-4.5, 2], {"min": -10, "max": 5}),
        ("Number of rooms", [1, 2, 3, 999], {"name": "number_of_rooms", "max": 10}),
        ("Platelets (/µL)", [150_000, 420_000], {"max": 1e6}),
        ("Miner", ["Yes", "no", "N", ""], {"kind": "yes_no"}),
        ("Miner", [0, 1], {"kind": "yes_no"}),
        ("Fuel", ["wood", "wood", "Wood", "gas"] * 5, {"choices": ["gas", "wood"]}),
        ("HbA1c", [5.5, 7.1], {"name": "hba1c_local"}),
    ],
)
def test_propose_field_predictor_column_infers_definition(heading, cells, expected):
    assert propose_column_field(heading, cells).items() >= expected.items()


@pytest.mark.parametrize(
    "heading",
    [
        *("Name", "firstname", "Surname", "Home address", "Village", "Phone", "Tel 2", "E-mail"),
        *("Lab No.", "National ID", "NIN", "Sample date", "DOB", "Postcode", "Next of kin", "MRN"),
    ],
)
def test_propose_field_identifying_heading_returns_none(heading):
    assert propose_column_field("Extra", [2, 3, 5] * 10)
    assert propose_column_field(heading, [2, 3, 5] * 10) is None


@pytest.mark.parametrize(
    "cells",
    [
        ["Jane Doe", "John Roe"] * 20,
        [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"],
        ["12 Long Road", "4 Short Street"] * 20,
        ["0772123456", "0701987654"] * 20,
        ["+256 772 123456", "+256 701 987654"] * 20,
        [772123456, 701987654] * 20,
        ["a@example.org", "b@example.org"] * 20,
        ["2024-01-05", "2024-02-06"] * 20,
        ["5/1/24", "6/2/24"] * 20,
        ["5.1.2024", "6.2.2024"] * 20,
        [45_300, 45_321] * 20,
        [1961, 1984] * 20,
        ["TB-0012", "TB-0013"] * 20,
        list(range(5, 500, 7)),
        list(range(1, 200)) * 3,
        ["0.34761", "0.35112"] * 20,
    ],
    ids=lambda cells: str(cells[0]),
)
def test_propose_field_identifying_cells_returns_none(cells):
    assert propose_column_field("Extra", cells) is None
