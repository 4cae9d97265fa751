from django.db import migrations

from diagnosis_site.clinics.migration_operations import add_clinic_field


class Migration(migrations.Migration):
    dependencies = [("clinics", "0002_first_clinic"), ("standards", "0002_code_mappings")]

    operations = [add_clinic_field("prefill")]
