from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.contrib.sessions.models import Session
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from diagnosis_site.db.bulk import combine_inserts, insert_rows
from diagnosis_site.ids import new_id, new_ids
from diagnosis_site.jobs.models import Job

pytestmark = pytest.mark.django_db


def insert_sessions(*keys):
    insert_rows(Session, {"session_key": keys}, session_data="100%", expire_date=timezone.now())


def list_keys():
    return sorted(Session.objects.values_list("session_key", flat=True))


def test_combine_inserts_single_rows_take_one_postgresql_statement(django_assert_num_queries):
    expected_count = 1 if connection.vendor == "postgresql" else 3
    with django_assert_num_queries(expected_count), combine_inserts():
        for key in "abc":
            insert_sessions(key)
    assert list_keys() == ["a", "b", "c"]


def test_combine_inserts_query_in_block_sees_earlier_rows():
    with combine_inserts():
        insert_sessions("a")
        assert list_keys() == ["a"]
        insert_sessions("b")
        insert_sessions("c", "d")
    assert list_keys() == ["a", "b", "c", "d"]


def test_combine_inserts_failed_savepoint_discards_only_its_rows():
    with combine_inserts():
        insert_sessions("a")
        with pytest.raises(IntegrityError), transaction.atomic():
            insert_sessions("a")
        with transaction.atomic():
            insert_sessions("b")
            transaction.set_rollback(True)
        insert_sessions("c")
    assert list_keys() == ["a", "c"]


def test_insert_rows_each_value_type_is_stored_unchanged():
    job_ids, subject = new_ids(2), new_id()
    moment = datetime(2026, 3, 29, 1, 30, 0, 123456, ZoneInfo("Asia/Kolkata"))
    columns = {
        "id": job_ids,
        "subject": [subject, None],
        "task": ["tab\tline\nback\\slash", "हृदय \\N"],
        "arguments": [{"text": 'é\t"\\'}, '{"number": 1.5}'],
        "progress": [0.1, 1],
        "cancel_requested": [True, False],
        "time_limit": [2**31 - 1, None],
        "finished_at": [moment, None],
    }
    template = Job()
    constants = {
        field.attname: getattr(template, field.attname)
        for field in Job._meta.concrete_fields
        if field.attname not in columns
    }
    insert_rows(Job, columns, **constants)
    stored_columns = zip(*Job.objects.order_by("id").values_list(*columns), strict=True)
    assert dict(zip(columns, map(list, stored_columns), strict=True)) == columns | {
        "arguments": [{"text": 'é\t"\\'}, {"number": 1.5}]
    }
