import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def mark_assumed_prevalences(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Mark the default prevalence as assumed, up to the first policy that changed it."""
    policies = apps.get_model("models_registry", "SitePolicy").objects
    for default in policies.filter(created_by=None, prevalence__isnull=False):
        later = policies.filter(disease=default.disease, id__gte=default.id).order_by("id")
        first_change = later.exclude(prevalence=default.prevalence).first()
        unchanged = later.filter(id__lt=first_change.id) if first_change else later
        unchanged.update(is_prevalence_assumed=True)


class Migration(migrations.Migration):
    dependencies = [("models_registry", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="sitepolicy",
            name="is_prevalence_assumed",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="sitepolicy",
            name="prevalence_offset",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="sitepolicy",
            name="offset_version",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="models_registry.modelversion",
            ),
        ),
        migrations.AddField(
            model_name="sitepolicy",
            name="unavailable_tests",
            field=models.JSONField(default=list),
        ),
        migrations.RunPython(mark_assumed_prevalences, migrations.RunPython.noop),
    ]
