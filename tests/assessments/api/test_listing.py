from datetime import timedelta

import time_machine
from django.utils import timezone

from diagnosis_site.audit.models import AuditEntry

URL = "/api/v1/assessments"


def post_assessment(client, disease="tb", patient=None, **answers):
    return client.post(URL, {"disease": disease, "answers": answers, "patient": patient}).json()[
        "id"
    ]


def list_ids(client, **query):
    return [result["id"] for result in client.get(URL, query).json()["results"]]


def test_list_assessments_during_inserts_paginates_without_gaps(
    create_api_client, django_assert_max_num_queries
):
    client = create_api_client("doctor")
    created_ids, listed_ids, url = (
        [post_assessment(client, patient=str(n)) for n in range(7)],
        [],
        f"{URL}?limit=5",
    )
    while url:
        with django_assert_max_num_queries(6):
            page = client.get(url).json()
        listed_ids, url = listed_ids + [result["id"] for result in page["results"]], page["next"]
        post_assessment(client)
    assert listed_ids == created_ids[::-1]


def test_list_assessments_with_filters_returns_matching_rows(create_api_client):
    client, now = create_api_client("doctor"), timezone.now()
    with time_machine.travel(now - timedelta(days=2)):
        old = post_assessment(client, "heart", "A1")
    urgent = post_assessment(client, danger_signs=True)
    [listed] = client.get(URL, {"disease": "heart"}).json()["results"]
    assert (listed["id"], listed["patient"]) == (old, "A1")
    assert (
        list_ids(client, patient=listed["patient_id"])
        == list_ids(client, until=now.isoformat())
        == [old]
    )
    assert list_ids(client, band="urgent") == list_ids(client, since=now.isoformat()) == [urgent]
    assert client.get(URL, {"bnad": "urgent"}).json()["errors"][0]["field"] == "bnad"


def test_list_assessments_as_integration_returns_and_audits_own_rows(create_api_client):
    own_client, other_client = (
        create_api_client("integration", "ours"),
        create_api_client("integration", "theirs"),
    )
    own_id, other_id = post_assessment(own_client, patient="A1"), post_assessment(other_client)
    assert list_ids(own_client) == [own_id]
    entry = AuditEntry.objects.get(action="assessment.listed")
    assert (str(entry.subject), entry.user.name, bool(entry.patient)) == (own_id, "ours", True)
    assert list_ids(create_api_client("doctor")) == [other_id, own_id]
