"""Background and periodic tasks of training. Their names are stored in `Job.task`."""

from diagnosis_site.jobs.registry import register_periodic_task, register_task

register_task("training.prepare", "models_registry.training.jobs.prepare_run")
register_task("training.fit", "models_registry.training.jobs.fit_candidate")
register_task("training.report", "models_registry.training.jobs.write_reports")
register_task("publication.analyze", "models_registry.publication.jobs.analyze_records")
register_task("validation.run", "models_registry.validations.jobs.run_validation")
register_periodic_task(
    "training.start_due",
    "models_registry.services.schedules.start_due_retraining",
    interval_minutes=1,
)
