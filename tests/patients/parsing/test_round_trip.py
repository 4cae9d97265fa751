"""A table in random layouts, units and value labels parses unchanged, or opens a question."""

import math
import random

import pytest

from tests.support.parsing import parse_file
from tests.support.registers import RegisterWriter, generate_patients

CASES_PER_SEED = 40


def assert_row_equal(row, expected, context):
    for name, value in expected.items():
        if isinstance(value, float):
            assert math.isclose(row.get(name, math.nan), value, rel_tol=0.005), (name, context)
        else:
            assert row.get(name) == value, (name, context)


@pytest.mark.slow
@pytest.mark.parametrize("disease_key", ["tb", "diabetes"])
@pytest.mark.parametrize("seed", range(3))
def test_read_random_register_equals_source_or_returns_questions(tmp_path, disease_key, seed):
    rng, path = random.Random(seed), tmp_path / "register"
    for _ in range(CASES_PER_SEED):
        patients = generate_patients(disease_key, rng)
        writer = RegisterWriter(patients, rng)
        path.write_bytes(writer.write())
        expected = {patient["patient"]: patient for patient in patients}
        answers = {}
        while True:
            parsed = parse_file(disease_key, path, answers)
            rows, question_ids = parsed.rows, list(parsed.questions)
            context = (writer.rows[:5], answers)
            for row in rows:
                assert_row_equal(row, expected[row["patient"]], context)
            if not question_ids:
                break
            new_answers = {name: writer.get_true_answer(name) for name in question_ids}
            assert not new_answers.keys() & answers.keys(), context
            answers |= new_answers
        assert (parsed.problems, len(rows)) == ([], len(patients)), context
