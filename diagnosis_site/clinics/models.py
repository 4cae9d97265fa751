from uuid import UUID

from django.db import models
from django.utils import timezone

FIRST_CLINIC_ID = 1


class Clinic(models.Model):
    """A clinic with its own patients, users and settings. A site has one or more.

    A row is never deleted, because a site with one clinic admits every user to it.
    """

    id = models.SmallAutoField(primary_key=True)
    key = models.SlugField(max_length=40, unique=True)
    name = models.CharField(max_length=100)
    time_zone = models.CharField(max_length=64, blank=True)  # blank for the site's
    language = models.CharField(max_length=10, blank=True)  # blank to follow the browser
    default_units = models.JSONField(default=dict, blank=True)
    # The keys of the set-up steps whose default an admin accepted.
    confirmed_setup = models.JSONField(default=list, blank=True)
    # The clinic whose id names this clinic's numbering group, or null if that is its own id.
    # Only `patients.services.numbering` changes it.
    numbering_clinic = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def numbering_group(self) -> int:
        """The number that the clinics with shared record numbers and patients have in common."""
        return self.numbering_clinic_id or self.id

    @property
    def audit_subject(self) -> UUID:
        """The subject of the audit entries about this clinic."""
        return UUID(int=self.id)
