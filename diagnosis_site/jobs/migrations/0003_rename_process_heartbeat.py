"""Rename a model in Python only: its table keeps its name."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_stable_task_names")]
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Pulse", "ProcessHeartbeat"),
                migrations.AlterModelTable("ProcessHeartbeat", "jobs_pulse"),
            ]
        )
    ]
