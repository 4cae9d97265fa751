from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.db.models import Case, F, Q, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast


def copy_monitored_columns(apps: Any, schema_editor: Any) -> None:
    """Fill the new columns from each stored result. Release 0.1.0 monitored `probability`."""
    # Both bounds are needed: SQLite reads a JSON null as text, which sorts above every number.
    has_number = Q(result__monitored_probability__gte=0, result__monitored_probability__lte=1)
    number = Cast(KT("result__monitored_probability"), models.FloatField())
    apps.get_model("assessments", "Assessment").objects.update(
        monitored_probability=Case(When(has_number, then=number), default=F("probability")),
        is_led_by_score=Case(
            When(has_number, then=None),
            When(result__estimated_by="published_score", then=True),
            output_field=models.BooleanField(),
        ),
    )


class Migration(migrations.Migration):
    dependencies = [
        ("assessments", "0002_clinics"),
        ("clinics", "0002_first_clinic"),
        ("models_registry", "0006_policy_clinic"),
        ("patients", "0008_clinics"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="assessment",
            name="assessment_by_version",
        ),
        migrations.AddField(
            model_name="assessment",
            name="is_led_by_score",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="assessment",
            name="monitored_probability",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="review",
            name="clinic",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="clinics.clinic",
            ),
        ),
        migrations.RunPython(copy_monitored_columns, migrations.RunPython.noop),
        migrations.AlterField(
            model_name="assessment",
            name="visit",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="assessments",
                to="patients.visit",
            ),
        ),
        migrations.AddIndex(
            model_name="assessment",
            index=models.Index(fields=["visit", "id"], name="assessment_by_visit"),
        ),
        migrations.AddIndex(
            model_name="assessment",
            index=models.Index(
                fields=[
                    "model_version",
                    "id",
                    "clinic",
                    "visit",
                    "revision",
                    "policy",
                    "band",
                    "monitored_probability",
                    "is_led_by_score",
                    "created_at",
                ],
                name="assessment_by_version",
            ),
        ),
    ]
