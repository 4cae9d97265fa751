from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("patients", "0006_custom_field")]

    operations = [
        migrations.AddField(
            model_name="patient",
            name="phone",
            field=models.CharField(blank=True, db_default="", default="", max_length=32),
        ),
    ]
