import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.models import AuditEntry
from diseases import list_disease_keys
from models_registry.serving import get_active_model_and_policy
from tests.support.site import ROOT

DATA_MIGRATION = """
from django.db import migrations

def add_policy(apps, schema_editor):
    apps.get_model("accounts", "LoginPolicy").objects.create(id=7)

class Migration(migrations.Migration):
    dependencies = [("accounts", "__latest__")]
    operations = [migrations.RunPython(add_policy)]
"""
LAUNCHER = """
from diagnosis_site import cli, settings
settings.MIGRATION_MODULES = {"diagnosis_site": "extra_migrations"}
cli.main()
"""


@pytest.mark.slow
def test_bootstrap_new_site_runs_data_migrations_and_post_migrate(site, tmp_path):
    package = tmp_path / "extra_migrations"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "0001_data.py").write_text(DATA_MIGRATION)
    site.env["PYTHONPATH"] += f":{tmp_path}"
    site.command = [sys.executable, "-c", LAUNCHER]

    site.run("backup", tmp_path / "site.zip")
    assert site.run_query("SELECT id FROM accounts_signinpolicy") == [(7,)]
    assert site.run_query("SELECT 1 FROM django_content_type WHERE model = 'patient'")

    site.run("restore", tmp_path / "site.zip", "--replace")
    assert site.run_query("SELECT id FROM accounts_signinpolicy") == [(7,)]


@pytest.mark.slow
def test_manage_migrate_empty_database_activates_starters(site):
    subprocess.run([sys.executable, ROOT / "manage.py", "migrate"], env=site.env, check=True)
    for table in ("models_registry_sitepolicy", "models_registry_activation"):
        assert {key for (key,) in site.run_query(f"SELECT disease FROM {table}")} == set(
            list_disease_keys()
        )


@pytest.mark.slow
def test_migrate_current_schema_enables_scoring(transactional_db):
    call_command("migrate", verbosity=0)
    assert all(all(get_active_model_and_policy(key)) for key in list_disease_keys())


def test_createsuperuser_valid_password_adds_audited_admin(db, monkeypatch):
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", "four unrelated words here")
    call_command("createsuperuser", username="Ada", interactive=False)
    admin = User.objects.filter_active_admins().get(username="ada")
    assert admin.check_password("four unrelated words here")
    assert AuditEntry.objects.get(subject=admin.id).action == "user.added_as_admin"


def test_createsuperuser_weak_password_raises_command_error(db, monkeypatch):
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", "short")
    with pytest.raises(CommandError):
        call_command("createsuperuser", username="ada", interactive=False)
    assert not User.objects.exclude_service_accounts().exists()
