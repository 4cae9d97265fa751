"""Synthetic heart patients as REST rows and as CSV files."""

from typing import Any

import numpy as np

from diseases import get_disease
from patients.cohorts.synthetic import generate_synthetic_cohort
from tests.support.workload import generate_csv

DISEASE_KEY = "heart"
DISTINCT_ROWS = 20_000
Json = dict[str, Any]


def generate_patients(count: int, seed: int) -> tuple[list[Json], list[int]]:
    """Return `count` rows of the starter model's inputs, with None for unknown, and outcomes."""
    disease = get_disease(DISEASE_KEY)
    cohort = generate_synthetic_cohort(disease, count, seed)
    answers = cohort.answers.serialize_rows()
    rows = [{name: row.get(name) for name in disease.starter_inputs} for row in answers]
    return rows, cohort.outcome.tolist()


def generate_large_csv(rows: int, seed: int) -> bytes:
    """Return `rows` rows with unique, shuffled record numbers and answers from a fixed pool."""
    header, *pool = generate_csv(DISEASE_KEY, min(rows, DISTINCT_ROWS), seed).splitlines()
    answers = [line.partition(b",")[2] for line in pool]
    numbers = np.random.default_rng(seed).permutation(rows).tolist()
    lines = (b"F%d-%07d,%s" % (seed, n, answers[n % len(answers)]) for n in numbers)
    return b"\n".join([header, *lines, b""])
