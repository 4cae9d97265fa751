from typing import Any

from django.db import migrations


def create_first_clinic(apps: Any, schema_editor: Any) -> None:
    """Insert the clinic that owns every existing row. As the first row, it has the id 1."""
    apps.get_model("clinics", "Clinic").objects.create(key="main", name="Main clinic")


class Migration(migrations.Migration):
    dependencies = [("clinics", "0001_initial")]

    operations = [migrations.RunPython(create_first_clinic, migrations.RunPython.noop)]
