from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("models_registry", "0004_validation"),
    ]

    operations = [
        migrations.AddField(
            model_name="modelversion",
            name="import_provenance",
            field=models.JSONField(null=True),
        ),
    ]
