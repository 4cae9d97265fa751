from django.db import migrations, models

from diagnosis_site.clinics.access import get_current_numbering_group
from diagnosis_site.clinics.migration_operations import add_backfilled_field, add_clinic_field


class Migration(migrations.Migration):
    dependencies = [
        ("clinics", "0002_first_clinic"),
        ("patients", "0007_patient_phone"),
    ]

    operations = [
        add_clinic_field("import"),
        add_clinic_field("patient"),
        add_backfilled_field(
            "patient", "numbering_group", models.SmallIntegerField, get_current_numbering_group
        ),
        add_clinic_field("recordexport"),
        add_clinic_field("savedmapping"),
        add_clinic_field("visit"),
        migrations.AlterField(
            model_name="patient",
            name="record_number",
            field=models.CharField(max_length=64),
        ),
        migrations.AddIndex(
            model_name="patient",
            index=models.Index(fields=["numbering_group", "id"], name="patient_by_group"),
        ),
        migrations.AddIndex(
            model_name="visit",
            index=models.Index(fields=["clinic", "id"], name="visit_by_clinic"),
        ),
        migrations.AddConstraint(
            model_name="patient",
            constraint=models.UniqueConstraint(
                fields=("record_number", "numbering_group"), name="patient_record_number"
            ),
        ),
    ]
