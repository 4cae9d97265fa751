from django.db import migrations

from diagnosis_site.db.compression import build_lz4_operation


class Migration(migrations.Migration):
    dependencies = [("assessments", "0005_fill_due_dates")]

    operations = [build_lz4_operation("assessments_assessment", "result")]
