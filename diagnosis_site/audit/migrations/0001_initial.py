import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("action", models.CharField(max_length=50)),
                ("patient", models.UUIDField(null=True)),
                ("subject", models.UUIDField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["at", "id"], name="audit_by_time"),
                    models.Index(fields=["user", "at", "id"], name="audit_by_user"),
                    models.Index(fields=["action", "at", "id"], name="audit_by_action"),
                    models.Index(
                        models.Func(
                            django.db.models.functions.comparison.Cast("user", models.TextField()),
                            "action",
                            arg_joiner=" || ",
                            output_field=models.TextField(),
                            template="(%(expressions)s)",
                        ),
                        models.F("at"),
                        models.F("id"),
                        name="audit_by_user_action",
                    ),
                    models.Index(
                        condition=models.Q(("patient__isnull", False)),
                        fields=["patient", "at"],
                        name="audit_by_patient",
                    ),
                    models.Index(
                        condition=models.Q(("subject__isnull", False)),
                        fields=["subject", "at"],
                        name="audit_by_subject",
                    ),
                ],
            },
        ),
    ]
