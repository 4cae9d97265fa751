from django.db import migrations, models

import diagnosis_site.ids


class Migration(migrations.Migration):
    dependencies = [
        ("patients", "0003_backfill_import_history"),
    ]

    operations = [
        migrations.CreateModel(
            name="RecordExport",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=diagnosis_site.ids.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("disease", models.CharField(max_length=30)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("hospital", "Hospital"),
                            ("public", "Public"),
                            ("synthetic", "Synthetic"),
                        ],
                        max_length=10,
                    ),
                ),
                ("last_visit_id", models.UUIDField()),
                ("import_ids", models.JSONField()),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
