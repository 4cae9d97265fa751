"""Fixtures for a site with two clinics, and the first clinic's return after a database flush."""

import pytest
from django.core.management.color import no_style
from django.db import connection
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from diagnosis_site.clinics.models import FIRST_CLINIC_ID, Clinic

FIRST_CLINIC_KEY, FIRST_CLINIC_NAME = "main", "Main clinic"  # as the migration inserts them


@receiver(post_migrate)
def restore_first_clinic(app_config, **_):
    """Recreate the clinic that a migration inserted and `flush` deleted."""
    if app_config.label != "clinics":
        return
    if (
        Clinic._meta.db_table in connection.introspection.table_names()
        and not Clinic.objects.exists()
    ):
        Clinic.objects.create(id=FIRST_CLINIC_ID, key=FIRST_CLINIC_KEY, name=FIRST_CLINIC_NAME)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), [Clinic]):
                cursor.execute(statement)


@pytest.fixture
def first_clinic(db):
    return Clinic.objects.get(key=FIRST_CLINIC_KEY)


@pytest.fixture
def second_clinic(first_clinic):
    """Add a clinic. Users created before it belong to the first clinic, and later ones to none."""
    return Clinic.objects.create(key="north", name="North clinic")
