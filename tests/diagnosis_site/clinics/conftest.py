import pytest

from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.services.tokens import issue_token
from tests.support.users import JsonClient, create_logged_in_client, create_user


@pytest.fixture(autouse=True)
def use_private_file_store(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"


@pytest.fixture
def create_clinic_api(starter_models, second_clinic):
    """Return a function that creates an API client with a role and the keys of its clinics."""

    def create_client(role, *keys):
        user = User.objects.get_command_line_user()
        token = issue_token(user=user, name="clinics", role=role, clinics=keys)
        return JsonClient(HTTP_AUTHORIZATION=f"Bearer {token}")

    return create_client


@pytest.fixture
def log_in_member(starter_models, second_clinic):
    """Return a function that creates a user with a role and clinics, and returns their client."""

    def log_in(role, *clinics):
        user = create_user(f"user{User.objects.count()}", role)
        user.clinics.set(clinics)
        client = create_logged_in_client(user)
        client.user = user
        return client

    return log_in
