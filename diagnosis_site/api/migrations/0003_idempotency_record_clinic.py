from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("api", "0002_rename_models"), ("clinics", "0002_first_clinic")]

    operations = [
        migrations.AddField(
            "idempotencyrecord",
            "clinic",
            models.ForeignKey(
                "clinics.clinic", models.PROTECT, null=True, related_name="+", db_index=False
            ),
        )
    ]
