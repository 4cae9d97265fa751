from django.db import migrations

from diagnosis_site.db.foreign_keys import CheckForeignKeysPerStatement


class Migration(migrations.Migration):
    dependencies = [("patients", "0008_clinics")]

    operations = [
        CheckForeignKeysPerStatement("patient", ["clinic", "origin"]),
        CheckForeignKeysPerStatement("visit", ["clinic", "origin"]),
        CheckForeignKeysPerStatement("revision", ["created_by", "origin"]),
        CheckForeignKeysPerStatement("outcome", ["created_by", "origin"]),
    ]
