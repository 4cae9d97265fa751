from collections import defaultdict
from typing import Any

from django.db import migrations
from django.db.models import Case, F, Q, When
from django.utils import timezone

from diseases.recall import compute_recall_interval

BATCH_SIZE = 5000


def fill_due_dates(apps: Any, schema_editor: Any) -> None:
    """Give each stored assessment the due date and owner that it would be given now."""
    assessments = apps.get_model("assessments", "Assessment").objects
    service_accounts = apps.get_model("accounts", "User").objects.filter(is_service=True)
    owner = Case(When(~Q(created_by__in=service_accounts), then=F("created_by")))
    rows = assessments.order_by("id").values_list("id", "band", "created_at", "result__advice")
    batch = list(rows[:BATCH_SIZE])
    while batch:
        ids_by_recall = defaultdict(list)
        for assessment_id, band, created_at, advice in batch:
            interval = compute_recall_interval(band, advice or ())
            if due_date := interval.compute_due_date(timezone.localdate(created_at)):
                ids_by_recall[due_date, interval.is_rescreen].append(assessment_id)
        for (due_date, is_rescreen), ids in ids_by_recall.items():
            assessments.filter(id__in=ids).update(
                due_date=due_date, is_rescreen=is_rescreen, owner=owner
            )
        batch = list(rows.filter(id__gt=batch[-1][0])[:BATCH_SIZE])


class Migration(migrations.Migration):
    # It is separate from the schema change, because PostgreSQL cannot alter a table that has
    # deferred foreign key checks pending.
    dependencies = [("assessments", "0004_recall_list")]

    operations = [migrations.RunPython(fill_due_dates, migrations.RunPython.noop)]
