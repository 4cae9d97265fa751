"""Derive, for imports that are stored already, what a commit now records."""

from typing import Any

from django.db import migrations
from django.db.models import Max


def backfill_imports(apps: Any, schema_editor: Any) -> None:
    imports = apps.get_model("patients", "Import").objects
    visits = apps.get_model("patients", "Visit").objects
    revisions = apps.get_model("patients", "Revision").objects
    imports.update(has_matched_rows=False)
    for entry in imports.filter(status="committed"):
        own_visits = visits.filter(id__in=revisions.filter(origin=entry).values("visit"))
        entry.latest_date = own_visits.aggregate(date=Max("date"))["date"]
        # A day after the 12th cannot be a month, so it proves the order of the visit dates.
        is_order_proven = own_visits.filter(date__day__gt=12).exists()
        entry.heading_mappings = build_heading_mappings(entry, is_order_proven=is_order_proven)
        entry.save(update_fields=["latest_date", "heading_mappings"])


def build_heading_mappings(entry: Any, *, is_order_proven: bool) -> dict[str, Any]:
    targets = {column["heading"]: column["field"] for column in entry.mapping.get("columns", [])}
    saved_ids = {name.casefold() for name in (*entry.answers, *entry.mapping.get("reused", []))}
    if is_order_proven:
        saved_ids.add("date_order:date")
    mappings: dict[str, Any] = {}
    for decision in entry.mapping.get("decisions", []):
        heading, question_id = decision["column"], decision["id"].casefold()
        is_named = heading in targets and not heading.removeprefix("column ").isdigit()
        if is_named and question_id in saved_ids and decision["answer"] is not None:
            mapping = {
                "target": targets[heading],
                "answers": {},
                "headings": sorted(each.casefold() for each in targets),
            }
            answers = mappings.setdefault(heading.casefold(), mapping)["answers"]
            answers[question_id] = decision["answer"]
    return mappings


class Migration(migrations.Migration):
    dependencies = [("patients", "0002_import_history")]

    operations = [migrations.RunPython(backfill_imports, migrations.RunPython.noop)]
