from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_rename_models"),
        ("clinics", "0002_first_clinic"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="clinics",
            field=models.ManyToManyField(blank=True, related_name="users", to="clinics.clinic"),
        ),
        migrations.AddField(
            model_name="user",
            name="language",
            field=models.CharField(blank=True, db_default="", default="", max_length=10),
        ),
        migrations.AlterField(
            model_name="user",
            name="role",
            field=models.CharField(
                choices=[
                    ("doctor", "Doctor"),
                    ("admin", "Admin"),
                    ("integration", "Integration"),
                    ("nurse", "Nurse"),
                    ("analyst", "Analyst"),
                ],
                max_length=20,
            ),
        ),
    ]
