from django.db import migrations

from diagnosis_site.clinics.migration_operations import add_clinic_field


class Migration(migrations.Migration):
    dependencies = [
        ("clinics", "0002_first_clinic"),
        ("models_registry", "0005_version_import_provenance"),
    ]

    operations = [add_clinic_field("sitepolicy")]
