"""The count of lost and duplicated assessments, on which the resilience trials depend."""

from types import SimpleNamespace
from uuid import uuid4

import pytest

from benchmarks.clinic_load import ClinicLoad

ACKNOWLEDGED_ID, OTHER_ID = uuid4(), uuid4()


@pytest.mark.parametrize(
    ("stored", "expected_count"),
    [
        ([("A", ACKNOWLEDGED_ID.hex), ("unacknowledged", OTHER_ID)], 0),
        ([], 1),
        ([("A", OTHER_ID)], 1),
        ([("A", ACKNOWLEDGED_ID), ("A", OTHER_ID)], 1),
    ],
    ids=["stored", "lost", "replaced", "duplicated"],
)
def test_count_lost_or_duplicated_with_stored_rows_returns_expected_count(stored, expected_count):
    load = ClinicLoad(SimpleNamespace(run_query=lambda sql: stored), None, None, clients=0)
    load.acknowledged["A"] = ACKNOWLEDGED_ID
    assert load.count_lost_or_duplicated_assessments() == expected_count
