"""Tasks of file scoring and monitoring. Their names are stored in `Job.task`."""

from diagnosis_site.jobs.registry import register_periodic_task, register_task

register_task("file_scoring.score", "assessments.file_scoring.tasks.score_upload")
register_task("monitoring.review", "assessments.monitoring.tasks.review_models")
register_task("recall.refresh_index", "assessments.monitoring.tasks.refresh_recall_index")
register_periodic_task(
    "monitoring.start_due",
    "assessments.monitoring.services.enqueue_review_if_due",
    interval_minutes=5,
)
