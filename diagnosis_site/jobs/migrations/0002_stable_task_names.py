"""Replace the function paths that 0.1.0 stored in `Job.task` with registered task names."""

from typing import Any

from django.db import migrations

TASK_NAMES_BY_PATH = {
    "assessments.files.actions.score_upload": "file_scoring.score",
    "assessments.monitoring.reviewing.review_all": "monitoring.review",
    "models_registry.training.jobs.conclude": "training.report",
    "models_registry.training.jobs.fit": "training.fit",
    "models_registry.training.jobs.prepare": "training.prepare",
    "patients.imports.jobs.check": "imports.check",
    "patients.imports.jobs.clear": "imports.clear",
    "patients.imports.jobs.commit": "imports.commit",
}


def rename_tasks(apps: Any, schema_editor: Any) -> None:
    """Finished jobs are renamed too, because pages look them up by task."""
    jobs = apps.get_model("jobs", "Job").objects
    for path, name in TASK_NAMES_BY_PATH.items():
        jobs.filter(task=path).update(task=name)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]
    operations = [migrations.RunPython(rename_tasks)]
