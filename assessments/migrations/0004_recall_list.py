import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import diagnosis_site.ids


class Migration(migrations.Migration):
    dependencies = [
        ("assessments", "0003_monitoring_index"),
        ("clinics", "0002_first_clinic"),
        ("models_registry", "0006_policy_clinic"),
        ("patients", "0008_clinics"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="RecallNote",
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
                ("text", models.CharField(blank=True, max_length=500)),
                ("due_date", models.DateField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.RemoveIndex(
            model_name="assessment",
            name="assessment_worklist",
        ),
        migrations.AddField(
            model_name="assessment",
            name="due_date",
            field=models.DateField(null=True),
        ),
        migrations.AddField(
            model_name="assessment",
            name="is_rescreen",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="assessment",
            name="owner",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddIndex(
            model_name="assessment",
            index=models.Index(
                condition=models.Q(("due_date__isnull", False), ("is_closed", False)),
                fields=["clinic", "due_date", "-urgency", "id", "band", "disease", "owner"],
                name="assessment_recall",
            ),
        ),
        migrations.AddIndex(
            model_name="assessment",
            index=models.Index(
                condition=models.Q(("due_date__isnull", False), ("is_closed", False), ("band", 4)),
                fields=["clinic", "due_date", "-urgency", "id"],
                name="assessment_urgent_recall",
            ),
        ),
        migrations.AddField(
            model_name="recallnote",
            name="created_by",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="recallnote",
            name="owner",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="recallnote",
            name="visit",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="recall_notes",
                to="patients.visit",
            ),
        ),
    ]
