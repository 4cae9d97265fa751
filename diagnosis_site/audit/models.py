from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.functions import Cast


def build_user_action_key(user: Any, action: Any) -> models.Func:
    """Return an expression that concatenates `user` and `action` into one index key.

    Given two separate conditions, a query planner may scan every entry that matches either.
    """
    output_field = models.TextField()
    options = {"arg_joiner": " || ", "template": "(%(expressions)s)"}
    return models.Func(Cast(user, output_field), action, output_field=output_field, **options)


class AuditEntry(models.Model):
    """One audited action. It stores ids and no patient data, so erasure does not delete it."""

    at = models.DateTimeField()
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False
    )
    action = models.CharField(max_length=50)
    patient = models.UUIDField(null=True)
    subject = models.UUIDField(null=True)

    class Meta:
        # Every search scans one of these in order, and stops after one page.
        indexes = [
            models.Index(fields=["at", "id"], name="audit_by_time"),
            models.Index(fields=["user", "at", "id"], name="audit_by_user"),
            models.Index(fields=["action", "at", "id"], name="audit_by_action"),
            models.Index(
                build_user_action_key("user", "action"), "at", "id", name="audit_by_user_action"
            ),
            *(
                models.Index(
                    fields=[name, "at"],
                    name=f"audit_by_{name}",
                    condition=models.Q((f"{name}__isnull", False)),
                )
                for name in ("patient", "subject")
            ),
        ]

    def __str__(self) -> str:
        return self.action
