from uuid import uuid4

import pytest
import time_machine

from diagnosis_site.api.models import CallCount
from diagnosis_site.api.services import delete_expired_api_rows
from diagnosis_site.api.throttling import LocalCallCounter


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel("2027-01-04 09:00:45Z", tick=False) as traveller:
        yield traveller


def test_throttle_over_limit_returns_429_with_retry_after(create_api_client, settings, clock):
    settings.API_RATE_LIMIT = 3
    limited_client, other_client = (
        create_api_client("integration"),
        create_api_client("integration", "other"),
    )
    responses = [limited_client.get("/api/v1/diseases") for _ in range(4)]
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert (responses[-1]["Retry-After"], responses[-1].json()["status"]) == ("15", 429)
    assert other_client.get("/api/v1/diseases").status_code == 200
    clock.shift(15)
    assert limited_client.get("/api/v1/diseases").status_code == 200
    clock.shift(120)
    delete_expired_api_rows()
    assert not CallCount.objects.exists()


@pytest.mark.parametrize(("limit", "max_allowed"), [(50, 50), (1000, 1040)])
def test_call_counters_of_several_processes_share_limit(db, limit, max_allowed):
    counters, caller = [LocalCallCounter() for _ in range(4)], uuid4()
    allowed_count = sum(
        counter.allow_call(caller, limit) for _ in range(limit) for counter in counters
    )
    assert limit <= allowed_count <= max_allowed


def test_call_counter_below_flush_threshold_runs_no_query(db, settings, django_assert_num_queries):
    counter, caller = LocalCallCounter(), uuid4()
    with django_assert_num_queries(0):
        assert all(counter.allow_call(caller, settings.API_RATE_LIMIT) for _ in range(2000))
