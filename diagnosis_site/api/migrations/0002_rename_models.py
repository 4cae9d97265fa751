"""Rename model classes. Their tables keep their names, which backups contain."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("api", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("Reply", "api_reply"),
                migrations.RenameModel("Reply", "IdempotencyRecord"),
            ]
        )
    ]
