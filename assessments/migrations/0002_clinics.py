from django.conf import settings
from django.db import migrations, models

from diagnosis_site.clinics.migration_operations import add_clinic_field


class Migration(migrations.Migration):
    dependencies = [
        ("assessments", "0001_initial"),
        ("clinics", "0002_first_clinic"),
        ("models_registry", "0005_version_import_provenance"),
        ("patients", "0008_clinics"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        add_clinic_field("assessment"),
        migrations.AddIndex(
            model_name="assessment",
            index=models.Index(fields=["clinic", "id"], name="assessment_by_clinic"),
        ),
    ]
