"""The site's own periodic tasks."""

from diagnosis_site.jobs.registry import register_periodic_task

register_periodic_task(
    "site.delete_expired_data", "diagnosis_site.inventory.delete_expired_data", interval_minutes=1
)
