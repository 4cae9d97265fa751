"""Rename model classes. Their tables keep their names, which backups contain."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_form_submission")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("SignInPolicy", "accounts_signinpolicy"),
                migrations.RenameModel("SignInPolicy", "LoginPolicy"),
                migrations.AlterModelTable("HeldForm", "accounts_heldform"),
                migrations.RenameModel("HeldForm", "PendingForm"),
            ]
        )
    ]
