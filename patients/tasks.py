"""Background tasks of imports. Their names are stored in `Job.task`."""

from diagnosis_site.jobs.registry import register_task

register_task("imports.check", "patients.imports.tasks.run_check")
register_task("imports.commit", "patients.imports.tasks.run_commit")
register_task("imports.clear", "patients.imports.tasks.run_clear")
register_task("imports.purge", "patients.imports.purging.purge_rows")
