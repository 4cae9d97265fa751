"""Release 0.1.0 could leave a visit on a duplicate if it was saved during the merge."""

from typing import Any

from django.db import migrations


def move_visits_to_kept_patients(apps: Any, _: Any) -> None:
    visits = apps.get_model("patients", "Visit").objects
    duplicates = apps.get_model("patients", "Patient").objects.exclude(merged_into=None)
    for duplicate_id, kept_id in duplicates.values_list("id", "merged_into"):
        visits.filter(patient=duplicate_id).update(patient=kept_id)


class Migration(migrations.Migration):
    dependencies = [("patients", "0004_record_export")]

    operations = [migrations.RunPython(move_visits_to_kept_patients, migrations.RunPython.noop)]
